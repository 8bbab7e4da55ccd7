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

func TestAHiddenControlFileThatChangedIsReported(t *testing.T) {
	t.Parallel()
	p := newProject(t, "CLAUDE.local.md", "mine\n", "saved", "edited\n")
	launch := func() *call {
		return p.start("launch", "--write=.", "--json", "--", "sh", "-c", "echo READY; read go; echo planted >> CLAUDE.local.md; true").await("READY")
	}
	want(t, "while it stays covered", codes(launch().send("go").exits(0).result()), "")
	c := launch()
	check(t, os.Rename(p.dir+"/saved", p.dir+"/CLAUDE.local.md"))
	want(t, "once an editor has replaced it", codes(c.send("go").exits(0).result()), "control-file-changed")
}
