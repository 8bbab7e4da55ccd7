package status

import (
	"cmp"
	"fmt"
	"slices"

	"agentflow/internal/task"
)

// reviews checks that each review, or its last recheck, approves the series as it is now. Its results
// are like those of proof.
func (j *judge) reviews(series *trackedSeries) (facts []string, doubt readiness) {
	for _, chain := range j.reviewChains(series) {
		last := chain[len(chain)-1]
		_, saw := last.Evidence.Seen(series.ID)
		excepted := slices.IndexFunc(chain, func(t task.Task) bool { return t.Excepted() && !t.Updated.Before(last.Updated) })
		var why string
		switch approves := j.graph.Approves(last, series.now.Work); {
		case approves && last.Evidence.Verdict == task.Approved:
			facts = append(facts, last.Evidence.Actor+" approved it")
		case approves:
			facts = append(facts, last.Evidence.Actor+" reviewed it, and no finding was accepted")
		case excepted >= 0:
			facts = append(facts, "nobody approved it as it is: "+j.excepted(chain[excepted]))
		case saw && j.graph.ReviewPassed(last):
			why = fmt.Sprintf("it has changed since %s approved it in %s", last.Evidence.Actor, j.named(last.ID))
		default:
			why = j.named(last.ID) + " was closed, but no approval of this work came of it"
		}
		if why != "" {
			return facts, readiness{void, why, j.recheck(series, last)}
		}
	}
	if len(facts) == 0 {
		facts = append(facts, "nobody has reviewed it")
	}
	if series.due != "" {
		facts = append(facts, "its epic "+j.named(series.due)+" is due a review")
	}
	return facts, doubt
}

// lastReviews returns the last review or recheck of each chain.
func (j *judge) lastReviews(series *trackedSeries) (last []task.Task) {
	for _, chain := range j.reviewChains(series) {
		last = append(last, chain[len(chain)-1])
	}
	return last
}

// reviewChains groups each review with its rechecks, in the order of their runs. A recheck after a fix
// in CI continues the review that ran last.
func (j *judge) reviewChains(series *trackedSeries) (all [][]task.Task) {
	slices.SortStableFunc(series.reviews, func(a, b task.Task) int { return cmp.Compare(a.Evidence.Run, b.Evidence.Run) })
	place, latest := map[string]int{}, -1
	for _, t := range series.reviews {
		first := t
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
		place[first.ID], latest, all[at] = at, at, append(all[at], t)
	}
	return all
}
