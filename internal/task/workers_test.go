package task

import (
	"encoding/json"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

func TestWhoeverClaimedATaskOfTheSeriesWroteIt(t *testing.T) {
	claimed := func(t Task, actor string) Task {
		link := t.Link
		data, _ := json.Marshal(RunMetadata(actor+"/r1", State{Run: "r1"}, nil))
		t.SetMetadata(data)
		t.Link = link
		return t
	}
	r := claimed(labelled("r", StageReview), "reviewer")
	r.After = []string{"a"}
	g := NewGraph([]Task{
		claimed(Task{ID: "a"}, "first"), claimed(Task{ID: "b"}, "elsewhere"), r,
		claimed(Task{ID: "c", Link: Link{Kind: Correction, Series: "a"}}, "corrector"),
		claimed(Task{ID: "f", Link: Link{Kind: Fix, Series: "a"}}, "fixer.1"),
		claimed(Task{ID: "d", Link: Link{Kind: Diagnosis, Series: "a"}}, "diagnostician"),
	})
	for actor, want := range map[string]bool{"first": true, "corrector": true, "fixer_1": true, "elsewhere": false, "reviewer": false, "diagnostician": false} {
		if g.Wrote(actor, r) != want {
			t.Errorf("%s wrote the work: %t", actor, !want)
		}
	}
}

func TestAnUnreadableWorkerRecordMakesTheTaskInvalid(t *testing.T) {
	for value, code := range map[string]string{`"me"`: finding.TaskMetadataInvalid, `{"version":2}`: finding.TaskMetadataNewer} {
		var task Task
		task.SetMetadata([]byte(`{"agentflow_worker_1":` + value + `}`))
		if !finding.Has(task.Invalid, code) || !strings.Contains(task.Invalid.Error(), "agentflow_worker_1") {
			t.Errorf("%s: got %v, want %s", value, task.Invalid, code)
		}
	}
}
