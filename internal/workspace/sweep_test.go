package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/testkit/treetest"
)

func snapshot(t testing.TB, root string, write ...string) *Snapshot {
	t.Helper()
	survey, err := Take(root, Rules{Hides: hides, Write: write})
	treetest.Must(t, err)
	before, err := Boundary{Survey: survey, Write: write, Scratch: []string{"target"}, Requested: []string{"src/asked/for"}}.Snapshot()
	treetest.Must(t, err)
	return before
}

// sweep also requires that each removed path was there to be kept, and has gone.
func sweep(t *testing.T, root string, before *Snapshot) Sweep {
	t.Helper()
	var kept []string
	swept, err := before.Sweep(func(rel string) error {
		kept = append(kept, rel)
		_, err := os.Lstat(root + "/" + rel)
		return err
	})
	treetest.Must(t, err)
	want(t, "kept", kept, strings.Join(swept.Removed, " "))
	for _, rel := range swept.Removed {
		if _, err := os.Lstat(root + "/" + rel); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is still there: %v", rel, err)
		}
	}
	return swept
}

func TestSweep(t *testing.T) {
	for name, c := range map[string]struct {
		before, worker                   tree
		write, changed, removed, altered string
	}{
		"ordinary work": {
			before: tree{"src/a": "1", "src/b": "1", "src/AGENTS.md": ""}, write: "src",
			worker: tree{"src/a": "22", "src/new/c": "", "src/link": "-> /etc", "beside": ""}, changed: "src/a src/link src/new/c",
		},
		"what is not work": {
			before: tree{".env": ""}, write: ".", changed: "__pycache__/a.py",
			worker: tree{"target/.git": "", ".env": "2", "__pycache__/a.pyc": "", "__pycache__/a.py": ""},
		},
		"new control files": {
			write: ".", worker: tree{"a/.git/config": "", ".mcp.json": "", ".github/hooks/a": "", ".github/workflows/a": "", "b/.beads/": ""},
			removed: ".github/hooks .mcp.json a/.git b/.beads", changed: ".github/workflows/a",
		},
		"letter case":        {write: ".", worker: tree{"a/.Git": "", "Claude.MD": "", ".vſcode/a": ""}, removed: ".vſcode Claude.MD a/.Git"},
		"a link for .github": {write: ".", worker: tree{".github": "-> meta"}, removed: ".github"},
		"a bare repository":  {write: ".", worker: withRepository("a", tree{}), removed: "a/HEAD", changed: "a/objects/x a/refs/x"},
		"dependencies": {
			write: "vendor/a", worker: tree{"vendor/a/.claude/x": "", "vendor/a/.git": ""}, removed: "vendor/a/.git", changed: "vendor/a/.claude/x",
		},
		"the target of a dangling link": {
			before: tree{".mcp.json": "-> conf/mcp", ".beads": "-> conf/graph", "a/.env": "-> ../conf/env"}, write: "conf",
			worker: tree{"conf/mcp": "", "conf/graph/hooks/a": "", "conf/env": ""}, removed: "conf/graph conf/mcp", changed: "conf/env",
		},
		"a link above that target": {before: tree{".mcp.json": "-> conf/mcp"}, write: ".", worker: tree{"conf": "-> other"}, removed: "conf"},
		"a link at a grant":        {write: "out", worker: tree{"out": "-> ci"}, removed: "out"},
		"a link above a grant":     {write: "out/a/b", worker: tree{"out": "-> ci"}, removed: "out"},
		"a link at a request":      {write: "src", worker: tree{"src/asked": "-> ../ci", "src/ask": "-> ../ci"}, removed: "src/asked", changed: "src/ask"},
		"a link that was there":    {before: tree{"src/asked": "-> ../ci"}, write: "src"},
		"replaced from outside":    {before: tree{"AGENTS.md": "1"}, write: ".", worker: tree{"AGENTS.md": "22"}, altered: "AGENTS.md"},
	} {
		t.Run(name, func(t *testing.T) {
			root := treetest.New(t, c.before)
			before := snapshot(t, root, c.write)
			c.worker.Write(t, root)
			swept := sweep(t, root, before)
			want(t, "changed", swept.After.Changed(before), c.changed)
			want(t, "removed", swept.Removed, c.removed)
			want(t, "altered", swept.Altered, c.altered)
		})
	}
}

