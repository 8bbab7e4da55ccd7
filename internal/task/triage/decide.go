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

func ref(i task.Task) Ref { return Ref{i.ID, i.Title, i.Link.Kind, i.Status, i.Assignee} }

func (r Ref) String() string { return fmt.Sprintf("%s %q", r.ID, r.Title) }

// Decided is one decision, and what came of it.
type Decided struct {
	Ref
	Decision task.Decision `json:"decision"`
	// Repeated is set if the decision was stored before this call.
	Repeated bool `json:"repeated"`
	// Tasks are the correction and the recheck, or the task for later.
	Tasks []Ref `json:"tasks"`
	// Review is that of a finding.
	Review Ref `json:"review,omitzero"`
	// Next is set if the work that was accepted is under no root.
	Next string `json:"next,omitempty"`
}

// Decide stores d on each of the tasks, and carries it out. The id of a task
// stands for its proposals. After an error it also returns what was done.
func Decide(ctx context.Context, store Store, ids []string, d task.Decision) ([]Decided, error) {
	d.Version, d.At = task.Version, d.At.UTC().Truncate(time.Second)
	e := &editor{store: store, actor: d.By}
	if err := e.read(ctx); err != nil {
		return nil, err
	}
	items, err := choose(e.graph, ids, d)
	if err != nil {
		return nil, err
	}
	decided := []Decided{}
	for _, i := range items {
		o := Decided{Ref: ref(i)}
		if o.Decision, o.Repeated, err = e.record(ctx, i, d); err != nil {
			break
		}
		if err = e.carryOut(ctx, e.get(i.ID), o.Decision); err != nil {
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

// record makes the one write that decides. It changes the status that it is
// guarded by, so that of two at once only one lands. Blocked keeps the task, and
// all that waits for it, in place until the decision has been carried out.
func (e *editor) record(ctx context.Context, i task.Task, d task.Decision) (stored task.Decision, repeated bool, err error) {
	if i.Undecided() {
		change := task.Change{Status: task.Blocked, Metadata: map[string]any{task.DecisionKey: d}}
		if i.Link.Kind == task.Proposal && d.Choice == task.Accept {
			change.Status = task.Open
		}
		if err := e.store.Update(ctx, e.actor, i, change); !errors.Is(err, task.ErrStale) {
			return d, false, err
		}
		if err := e.read(ctx); err != nil {
			return d, false, err
		}
		i = e.get(i.ID)
	}
	if stored, err = i.Decision(); err == nil && stored.Choice == "" {
		err = finding.Finding{Code: finding.TaskTaken, Problem: fmt.Sprintf("%v changed hands or status meanwhile", ref(i)), Next: "see how it stands with: agentflow review list"}
	}
	return stored, true, errors.Join(err, conflict(i, stored, d))
}

func (e *editor) carryOut(ctx context.Context, i task.Task, d task.Decision) error {
	if i.Link.Kind == task.Proposal && d.Choice == task.Accept {
		return nil
	}
	if i.Status != task.Closed {
		var err error
		switch {
		case d.Choice == task.Accept:
			err = e.correct(ctx, i, d)
		case d.Choice == task.Defer:
			err = e.create(ctx, e.laterDraft(i, d))
		case d.Choice == task.Duplicate && i.Link.Kind == task.Proposal && d.Of != "":
			err = e.handOn(ctx, i.ID, d.Of)
		case d.Choice == task.Duplicate && i.Link.Kind == task.Finding:
			err = e.follow(ctx, i, e.get(d.Of))
		}
		if err == nil {
			err = e.store.Dismiss(ctx, e.actor, i.ID, "Decision: "+Describe(d))
		}
		if err != nil {
			return err
		}
	}
	if i.Link.Kind == task.Finding {
		return e.settle(ctx, i.Link.Origin)
	}
	return nil
}

// handOn makes whatever waits for one task wait for another too.
func (e *editor) handOn(ctx context.Context, from, to string) error {
	for _, dependent := range e.graph.Dependents(from) {
		if !e.graph.OrderedAfter(to, dependent.ID) {
			if err := e.wait(ctx, dependent.ID, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// laterDraft has no parent and no dependents, and is deferred without a date.
func (e *editor) laterDraft(i task.Task, d task.Decision) task.Draft {
	later := task.Draft{
		ID: task.DerivedID(i.ID, task.Later), Title: i.Title, Acceptance: i.Acceptance, Status: task.Deferred, Priority: i.Priority,
		Description: i.Description + "\n\nDecision: " + Describe(d),
		Link:        task.Link{Kind: task.Later, Origin: i.ID, By: d.By},
	}
	if len(i.After) > 0 {
		later.Description += "\nIt was to wait for: " + ui.Some(i.After, maxEntries)
	}
	inherit(&later, e.get(i.Series()))
	return later
}

func (e *editor) describe(o *Decided) {
	i := e.get(o.ID)
	o.Ref, o.Tasks = ref(i), []Ref{}
	ids := []string{task.DerivedID(i.ID, task.Later)}
	if i.Link.Kind == task.Finding {
		o.Review = ref(e.get(i.Link.Origin))
		if o.Decision.Choice == task.Accept {
			ids = []string{task.DerivedID(i.ID, task.Correction), recheckID(i)}
		}
	}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return e.get(id).ID == "" }) {
		o.Tasks = append(o.Tasks, ref(e.get(id)))
	}
	if i.Link.Kind == task.Finding {
		i = e.get(ids[0])
	}
	if o.Decision.Choice == task.Accept && i.Status == task.Open && len(i.Parents) == 0 {
		o.Next = fmt.Sprintf("no pull finds a task without a parent; give it one with `bd update %[1]s --parent EPIC`, or run: agentflow launch %[1]s", ui.Word(i.ID))
		if i.Assignee != "" {
			o.Next += " --actor " + ui.Word(i.Assignee)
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
