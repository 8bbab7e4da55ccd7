package triage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// A Ref names a task for a person.
type Ref struct {
	ID       string      `json:"id"`
	Title    string      `json:"title"`
	Kind     task.Kind   `json:"kind,omitempty"`
	Status   task.Status `json:"status"`
	Assignee string      `json:"assignee,omitempty"`
}

func ref(t task.Task) Ref { return Ref{t.ID, t.Title, t.Link.Kind, t.Status, t.Assignee} }

func (r Ref) String() string { return fmt.Sprintf("%s %q", r.ID, r.Title) }

// Decided is one decision, and what came of it.
type Decided struct {
	Ref
	Decision task.Decision `json:"decision"`
	// Repeated is set if the decision was stored before this call.
	Repeated bool `json:"repeated"`
	// Tasks are the correction and the recheck, or the task for later.
	Tasks []Ref `json:"tasks"`
	// Review is the review that reported the task, if the task is a finding.
	Review Ref `json:"review,omitzero"`
	// Next is set if the accepted work has no parent, so that no pull would find it.
	Next string `json:"next,omitempty"`
}

// Decide stores d on each of the tasks, and carries it out. An id that names neither a finding nor a
// proposal stands for that task's proposals. With an error, Decide also returns the decisions that it
// completed.
func Decide(ctx context.Context, store Store, ids []string, d task.Decision) ([]Decided, error) {
	d.Version, d.At = task.Version, d.At.UTC().Truncate(time.Second)
	e := &editor{store: store, actor: d.By}
	if err := e.read(ctx); err != nil {
		return nil, err
	}
	tasks, err := choose(e.graph, ids, d)
	if err != nil {
		return nil, err
	}
	decided := []Decided{}
	for _, t := range tasks {
		o := Decided{Ref: ref(t)}
		if o.Decision, o.Repeated, err = e.record(ctx, t, d); err != nil {
			break
		}
		if err = e.carryOut(ctx, e.get(t.ID), o.Decision); err != nil {
			err = append(finding.From(err), finding.Finding{
				Code: finding.DecisionUnfinished, Problem: fmt.Sprintf("the decision on %v is stored, but not all that follows from it is done", o.Ref),
				Next: "run the same command again",
			})
			break
		}
		decided = append(decided, o)
	}
	if err == nil {
		err = e.read(ctx)
	}
	for at := range decided {
		e.describe(&decided[at])
	}
	return decided, err
}

// record stores the decision in one write, and returns the decision that the task then has. The write
// requires the old status and changes it, so only one of two simultaneous decisions succeeds. The
// status Blocked keeps the task and its dependents waiting until the decision has been carried out.
func (e *editor) record(ctx context.Context, t task.Task, d task.Decision) (stored task.Decision, repeated bool, err error) {
	if t.Undecided() {
		change := task.Change{Status: task.Blocked, Metadata: map[string]any{task.DecisionKey: d}}
		if t.Link.Kind == task.Proposal && d.Choice == task.Accept {
			change.Status = task.Open
		}
		if err := e.store.Update(ctx, e.actor, t, change); !errors.Is(err, task.ErrStale) {
			return d, false, err
		}
		if err := e.read(ctx); err != nil {
			return d, false, err
		}
		t = e.get(t.ID)
	}
	if stored, err = t.Decision(); err == nil && stored.Choice == "" {
		err = finding.Finding{
			Code: finding.TaskTaken, Problem: fmt.Sprintf("%v changed hands or status meanwhile", ref(t)),
			Next: "see how it stands with: agentflow review list",
		}
	}
	return stored, true, errors.Join(err, conflict(t, stored, d))
}

func (e *editor) carryOut(ctx context.Context, t task.Task, d task.Decision) error {
	if t.Link.Kind == task.Proposal && d.Choice == task.Accept {
		return nil
	}
	if t.Status != task.Closed {
		var err error
		switch {
		case d.Choice == task.Accept:
			err = e.correct(ctx, t, d)
		case d.Choice == task.Defer:
			err = e.create(ctx, e.laterDraft(t, d))
		case d.Choice == task.Duplicate && t.Link.Kind == task.Proposal && d.Of != "":
			err = e.copyDependents(ctx, t.ID, d.Of)
		case d.Choice == task.Duplicate && t.Link.Kind == task.Finding:
			err = e.waitForOriginal(ctx, t, e.get(d.Of))
		}
		if err == nil {
			err = e.store.Dismiss(ctx, e.actor, t.ID, "Decision: "+Describe(d))
		}
		if err != nil {
			return err
		}
	}
	if t.Link.Kind == task.Finding {
		return e.concludeReview(ctx, t.Link.Origin)
	}
	return nil
}

// copyDependents makes each task that waits for from wait for to as well, unless that would form a
// cycle.
func (e *editor) copyDependents(ctx context.Context, from, to string) error {
	for _, dependent := range e.graph.Dependents(from) {
		if !e.graph.OrderedAfter(to, dependent.ID) {
			if err := e.wait(ctx, dependent.ID, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// laterDraft returns the task that keeps a deferred finding or proposal for later. The task has no
// parent and no dependents, and is deferred without a date.
func (e *editor) laterDraft(t task.Task, d task.Decision) task.Draft {
	later := task.Draft{
		ID: e.graph.DerivedID(t.ID, task.Later), Title: t.Title, Acceptance: t.Acceptance, Status: task.Deferred, Priority: t.Priority,
		Description: t.Description + "\n\nDecision: " + Describe(d),
		Link:        task.Link{Kind: task.Later, Origin: t.ID, By: d.By},
	}
	if len(t.After) > 0 {
		later.Description += "\nIt was to wait for: " + ui.Some(t.After, maxEntries)
	}
	inherit(&later, e.get(t.Series()))
	return later
}

func (e *editor) describe(o *Decided) {
	t := e.get(o.ID)
	o.Ref, o.Tasks = ref(t), []Ref{}
	ids := []string{e.graph.DerivedID(t.ID, task.Later)}
	if t.Link.Kind == task.Finding {
		o.Review = ref(e.get(t.Link.Origin))
		if o.Decision.Choice == task.Accept {
			ids = []string{e.graph.DerivedID(t.ID, task.Correction), recheckID(e.graph, t)}
		}
	}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return e.get(id).ID == "" }) {
		o.Tasks = append(o.Tasks, ref(e.get(id)))
	}
	if t.Link.Kind == task.Finding {
		t = e.get(ids[0])
	}
	if o.Decision.Choice == task.Accept && t.Status == task.Open && len(t.Parents) == 0 {
		o.Next = fmt.Sprintf("no pull finds a task without a parent; give it one with `bd update %[1]s --parent EPIC`, "+
			"or run: agentflow launch %[1]s", ui.Word(t.ID))
		if t.Assignee != "" {
			o.Next += " --actor " + ui.Word(t.Assignee)
		}
	}
}

// Describe says what was decided, by whom, when and why.
func Describe(d task.Decision) string {
	text := string(d.Choice)
	if d.Of != "" {
		text += " of " + d.Of
	}
	text += fmt.Sprintf(", by %s at %s", d.By, d.At.Format(time.RFC3339))
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	return ui.Line(text)
}
