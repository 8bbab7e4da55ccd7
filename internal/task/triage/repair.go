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

// FirstCall is how long a recheck is kept for the reviewer, unless a decision
// says otherwise.
const FirstCall = 2 * time.Hour

// createRepair creates a correction or a fix for the writer of its line, behind
// the line's other writers. It leaves the graph freshly read.
func (e *editor) createRepair(ctx context.Context, d task.Draft) error {
	line := e.get(d.Link.Series)
	d.Assignee = cmp.Or(line.Evidence.Actor, line.Owner())
	inherit(&d, line)
	for _, w := range e.writers(line.ID) {
		d.After = append(d.After, w.ID)
	}
	if err := e.create(ctx, d); err != nil {
		return err
	}
	if err := e.read(ctx); err != nil {
		return err
	}
	// Two that were created at once have not seen each other. Both put them in the same order.
	ours := e.get(d.ID)
	for _, w := range e.writers(line.ID) {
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

// writers lists the unfinished tasks that write to a line.
func (e *editor) writers(line string) []task.Task {
	return slices.DeleteFunc(e.graph.Series(line).Tasks, func(i task.Task) bool { return i.Status == task.Closed })
}

// inherit gives d the stage, needs and paths of another task.
func inherit(d *task.Draft, from task.Task) {
	d.Labels, d.Metadata = routing(from), map[string]any{}
	for _, key := range []string{task.OwnsKey, task.InputsKey} {
		if value, ok := from.Metadata[key]; ok {
			d.Metadata[key] = value
		}
	}
}

func routing(i task.Task) []string {
	return slices.DeleteFunc(slices.Clone(i.Labels), func(label string) bool {
		return !strings.HasPrefix(label, task.StagePrefix) && !strings.HasPrefix(label, task.NeedsPrefix)
	})
}

// recheckDraft is routed like the review before it, so that the same reviewer
// can pull it. It lacks its id and its edges.
func (e *editor) recheckDraft(review task.Task, line string, until time.Time) task.Draft {
	d := task.Draft{
		Title:      "Recheck: " + cmp.Or(e.get(line).Title, review.Title),
		Acceptance: review.Acceptance, Priority: review.Priority, Labels: routing(review),
		Link: task.Link{Kind: task.Recheck, Origin: review.ID, Series: line},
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
