package status

import (
	"cmp"
	"fmt"
	"slices"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
)

// reviews asks whether each review, by way of its last recheck, stands for the
// line as it is.
func (j judge) reviews(l *line) (said []string, doubt readiness) {
	for _, series := range j.series(l) {
		last := series[len(series)-1]
		_, saw := last.Evidence.Seen(l.ID)
		excepted := slices.IndexFunc(series, func(i task.Task) bool { return i.Excepted() && !i.Updated.Before(last.Updated) })
		var why string
		switch approves := j.graph.Approves(last, l.now.Work); {
		case approves && last.Evidence.Verdict == task.Approved:
			said = append(said, last.Evidence.Actor+" approved it")
		case approves:
			said = append(said, last.Evidence.Actor+" reviewed it, and no finding was accepted")
		case excepted >= 0:
			said = append(said, "nobody approved it as it is: "+j.excepted(series[excepted]))
		case saw && j.graph.ReviewPassed(last):
			why = fmt.Sprintf("it has changed since %s approved it in %s", last.Evidence.Actor, j.named(last.ID))
		default:
			why = j.named(last.ID) + " was closed, but no approval of this work came of it"
		}
		if why != "" {
			return said, readiness{void, why, j.recheck(l, last)}
		}
	}
	if len(said) == 0 {
		said = append(said, "nobody has reviewed it")
	}
	if l.due != "" {
		said = append(said, "its epic "+j.named(l.due)+" is due a review")
	}
	return said, doubt
}

// recheck has a branch that has moved proved first, since a reviewer is given the proved commit.
func (j judge) recheck(l *line, review task.Task) explain.Request {
	again := func(id, actor string) string {
		return fmt.Sprintf("bd update %[1]s --status open --assignee '' && agentflow launch %[1]s --actor %s --retry", ui.Word(id), ui.Word(actor))
	}
	r := explain.Request{Advice: "have it reviewed again with", Command: again(review.ID, explain.Reviewer(j.graph, review))}
	if l.now.Ref != "" && len(l.ByHand) == 0 && !l.now.Work.Same(l.Work) {
		r = explain.Request{Advice: "have it proved and reviewed again with", Command: again(l.Latest.ID, l.Latest.Evidence.Actor) + " && " + r.Command}
	}
	return r
}

// series groups each review with its rechecks, in the order of their runs. A
// recheck after a fix in CI continues the review that ran last.
func (j judge) series(l *line) (all [][]task.Task) {
	slices.SortStableFunc(l.reviews, func(a, b task.Task) int { return cmp.Compare(a.Evidence.Run, b.Evidence.Run) })
	place, latest := map[string]int{}, -1
	for _, i := range l.reviews {
		first := i
		for seen := map[string]bool{}; first.Link.Kind == task.Recheck && !seen[first.ID]; {
			origin, _ := j.graph.Get(first.Link.Origin)
			seen[first.ID] = true
			if origin.ID == "" || origin.Link.Kind == task.Diagnosis {
				break
			}
			first = origin
		}
		at, known := place[first.ID]
		switch {
		case known:
		case first.Link.Kind == task.Recheck && latest >= 0:
			at = latest
		default:
			at, all = len(all), append(all, nil)
		}
		place[first.ID], latest, all[at] = at, at, append(all[at], i)
	}
	return all
}
