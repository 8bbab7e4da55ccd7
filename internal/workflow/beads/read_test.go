package beads

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"agentflow/launcher"
)

func TestTaskFillsEveryField(t *testing.T) {
	t.Parallel()
	p := newProject(t, `t-1 "title":"--help","description":"-x\n\u001b[2J","acceptance_criteria":"it works","design":"thus","notes":"note","assignee":"writer",`+
		`"labels":["stage:review","needs:shell"],"metadata":{"agentflow":{"version":1,"attempts":2}}`)
	p.bd("update", "t-1", "--set-metadata", "owns=src", "--set-metadata", `inputs=["a b","c"]`)
	got, err := p.Task(t.Context(), "t-1")
	check(t, err)
	want := launcher.Task{
		ID: "t-1", Title: "--help", Description: "-x\n\x1b[2J", Acceptance: "it works", Status: "open", Assignee: "writer",
		Stage: "review", Owns: []string{"src"}, Inputs: []string{"a b", "c"}, Attempts: 2, Design: "thus", Notes: "note",
	}
	want.Flow = got.Flow
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
	if _, err := os.Lstat(filepath.Join(p.dir, ".git")); err == nil {
		t.Error("the plain folder gained a .git")
	}
}
