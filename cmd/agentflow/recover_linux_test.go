package main

import (
	"os"
	"path/filepath"
	"testing"
)

// Only Linux stages a single file or a new folder until the run ends.
func TestRecoveryPublishesStagedWork(t *testing.T) {
	t.Parallel()
	args := []string{"--write", "file", "--write", "new/", "--", "sh", "-c",
		"for f in file new/work new/.mcp.json; do echo worker > $f; done; echo READY; read go"}
	content := func(name string) string {
		data, _ := os.ReadFile(name)
		return string(data)
	}

	p := newProject(t, "file", "old\n")
	id := p.crash(args...)
	want(t, "before recovery", content(p.dir+"/file"), "old\n")
	_, found := p.recover(0)
	want(t, "findings", found, "control-file-created")
	want(t, "after recovery", content(p.dir+"/file")+content(p.dir+"/new/work")+content(p.dir+"/new/.mcp.json"), "worker\nworker\n")
	want(t, "why it is kept", p.shown(id).Kept, "its folder holds undo")

	p = newProject(t, "file", "old\n")
	id = p.crash(args...)
	p.write("file", "person\n")
	p.write("new/work", "person\n")
	_, found = p.recover(0)
	want(t, "findings", found, "publish-failed control-file-created")
	want(t, "a person's versions", content(p.dir+"/file")+content(p.dir+"/new/work"), "person\nperson\n")
	staged, err := filepath.Glob(p.state + "/runs/" + id + "/worker/*/file")
	check(t, err)
	want(t, "the worker's version", content(staged[0]), "worker\n")
	want(t, "why it is kept", p.shown(id).Kept, "its folder holds undo, worker")
}
