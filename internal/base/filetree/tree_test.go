package filetree

import (
	"os"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// build takes "name" for a file and "name>target" for a link.
func build(entries ...string) (*Tree, error) {
	b := &Builder{Origin: "origin"}
	for _, e := range entries {
		name, target, isLink := strings.Cut(e, ">")
		kind := Plain
		if isLink {
			kind = Link
		}
		if err := b.Add(name, kind, int64(len(target)), strings.NewReader(target)); err != nil {
			return nil, err
		}
	}
	return b.Tree()
}

func TestBuilderRefuses(t *testing.T) {
	for _, c := range [][3]string{
		{"a", "../a", "clean relative path"}, {"a", "/a", "clean relative path"}, {"a/b", "a//b", "clean relative path"},
		{"a b", "a a", "two entries"}, {"a>c b/d", "a>c a/d", "beneath a file or link"}, {"a/d b", "a/d a>c", "beneath a file or link"},
		{"d/a d/b", "d/a D/b", "ignores case"}, {"d/a>../b", "d/a>../../b", "lead out"}, {"a>b", "a>", "lead out"},
	} {
		_, err := build(strings.Fields(c[0])...)
		treetest.Must(t, err)
		_, err = build(strings.Fields(c[1])...)
		treetest.WantFinding(t, err, "asset-invalid", c[2])
	}
}

func TestLinksAreFollowedInside(t *testing.T) {
	tree, err := build("d/e/f", "d.txt", "d0", "dir>d/e", "d/up>../dir/f", "loop>loop", "x>y", "y>x/z")
	treetest.Must(t, err)
	for name, want := range map[string]string{"d/e/f": "d/e/f", "dir/f": "d/e/f", "./d/up": "d/e/f", "dir/gone": "d/e/gone", "loop": "", "x": ""} {
		if got := tree.Real(name); got != want {
			t.Errorf("%s leads to %q, want %q", name, got, want)
		}
	}
	if under := tree.Under("d"); len(under) != 2 || under[0].Path != "d/e/f" || tree.Resolve("loop") != nil {
		t.Errorf("got %v", under)
	}
}

func TestAnUnreadableFileIsNoShorterTree(t *testing.T) {
	dir := treetest.New(t, treetest.Tree{"a": "", "shut": "b"})
	treetest.Unprivileged(t, dir)
	_, err := Read(dir)
	treetest.Must(t, err)
	treetest.Must(t, os.Chmod(dir+"/shut", 0))
	_, err = Read(dir)
	treetest.WantFinding(t, err, "asset-unreadable", "permission denied")
}

// Whatever the builder accepts can be written, and reads back as the same.
func FuzzBuilder(f *testing.F) {
	f.Add("a b/c b/d>../a e>b")
	f.Add("a>. a/b e\u0301 \u00c9")
	f.Fuzz(func(t *testing.T, entries string) {
		tree, err := build(strings.Split(entries, " ")...)
		if err != nil {
			return
		}
		dir := t.TempDir()
		treetest.Must(t, tree.Write(dir+"/new"))
		treetest.WantNames(t, dir, "new")
		if again, err := Read(dir + "/new"); err != nil || again.Digest() != tree.Digest() {
			t.Errorf("read back %v, %v", again, err)
		}
	})
}
