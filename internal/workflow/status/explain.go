package status

import (
	"context"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workflow/swept"
)

// Explain says why one task stands where it does. For a closed task whose work is not merged, it
// adds what [Read] says of that work.
func Explain(ctx context.Context, p swept.Project, id string) (explain.Explanation, error) {
	tracker := p.Tracker()
	e, err := explain.Task(ctx, tracker, p.StateDir(), id)
	if err != nil || e.State != task.Closed {
		return e, err
	}
	graph, err := tracker.WholeGraph(ctx)
	if err != nil {
		return e, err
	}
	return withBranch(ctx, e, newSurvey(slices.Collect(graph.All()), time.Now()), checkoutOf(p))
}

// withBranch adds the readiness of a closed task's series to its explanation.
func withBranch(ctx context.Context, e explain.Explanation, v survey, place workplace) (explain.Explanation, error) {
	stages, _ := place.reviewStages() // Read lists a manifest that it cannot read, and also goes on without it.
	j, err := newJudge(ctx, v, place, stages)
	if err != nil {
		f := finding.From(err)[0]
		e.Branch, e.Reason, e.Next = unknown, e.Reason+"; the tasks' branches could not be read: "+f.Problem, f.Next
		return e, ctx.Err()
	}
	series := j.byID[v.get(e.ID).WritesTo()]
	if series == nil {
		return e, nil
	}
	switch found := j.readinessOf(series); {
	case found.kind == merge:
		e.Branch, e.Reason, e.Next = found.kind, e.Reason+"; its work is ready to merge: "+found.reason, found.next.String()
	case found.kind != "":
		e.Branch, e.Reason, e.Next = found.kind, e.Reason+"; its work is not ready: "+found.reason, found.next.String()
	case series.busy() && series.now.Ref != "" && !series.now.Merged:
		e.Reason += "; its work is not ready: it waits for " + j.named(series.waitsFor)
		e.Next = explain.Request{Advice: "see how that stands with", Command: "agentflow beads explain " + ui.Word(series.waitsFor)}.String()
	}
	return e, nil
}
