package diff

import (
	"fmt"
	"strings"
	"testing"
)

func file(content string) Side { return Side{Mode: ModeFile, Content: []byte(content)} }

func TestEveryChangeIsNamed(t *testing.T) {
	for _, c := range []struct {
		f    File
		want string
	}{
		{File{"a", file("1\n"), file("1\n")}, ""},
		{File{"a", file("1\n"), file("2\n")}, "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"},
		{File{"a", Side{}, file("")}, "diff --git a/a b/a\nnew file mode 100644\n"},
		{File{"a", file(""), Side{Mode: ModeProgram}}, "diff --git a/a b/a\nold mode 100644\nnew mode 100755\n"},
		{File{"a\n+b", file("1"), file("\x00")}, `diff --git "a/a\n+b" "b/a\n+b"` + "\nNot shown: it is binary\n"},
		{File{"a", Side{Omitted: NoCopy}, file("1")}, "diff --git a/a b/a\nNot shown: " + NoCopy + "\n"},
	} {
		if got := string(Write([]File{c.f}).Text); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestADiffIsBoundedAndSaysSo(t *testing.T) {
	long := file(strings.Repeat("x", MaxFile*3/4) + "\n")
	files := []File{{Path: "a", New: long}, {Path: "b", New: long}, {Path: "c", New: long}, {Path: "d", New: file("small\n")}}
	if d := Write(files); strings.Join(d.Omitted, " ") != "c" || !strings.Contains(string(d.Text), "+small") {
		t.Errorf("left out %q", d.Omitted)
	}
	for n := range 3000 {
		files = append(files, File{Path: fmt.Sprintf("%0200d", n), New: file("")})
	}
	if d := Write(files); len(d.Text) > MaxDiff+1000 || !strings.HasSuffix(string(d.Text), "In all, 3004 files changed.\n") {
		t.Errorf("%d bytes, which end in %q", len(d.Text), d.Text[len(d.Text)-80:])
	}
}
