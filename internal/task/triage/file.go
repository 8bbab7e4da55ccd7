package triage

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/run/report"
	"agentflow/internal/task"
)

// File creates a task for each of a run's entries that the graph lacks. taskID is the run's own task,
// and actor is the actor's name without the run id.
func File(ctx context.Context, store Store, taskID, actor, run string, entries []report.Entry) error {
	e := &editor{store: store, actor: actor + "/" + run}
	if err := e.read(ctx); err != nil {
		return err
	}
	origin := e.get(taskID)
	// A task that gets proposed children becomes an epic. No writer then takes it, and it is reviewed
	// when its children are done.
	if origin.Type != task.Epic && slices.ContainsFunc(entries, func(entry report.Entry) bool { return entry.Parent == taskID }) {
		if err := store.Update(ctx, e.actor, origin, task.Change{Type: task.Epic}); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		d := task.Draft{ID: entry.ID, Status: task.Deferred, Priority: origin.Priority, Link: task.Link{Origin: origin.ID, By: actor, Run: run}}
		var err error
		switch {
		case entry.Finding != nil:
			err = e.create(ctx, findingDraft(d, entry))
		case origin.Link.Kind == task.Diagnosis:
			err = e.fileFix(ctx, origin, d, entry)
		default:
			err = e.create(ctx, e.proposalDraft(d, entry, entries))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// locationField starts a finding's description. Location reads it back, so it is a stored format.
const locationField = "Location: "

// Location returns where the reviewer saw the defect, if f is a finding that says so.
func Location(f task.Task) (string, bool) {
	firstLine := ui.FirstLine(f.Description)
	location, ok := strings.CutPrefix(firstLine, locationField)
	return location, ok && f.Link.Kind == task.Finding
}

func findingDraft(d task.Draft, entry report.Entry) task.Draft {
	f := entry.Finding
	d.Title, d.Parent = f.Title, d.Link.Origin
	d.Description = locationField + f.Location + "\nTo reproduce: " + f.Reproduce
	d.Link.Kind, d.Link.Series, d.Link.Commit = task.Finding, f.About, entry.Commit
	return d
}

// proposalDraft returns the task for a proposal. The task is a sibling of its origin, because a child
// would keep the origin open. Only the proposals for a goal are filed below it.
func (e *editor) proposalDraft(d task.Draft, entry report.Entry, all []report.Entry) task.Draft {
	p := entry.Task
	d.Title, d.Description, d.Acceptance = p.Title, p.Description, p.Acceptance
	d.Link.Kind, d.Parent = task.Proposal, cmp.Or(entry.Parent, e.graph.ParentOf(d.Link.Origin))
	if p.Stage != "" {
		d.Labels = []string{task.StagePrefix + p.Stage}
	}
	if len(p.Owns) > 0 {
		d.Metadata = map[string]any{task.OwnsKey: p.Owns}
	}
	for _, id := range p.After {
		// The graph may have changed since the report, and bd would refuse the whole task.
		if slices.ContainsFunc(all, func(o report.Entry) bool { return o.ID == id }) || mayFollow(e.graph, d.Parent, id) == nil {
			d.After = append(d.After, id)
		} else {
			d.Description = strings.TrimSpace(d.Description + "\n\nIt was proposed to wait for " + id + ", which it no longer can.")
		}
	}
	return d
}

func (e *editor) fileFix(ctx context.Context, diagnosis task.Task, d task.Draft, entry report.Entry) error {
	seriesID := diagnosis.Link.Series
	d.Title, d.Description, d.Acceptance = entry.Task.Title, entry.Task.Description, entry.Task.Acceptance
	d.Status, d.Parent = task.Open, e.graph.ParentOf(diagnosis.ID, seriesID)
	d.Link.Kind, d.Link.Series, d.Link.Commit = task.Fix, seriesID, diagnosis.Link.Commit
	if err := e.createRepair(ctx, d); err != nil {
		return err
	}
	review, reviewed := e.lastReview(seriesID)
	if !reviewed {
		return e.copyDependents(ctx, diagnosis.Link.Origin, d.ID)
	}
	recheck := e.recheckDraft(review, seriesID, time.Now().UTC().Add(FirstCall).Truncate(time.Second))
	recheck.ID, recheck.Link.Origin = e.graph.DerivedID(diagnosis.ID, task.Recheck), diagnosis.ID
	recheck.Parent, recheck.After, recheck.Priority = d.Parent, []string{d.ID}, d.Priority
	recheck.Description = "The work was changed after a failure in CI, by " + d.ID + ": " + d.Title
	if err := e.create(ctx, recheck); err != nil {
		return err
	}
	if err := e.read(ctx); err != nil {
		return err
	}
	// Passing checks close the CI task even if nobody has reviewed the fix, so its dependents wait for
	// the recheck too.
	return e.copyDependents(ctx, diagnosis.Link.Origin, recheck.ID)
}

// lastReview finds the latest review that saw the series, or else one that may be
// looking at it now.
func (e *editor) lastReview(seriesID string) (task.Task, bool) {
	if reviews := e.graph.Reviews(seriesID); len(reviews) > 0 {
		return reviews[len(reviews)-1], true
	}
	for _, t := range e.graph.Dependents(seriesID) {
		if e.graph.Role(t).Traits().NeedsVerdict {
			return t, true
		}
	}
	return task.Task{}, false
}
