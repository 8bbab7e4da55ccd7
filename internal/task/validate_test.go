package task

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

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
			i := Task{ID: "t-1", Labels: strings.Fields(c.labels)}
			i.SetMetadata([]byte(c.metadata))
			paths, err := i.Validate()
			var codes []string
			for _, f := range finding.From(err) {
				codes = append(codes, f.Code)
			}
			if got := strings.Join(codes, " "); got != c.codes {
				t.Fatalf("got %q (%v), want %q", got, err, c.codes)
			}
			if err == nil && (i.Stage() != "code" || !reflect.DeepEqual(paths.Owns, c.owns)) {
				t.Errorf("got stage %q and owns %#v", i.Stage(), paths.Owns)
			}
		})
	}
}

func FuzzOwnsAlwaysNarrows(f *testing.F) {
	for _, seed := range []string{`"src"`, `["a"]`, `"[\"a\"]"`, `null`, `"[]"`, `7`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		var i Task
		i.SetMetadata([]byte(`{"owns":` + value + `}`))
		paths, err := i.Validate()
		if err == nil && (len(paths.Owns) == 0 || slices.Contains(paths.Owns, "")) {
			t.Errorf("%s was accepted as %#v", value, paths.Owns)
		}
	})
}

func TestAFaultKeepsItsCommandApart(t *testing.T) {
	_, err := Task{ID: "t-1", Labels: []string{"stage:"}}.Validate()
	want := finding.Remedy{Advice: "remove it with", Command: "bd update t-1 --remove-label stage:"}
	if f := finding.From(err)[0]; finding.RemedyOf(f, err) != want || f.Next != want.String() {
		t.Errorf("got %+v and %+v", f, finding.RemedyOf(f, err))
	}
}
