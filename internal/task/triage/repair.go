package triage

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"agentflow/internal/run/runid"
	"agentflow/internal/task"
)

// FirstCall is how long a recheck is reserved for the earlier reviewer, unless a decision says
// otherwise.
const FirstCall = 2 * time.Hour

// createRepair creates a correction or a fix, and assigns it to the writer of its series. The new task
// waits for the series' other unfinished tasks. createRepair then reads the graph again.
func (e *editor) createRepair(ctx context.Context, d task.Draft) error {
	first := e.get(d.Link.Series)
	d.Assignee = cmp.Or(first.Evidence.Actor, first.Owner())
	inherit(&d, first)
	for _, w := range e.writers(first.ID) {
		d.After = append(d.After, w.ID)
	}
	if err := e.create(ctx, d); err != nil {
		return err
	}
	if err := e.read(ctx); err != nil {
		return err
	}
	// Two repairs that were created at once do not wait for each other yet. Both processes order them
	// by age, and so add the same edge.
	ours := e.get(d.ID)
	for _, w := range e.writers(first.ID) {
		pair := []task.Task{ours, w}
		slices.SortFunc(pair, byAge)
		if !e.graph.OrderedAfter(pair[0].ID, pair[1].ID) {
			if err := e.wait(ctx, pair[1].ID, pair[0].ID); err != nil {
				return err
			}
		}
	}
	return nil
}

func byAge(a, b task.Task) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) }

// writers lists the unfinished tasks that write to a series.
func (e *editor) writers(seriesID string) []task.Task {
	return slices.DeleteFunc(e.graph.Series(seriesID).Tasks, func(t task.Task) bool { return t.Status == task.Closed })
}

// inherit gives d the stage, the needs and the paths of the task from.
func inherit(d *task.Draft, from task.Task) {
	d.Labels, d.Metadata = routing(from), map[string]any{}
	for _, key := range []string{task.OwnsKey, task.InputsKey} {
		if value, ok := from.Metadata[key]; ok {
			d.Metadata[key] = value
		}
	}
}

func routing(t task.Task) []string {
	return slices.DeleteFunc(slices.Clone(t.Labels), func(label string) bool {
		return !strings.HasPrefix(label, task.StagePrefix) && !strings.HasPrefix(label, task.NeedsPrefix)
	})
}

// recheckDraft returns a recheck with the review's stage and needs, so that the same reviewer can pull
// it. The caller sets its id and its edges.
func (e *editor) recheckDraft(review task.Task, seriesID string, until time.Time) task.Draft {
	d := task.Draft{
		Title:      "Recheck: " + cmp.Or(e.get(seriesID).Title, review.Title),
		Acceptance: review.Acceptance, Priority: review.Priority, Labels: routing(review),
		Link: task.Link{Kind: task.Recheck, Origin: review.ID, Series: seriesID},
	}
	d.Link.By, _ = runid.SplitActor(e.actor)
	if review.Stage() == task.StageCode || review.Type == task.Epic {
		d.Labels = append(slices.DeleteFunc(d.Labels, func(l string) bool { return strings.HasPrefix(l, task.StagePrefix) }), task.StagePrefix+task.StageReview)
	}
	if reviewer := review.Evidence.Actor; reviewer != "" && !until.IsZero() {
		d.Link.FirstCall, d.Link.FirstCallUntil = reviewer, until
	}
	return d
}