func TestSweepGetsPastClosedFolders(t *testing.T) {
	root := treetest.New(t, nil)
	treetest.Unprivileged(t, root)
	before := snapshot(t, root, ".")
	tree{"closed/.git/hooks/a": "", "closed/work": "", "fixed/.mcp.json": ""}.Write(t, root)
	treetest.Must(t, errors.Join(os.Chmod(root+"/closed/.git/hooks", 0), os.Chmod(root+"/closed", 0), os.Chmod(root+"/fixed", 0o500)))
	swept := sweep(t, root, before)
	want(t, "removed", swept.Removed, "closed/.git fixed/.mcp.json")
	want(t, "changed", swept.After.Changed(before), "closed/work")
}

func TestAClosedControlFolderCanBeKept(t *testing.T) {
	root := treetest.New(t, nil)
	treetest.Unprivileged(t, root)
	before := snapshot(t, root, ".")
	tree{".claude/hooks/run": "planted"}.Write(t, root)
	treetest.Must(t, errors.Join(os.Chmod(root+"/.claude/hooks", 0), os.Chmod(root+"/.claude", 0)))
	var kept []string
	_, err := before.Sweep(func(rel string) error {
		kept = append(kept, treetest.Read(t, root+"/"+rel+"/hooks/run"))
		return nil
	})
	treetest.Must(t, err)
	want(t, "kept", kept, "planted")
}

func TestSweepGetsPastAClosedFolderAboveAGrant(t *testing.T) {
	root := treetest.New(t, treetest.Tree{"a/b/": ""})
	before, err := Boundary{Survey: &Survey{Root: root}, Write: []string{"a/b"}}.Snapshot()
	treetest.Must(t, err)
	treetest.Tree{"a/b/.mcp.json": ""}.Write(t, root)
	treetest.Unprivileged(t, root)
	treetest.Must(t, os.Chmod(root+"/a", 0))
	if _, err := before.boundary.Snapshot(); !errors.Is(err, os.ErrPermission) {
		t.Fatalf("a plain walk gave %v", err)
	}
	_, err = before.Sweep(func(string) error { return nil })
	treetest.Must(t, err)
	treetest.WantNames(t, root+"/a/b")
}

func TestSweepRemovesNothingThatWasNotKept(t *testing.T) {
	root, full := treetest.New(t, nil), errors.New("disk full")
	before := snapshot(t, root, ".")
	tree{".mcp.json": ""}.Write(t, root)
	_, err := before.Sweep(func(string) error { return full })
	if _, statErr := os.Lstat(root + "/.mcp.json"); !errors.Is(err, full) || statErr != nil {
		t.Errorf("got %v, and the file: %v", err, statErr)
	}
}

func TestADisabledFolderHoldsNoControlFileAndCanBeEnabled(t *testing.T) {
	root := treetest.New(t, nil)
	before := snapshot(t, root, ".")
	withRepository(".git", tree{".claude/w/CLAUDE.md": "mine", ".claude/w/.github/hooks/a": "", ".claude/w/.git": ""}).Write(t, root)
	_, err := before.Sweep(func(rel string) error {
		_, err := Disable(root, rel, ".off")
		return cmp.Or(err, ErrDisabled)
	})
	treetest.Must(t, err)
	treetest.WantNames(t, root, ".claude.off", ".git.off")
	want(t, "left", sweep(t, root, before).Removed, "")

	top, err := os.OpenRoot(root)
	treetest.Must(t, err)
	defer top.Close()
	treetest.Must(t, errors.Join(Enable(top, ".claude", ".off"), Enable(top, ".git", ".off")))
	treetest.WantNames(t, root+"/.claude/w", ".git", ".github", "CLAUDE.md")
	treetest.WantNames(t, root+"/.git", "HEAD", "objects", "refs")
}

