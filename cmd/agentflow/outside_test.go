package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReadGrantSurvivesASaveFromOutside(t *testing.T) {
	t.Parallel()
	p := newProject(t, "../outside/settings", "old\n", "../outside/next", "new\n", "inside", "old\n", "next", "new\n")
	outside := filepath.Join(p.root, "outside", "settings")
	c := p.start("launch", "--read", outside, "--", "sh", "-c", `echo READY; read go; cat inside "$0"`, outside).await("READY")
	check(t, os.Rename(p.root+"/outside/next", outside))
	check(t, os.Rename(p.dir+"/next", p.dir+"/inside"))
	// A file that is mounted singly keeps its old content, and stays readable.
	if got := c.send("go").exits(0).output(); got != "READY\nnew\nold\n" && got != "READY\nnew\nnew\n" {
		t.Errorf("the worker read %q", got)
	}
}
