package markdown

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

// spelt puts the markers in place of B and E.
func spelt(s string) string { return strings.NewReplacer("B", Begin, "E", End).Replace(s) }

// spliced maps a note to what becomes of it.
var spliced = map[string]string{
	"":                                 "B\nnew\nE\n",
	bom:                                bom + "B\nnew\nE\n",
	"a":                                "a\n\nB\nnew\nE\n",
	"a\r\n":                            "a\r\n\r\nB\r\nnew\r\nE\r\n",
	"a \xe9\nB\nold\nE\nz":             "a \xe9\nB\nnew\nE\nz",
	bom + "B\r\nold\r\nE":              bom + "B\r\nnew\r\nE",
	"a\nB \r\nE\t\nz\r\n":              "a\nB \r\nnew\r\nE\t\nz\r\n",
	"a\rB\rold\rE\r":                   "a\rB\rnew\rE\r",
	"<!--Agentflow:status:begin-->\nE": "<!--Agentflow:status:begin-->\nnew\nE",
	"```\nB\nE\n```\n":                 "```\nB\nE\n```\n\nB\nnew\nE\n",
	"````md\n```\nB\n````\nB\nE\n":     "````md\n```\nB\n````\nB\nnew\nE\n",
	"~~~\n```\nE\n~~~\nB\nE\n```":      "~~~\n```\nE\n~~~\nB\nnew\nE\n```",
	"1. ```\n   B\n   ```\nB\nE\n":     "1. ```\n   B\n   ```\nB\nnew\nE\n",
	"- ```\n  B\nB\nE\n":               "- ```\n  B\nB\nnew\nE\n",
	"```a``` `B`\n    B\n> B\nB\nE\n":  "```a``` `B`\n    B\n> B\nB\nnew\nE\n",
}

func TestSpliceKeepsEveryOtherByte(t *testing.T) {
	for note, want := range spliced {
		if got, err := splice([]byte(spelt(note)), "new\n"); err != nil || string(got) != spelt(want) {
			t.Errorf("%q gave %q, %v; want %q", note, got, err, want)
		}
	}
}

func TestSpliceRefusesWhatIsAmbiguous(t *testing.T) {
	for note, line := range map[string]int{
		"a\nB\nmine\n": 2, "E\n": 1, "E\nB\n": 1, "B\nB\nE\n": 2, "B\nE\nB\nE\n": 3, "B\nE\nE\n": 3, "B mine\nE\n": 1,
		"<!-- agentflow:status:start -->\n": 1, "a\n```\n": 2, "B\n```\nE\n": 2, "\xff\xfea\x00": 0,
	} {
		_, err := splice([]byte(spelt(note)), "new\n")
		if f, _ := errors.AsType[finding.Finding](err); f.Code != "note-invalid" || f.Line != line {
			t.Errorf("%q gave %v, want a refusal at line %d", note, err, line)
		}
	}
}

// Whatever the note, a second section takes the place of the first and of nothing else.
func FuzzSplice(f *testing.F) {
	for note := range spliced {
		f.Add(spelt(note))
	}
	f.Fuzz(func(t *testing.T, note string) {
		first, err := splice([]byte(note), "first\n```mermaid\n```\n")
		if err != nil {
			return
		}
		direct, _ := splice([]byte(note), "second\n")
		if second, err := splice(first, "second\n"); err != nil || string(second) != string(direct) {
			t.Fatalf("%q gave %q, and then %q, %v", note, first, second, err)
		}
		at, _ := locate(note)
		if at.begin == 0 {
			at.from, at.to = len(note), len(note)
		}
		if !strings.HasPrefix(string(first), note[:at.from]) || !strings.HasSuffix(string(first), note[at.to:]) {
			t.Fatalf("%q gave %q", note, first)
		}
	})
}

func holds(t *testing.T, file, want string) {
	t.Helper()
	if got, err := os.ReadFile(file); err != nil || string(got) != spelt(want) {
		t.Fatalf("the note is %q, %v; want %q", got, err, want)
	}
}

func TestRewriteKeepsTheLinkAndTheMode(t *testing.T) {
	dir := t.TempDir()
	link, file := filepath.Join(dir, "link"), filepath.Join(dir, "note.md")
	check(t, os.Symlink("note.md", link))
	write := func(section string, want bool) fs.FileInfo {
		t.Helper()
		if changed, err := Rewrite(link, section); err != nil || changed != want {
			t.Fatalf("changed is %v (%v), want %v", changed, err, want)
		}
		holds(t, file, "B\n"+section+"E\n")
		info, err := os.Stat(file)
		check(t, err)
		return info
	}
	created := write("one\n", true)
	check(t, os.Chmod(file, 0o667))
	if !os.SameFile(created, write("one\n", false)) {
		t.Error("the same section replaced the file")
	}
	if info := write("two\n", true); info.Mode() != 0o667 || os.SameFile(created, info) {
		t.Errorf("the mode is %v, or the file was written in place", info.Mode())
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 || entries[0].Type() != fs.ModeSymlink {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestRewriteKeepsAnEditMadeMeanwhile(t *testing.T) {
	for _, edits := range []int{tries - 1, tries} {
		file, made := filepath.Join(t.TempDir(), "note.md"), 0
		_, err := rewrite(file, "new\n", func() {
			if made < edits {
				made++
				check(t, os.WriteFile(file, fmt.Appendln(nil, "edit", made), 0o644))
			}
		})
		want := fmt.Sprintln("edit", edits)
		if edits < tries {
			want += "\nB\nnew\nE\n"
		}
		holds(t, file, want)
		if finding.Has(err, "note-unwritable") != (edits == tries) {
			t.Errorf("%d edits gave %v", edits, err)
		}
	}
}

func TestRewriteRefusesWhatIsNoNote(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, errors.Join(os.WriteFile("profile", []byte("a\n"), 0o644), os.Symlink("profile", "link.md"), os.Symlink("loop.md", "loop.md"),
		syscall.Mkfifo("pipe.md", 0o644), os.Mkdir("folder.md", 0o755), os.WriteFile("huge.md", nil, 0o644), os.Truncate("huge.md", maxBytes+1)))
	for name, want := range map[string]string{
		"link.md": "not named as Markdown", "loop.md": "too many levels", "pipe.md": "not a regular file", "folder.md": "not a regular file",
		"huge.md": "larger than 16 MiB", "missing/note.md": "no such file",
	} {
		if _, err := Rewrite(name, "new\n"); err == nil || !strings.HasPrefix(err.Error(), name+": ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", name, err, want)
		}
	}
	holds(t, "profile", "a\n")
	_, err := Rewrite("profile", "new\n")
	check(t, err)
}
