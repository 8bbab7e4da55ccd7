//go:build !standin

package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"agentflow/internal/base/finding"
)

func TestAnEditFromOutsideIsNotOverwritten(t *testing.T) {
	for script, name := range map[string]string{"echo worker > old": "old", "rm old": "old", "echo worker > new": "new"} {
		root := tree(t, map[string]string{"ws/old": "old"})
		box := openBox(t, specFor(t, root,
			Rule{Path: "ws/old", Access: Write}, Rule{Path: "ws/new", Access: Write}, Rule{Path: "ws/other", Access: Write}))
		shell(t, box, script+"; echo worker > other")
		check(os.WriteFile(root+"/ws/"+name, []byte("the user's"), 0o644))
		if _, err := box.Close(); !finding.Has(err, "publish-failed") {
			t.Errorf("%s: %v", script, err)
		}
		want(t, script, content(root+"/ws/"+name), "the user's")
		want(t, "the file that only the worker changed", content(root+"/ws/other"), "worker")
		if kept := must(filepath.Glob(box.private + "/stage-*/" + name)); script != "rm old" && len(kept) != 1 {
			t.Errorf("%s: the worker's version is kept as %q", script, kept)
		}
	}
}

func TestARenameOutOfTheGrantLosesNothing(t *testing.T) {
	root := tree(t, map[string]string{"ws/one": "old"})
	box := openBox(t, specFor(t, root, Rule{Path: "ws/one", Access: Write}))
	shell(t, box, "mv one two")
	if _, err := box.Close(); !finding.Has(err, "publish-failed") {
		t.Errorf("closing gave %v", err)
	}
	want(t, "the workspace", names(root+"/ws")+" "+content(root+"/ws/one"), "one old")
}

func TestANewFolderKeepsItsMode(t *testing.T) {
	root := tree(t, map[string]string{"ws/": ""})
	box := openBox(t, specFor(t, root, Rule{Path: "ws/out", Access: Write, Folder: true}))
	shell(t, box, "mkdir -m 700 out/private; echo x > out/private/f")
	must(box.Close())
	want(t, "mode", must(os.Stat(root+"/ws/out/private")).Mode().String(), "drwx------")
}