func TestATreeBeyondPathMaxIsSweptIfNewAndHiddenIfNot(t *testing.T) {
	root, name := treetest.New(t, nil), strings.Repeat("d", 199)
	top, err := os.OpenRoot(root)
	treetest.Must(t, err)
	defer top.Close()
	plant := func(dir string) {
		bottom := dir + strings.Repeat("/"+name, 30)
		treetest.Must(t, errors.Join(top.MkdirAll(bottom, 0o755), top.WriteFile(bottom+"/.mcp.json", nil, 0o644)))
	}
	plant("old")
	before := snapshot(t, root, ".")
	plant("new")
	hidden, removed := before.boundary.Hidden, sweep(t, root, before).Removed
	if len(hidden) != 1 || !strings.HasPrefix(hidden[0], "old/") {
		t.Fatalf("hidden: %q", hidden)
	}
	want(t, "removed", removed, "new"+strings.TrimPrefix(hidden[0], "old"))
}

func TestSweepRemovesNewPipesAndSetIDBits(t *testing.T) {
	root := treetest.New(t, tree{"tool": "#!/bin/sh"})
	treetest.Must(t, syscall.Mkfifo(root+"/old", 0o600))
	before := snapshot(t, root, ".")
	treetest.Must(t, errors.Join(syscall.Mkfifo(root+"/new", 0o600), os.Chmod(root+"/tool", 0o755|fs.ModeSetuid)))
	sweep(t, root, before)
	_, oldErr := os.Lstat(root + "/old")
	_, newErr := os.Lstat(root + "/new")
	if info, err := os.Lstat(root + "/tool"); err != nil || info.Mode() != 0o755 || oldErr != nil || newErr == nil {
		t.Errorf("tool: %v, %v; old pipe: %v; new pipe: %v", info, err, oldErr, newErr)
	}
}

func TestChangedGoesByContentOnceHashed(t *testing.T) {
	root := treetest.New(t, tree{"same": "1", "edited": "1", "mode": "1", "gone": "1"})
	info, err := os.Stat(root + "/edited")
	treetest.Must(t, errors.Join(err, os.Chtimes(root+"/same", info.ModTime(), info.ModTime().AddDate(-1, 0, 0))))
	stamped, hashed := snapshot(t, root, "."), snapshot(t, root, ".")
	hashed.HashContents()
	// The edit keeps the size and the modification time, and takes a new inode.
	tree{"same": "1", "next": "2"}.Write(t, root)
	treetest.Must(t, errors.Join(os.Chtimes(root+"/next", info.ModTime(), info.ModTime()), os.Rename(root+"/next", root+"/edited"),
		os.Chmod(root+"/mode", 0o755), os.Remove(root+"/gone")))
	after := snapshot(t, root, ".")
	want(t, "by stamp", after.Changed(stamped), "edited gone mode same")
	want(t, "by content", after.Changed(hashed), "edited gone mode")
}

func TestForgetMakesLeftoversNew(t *testing.T) {
	root := treetest.New(t, tree{"AGENTS.md": "", ".mcp.json": ""})
	before := snapshot(t, root, ".")
	want(t, "removed", sweep(t, root, before).Removed, "")
	before.Forget(func(rel string) bool { return rel == "AGENTS.md" })
	want(t, "removed", sweep(t, root, before).Removed, ".mcp.json")
}

func BenchmarkSurveyAndSweepOf50000Files(b *testing.B) {
	files := tree{}
	for i := range 50000 {
		files[fmt.Sprintf("d%d/f%d", i/10, i%10)] = ""
	}
	root := treetest.New(b, files)
	for b.Loop() {
		_, err := snapshot(b, root, ".").Sweep(nil)
		treetest.Must(b, err)
	}
}
