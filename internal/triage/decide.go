package triage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentflow/internal/finding"
	"agentflow/internal/flow"
	"agentflow/internal/ui"
)

// A Ref names an item for a person.
type Ref struct {
	ID       string    `json:"id"`
	Title    string    `json:"title"`
	Kind     flow.Kind `json:"kind,omitempty"`
	Status   string    `json:"status"`
	Assignee string    `json:"assignee,omitempty"`
}

func ref(i flow.Item) Ref { return Ref{i.ID, i.Title, i.Link.Kind, i.Status, i.Assignee} }

func (r Ref) String() string { return fmt.Sprintf("%s %q", r.ID, r.Title) }

// An Outcome is one decision, and what came of it.
type Outcome struct {
	Ref
	Decision flow.Decision `json:"decision"`
	// Repeated is set if the decision was stored before this call.
	Repeated bool `json:"repeated"`
	// Tasks are the correction and the recheck, or the task for later.
	Tasks []Ref `json:"tasks"`
	// Review is that of a finding.
	Review Ref `json:"review,omitzero"`
	// Next is set if the work that was accepted is under no root.
	Next string `json:"next,omitempty"`
}

// Decide stores d on each of the items, and carries it out. The id of a task
// stands for its proposals. After an error it also returns what was done.
func Decide(ctx context.Context, store Store, ids []string, d flow.Decision) ([]Outcome, error) {
	d.Version, d.At = flow.Version, d.At.UTC().Truncate(time.Second)
	e := &editor{store: store, actor: d.By}
	if err := e.read(ctx); err != nil {
		return nil, err
	}
	items, err := choose(e.graph, ids, d)
	if err != nil {
		return nil, err
	}
	outcomes := []Outcome{}
	for _, i := range items {
		o := Outcome{Ref: ref(i)}
		if o.Decision, o.Repeated, err = e.record(ctx, i, d); err != nil {
			break
		}
		if err = e.carryOut(ctx, e.get(i.ID), o.Decision); err != nil {
			err = append(finding.From(err), finding.Finding{
				Code: "decision-unfinished", Problem: fmt.Sprintf("the decision on %v is stored, but not all that follows from it is done", o.Ref),
				Next: "run the same command again",
			})
			break
		}
		outcomes = append(outcomes, o)
	}
	if err == nil {
		err = e.read(ctx)
	}
	for at := range outcomes {
		e.describe(&outcomes[at])
	}
	return outcomes, err
}

// record makes the one write that decides. It changes the status that it is
// guarded by, so that of two at once only one lands. Blocked keeps the item, and
// all that waits for it, in place until the decision has been carried out.
func (e *editor) record(ctx context.Context, i flow.Item, d flow.Decision) (stored flow.Decision, repeated bool, err error) {
	if i.Undecided() {
		change := flow.Change{Status: flow.Blocked, Metadata: map[string]any{flow.DecisionKey: d}}
		if i.Link.Kind == flow.Proposal && d.Choice == flow.Accept {
			change.Status = flow.Open
		}
		if err := e.store.Update(ctx, e.actor, i, change); !errors.Is(err, flow.ErrStale) {
			return d, false, err
		}
		if err := e.read(ctx); err != nil {
			return d, false, err
		}
		i = e.get(i.ID)
	}
	if stored, err = i.Decision(); err == nil && stored.Choice == "" {
		err = finding.Finding{Code: "task-taken", Problem: fmt.Sprintf("%v changed hands or status meanwhile", ref(i)), Next: "see how it stands with: agentflow review list"}
	}
	return stored, true, errors.Join(err, conflict(i, stored, d))
}

func (e *editor) carryOut(ctx context.Context, i flow.Item, d flow.Decision) error {
	if i.Link.Kind == flow.Proposal && d.Choice == flow.Accept {
		return nil
	}
	if i.Status != flow.Closed {
		var err error
		switch {
		case d.Choice == flow.Accept:
			err = e.correct(ctx, i, d)
		case d.Choice == flow.Defer:
			err = e.create(ctx, e.laterDraft(i, d))
		case d.Choice == flow.Duplicate && i.Link.Kind == flow.Proposal && d.Of != "":
			err = e.handOn(ctx, i.ID, d.Of)
		case d.Choice == flow.Duplicate && i.Link.Kind == flow.Finding:
			err = e.follow(ctx, i, e.get(d.Of))
		}
		if err == nil {
			err = e.store.Dismiss(ctx, e.actor, i.ID, "Decision: "+Describe(d))
		}
		if err != nil {
			return err
		}
	}
	if i.Link.Kind == flow.Finding {
		return e.settle(ctx, i.Link.Origin)
	}
	return nil
}

// handOn makes whatever waits for one item wait for another too.
func (e *editor) handOn(ctx context.Context, from, to string) error {
	for _, dependent := range e.graph.Dependents(from) {
		if !waitsFor(e.graph, to, dependent.ID) {
			if err := e.wait(ctx, dependent.ID, to); err != nil {
				return err
			}
		}
	}
	return nil
}

// laterDraft has no parent and no dependents, and is deferred without a date.
func (e *editor) laterDraft(i flow.Item, d flow.Decision) flow.Draft {
	later := flow.Draft{
		ID: flow.DerivedID(i.ID, flow.Later), Title: i.Title, Acceptance: i.Acceptance, Status: flow.Deferred, Priority: i.Priority,
		Description: i.Description + "\n\nDecision: " + Describe(d),
		Link:        flow.Link{Kind: flow.Later, Origin: i.ID, By: d.By},
	}
	if len(i.After) > 0 {
		later.Description += "\nIt was to wait for: " + ui.Some(i.After, mostEntries)
	}
	inherit(&later, e.get(i.Line()))
	return later
}

func (e *editor) describe(o *Outcome) {
	i := e.get(o.ID)
	o.Ref, o.Tasks = ref(i), []Ref{}
	ids := []string{flow.DerivedID(i.ID, flow.Later)}
	if i.Link.Kind == flow.Finding {
		if o.Review = ref(e.get(i.Link.Origin)); o.Decision.Choice == flow.Accept {
			ids = []string{flow.DerivedID(i.ID, flow.Correction), recheckID(i)}
		}
	}
	for _, id := range slices.DeleteFunc(ids, func(id string) bool { return e.get(id).ID == "" }) {
		o.Tasks = append(o.Tasks, ref(e.get(id)))
	}
	if i.Link.Kind == flow.Finding {
		i = e.get(ids[0])
	}
	if o.Decision.Choice == flow.Accept && i.Status == flow.Open && len(i.Parents) == 0 {
		o.Next = fmt.Sprintf("no pull finds a task without a parent; give it one with `bd update %[1]s --parent EPIC`, or run: agentflow launch %[1]s", ui.Word(i.ID))
		if i.Assignee != "" {
			o.Next += " --actor " + ui.Word(i.Assignee)
		}
	}
}

// Describe says what was decided, by whom, when and why.
func Describe(d flow.Decision) string {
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
