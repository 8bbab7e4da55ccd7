package beads

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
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

func TestLabelsAndMetadata(t *testing.T) {
	for _, c := range []struct {
		labels, metadata string
		owns             []string
		codes            string
	}{
		{metadata: ``},
		{metadata: `{"inputs":[],"other":5}`},
		{metadata: `{"owns":["a","b c"]}`, owns: []string{"a", "b c"}},
		{metadata: `{"owns":" [\"a\"]"}`, owns: []string{"a"}},
		{metadata: `{"owns":"a,b"}`, owns: []string{"a,b"}},
		{metadata: `{"owns":[]}`, codes: "task-metadata-invalid"},
		{metadata: `{"owns":"[]"}`, codes: "task-metadata-invalid"},
		{metadata: `{"owns":""}`, codes: "task-metadata-invalid"},
		{metadata: `{"owns":null}`, codes: "task-metadata-invalid"},
		{metadata: `{"owns":[null]}`, codes: "task-metadata-invalid"},
		{metadata: `{"owns":"[a, b]"}`, codes: "task-metadata-invalid"},
		{metadata: `{"owns":2024,"inputs":{}}`, codes: "task-metadata-invalid task-metadata-invalid"},
		{metadata: `["owns"]`, codes: "task-metadata-invalid"},
		{metadata: `{"agentflow":"x"}`, codes: "task-metadata-invalid"},
		{metadata: `{"agentflow":{"version":1,"attempts":-1}}`, codes: "task-metadata-invalid"},
		{metadata: `{"agentflow":{"attempts":"many","version":2}}`, codes: "task-metadata-newer"},
		{labels: "stage:code stage:code urgent"},
		{labels: "stage:code stage:review", codes: "task-stage-invalid"},
		{labels: "stage:", codes: "task-stage-invalid"},
	} {
		t.Run(c.labels+c.metadata, func(t *testing.T) {
			task, err := issue{ID: "t-1", Labels: strings.Fields(c.labels), Metadata: []byte(c.metadata)}.task()
			wantCodes(t, err, c.codes)
			if err == nil && (task.Stage != "code" || !reflect.DeepEqual(task.Owns, c.owns)) {
				t.Errorf("got stage %q and owns %#v", task.Stage, task.Owns)
			}
		})
	}
}

func FuzzOwnsAlwaysNarrows(f *testing.F) {
	for _, seed := range []string{`"src"`, `["a"]`, `"[\"a\"]"`, `null`, `"[]"`, `7`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		task, err := issue{Metadata: []byte(`{"owns":` + value + `}`)}.task()
		if err == nil && (len(task.Owns) == 0 || slices.Contains(task.Owns, "")) {
			t.Errorf("%s was accepted as %#v", value, task.Owns)
		}
	})
}
