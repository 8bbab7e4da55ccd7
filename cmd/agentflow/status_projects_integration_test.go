//go:build integration

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/workflow/status"
)

// beside returns another project of the same user, with one task.
func (p *project) beside(name string) *project {
	other := *p
	other.dir = filepath.Join(p.root, name)
	other.write("agentflow.yaml", readyManifest)
	other.write("src/shared", "")
	return other.withTasks(true, "t-1")
}

// atHome returns the same user outside any project.
func (p *project) atHome() *project {
	home := *p
	home.dir = p.root + "/home"
	return &home
}

// kindsByProject describes the entries as sorted "folder=kind" pairs.
func kindsByProject(s status.Status) string {
	var pairs []string
	for _, e := range s.Needs {
		pairs = append(pairs, fmt.Sprint(filepath.Base(e.Project), "=", e.Kind))
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " ")
}

func TestStatusOutsideAProjectCoversEveryProject(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	home, quoted, broken, moved := p.atHome(), p.beside("it's"), p.beside("broken"), p.beside("moved")
	for _, each := range []*project{quoted, broken, moved} {
		each.start("launch", "t-1").exits(0)
	}
	// A folder that ran no task is not missed when it is gone.
	p.start("launch", "--", "true").exits(0)
	check(t, os.Remove(p.dir))
	s := home.status()
	want(t, "entries", kindsByProject(s), "broken=merge it's=merge moved=merge")
	want(t, "projects and tasks", fmt.Sprint(len(s.Projects), len(s.Tasks)), "3 3")

	check(t, os.RemoveAll(p.state+"/runs"))
	check(t, os.RemoveAll(broken.dir+"/.beads/embeddeddolt"))
	broken.write(".beads/embeddeddolt", "damaged")
	check(t, os.Rename(moved.dir, moved.dir+"2"))
	s = home.status()
	want(t, "entries", kindsByProject(s), "broken=unknown it's=merge moved=unknown")
	home.start("status", "--markdown", "note.md").exits(0)
	if note := home.content("note.md"); !strings.Contains(note, "that need you: 3") || strings.Contains(note, "t-1") {
		t.Errorf("the note is:\n%s", note)
	}
	for _, e := range s.Needs {
		if e.Project != broken.dir {
			home.paste(e.Command, 0)
		}
	}
	want(t, "the work is merged", quoted.has("src/t-1"), true)
	want(t, "entries", kindsByProject(home.status()), "broken=unknown")
	home.start("status", "--clear", "/no/such/project").exits(1).await("[cleanup-none]")

	// Without bd no project can be read, and each says so.
	check(t, os.WriteFile(p.root+"/tmp/bd", []byte("#!/bin/sh\nexit 1\n"), 0o755))
	home.env = append(slices.Clone(p.env), "PATH="+p.root+"/tmp:"+os.Getenv("PATH"))
	want(t, "entries", kindsByProject(home.status()), "broken=unknown it's=unknown")
}

func TestStatusFollowsAMovedProjectAndAStoreElsewhere(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	home, project := p.atHome(), p.beside("old")
	project.start("launch", "t-1").exits(0)
	project.start("worktree", "retire", "t-1", "--keep-branch").exits(0)
	check(t, os.Rename(project.dir, p.root+"/new"))
	project.dir = p.root + "/new"
	project.start("launch", "--", "true").exits(0)
	want(t, "entries", kindsByProject(home.status()), "new=merge")

	apart := p.beside("apart")
	check(t, os.Rename(apart.dir+"/.beads", p.dir+"/.beads"))
	apart.env = append(slices.Clone(p.env), "BEADS_DIR="+p.dir+"/.beads")
	apart.start("launch", "t-1", "--", "agentflow", "report", "blocked", "stuck").exits(3)
	home.paste(home.entry("t-1", "blocked").Command+` && test -z "$BEADS_DIR"`, 0)
	want(t, "entries", kindsByProject(home.status()), "apart=merge new=merge")
}

func TestStatusOutsideAProjectSweepsBeforeItRunsBD(t *testing.T) {
	t.Parallel()
	p := newProject(t, "src/a", "")
	p.crash("--write", ".", "--", "sh", "-c", "mkdir -p src/.beads/embeddeddolt src/.git; echo READY; read go")
	inner := *p
	inner.dir += "/src"
	inner.start("wait", "--", "true").exits(0)
	want(t, "the worker's store is there", p.has("src/.beads"), true)
	check(t, os.WriteFile(p.root+"/tmp/bd", fmt.Appendf(nil, "#!/bin/sh\ntouch %s/ran\n", p.dir), 0o755))
	home := p.atHome()
	home.env = append(slices.Clone(p.env), "PATH="+p.root+"/tmp:"+os.Getenv("PATH"))
	want(t, "entries", kindsByProject(home.status()), "")
	want(t, "the worker's store is there, and bd ran", fmt.Sprint(p.has("src/.beads"), p.has("ran")), "false false")
}
