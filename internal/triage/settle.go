package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/flow"
)

// recheckID is shared by the findings of one run about one line.
func recheckID(f flow.Item) string {
	return flow.DerivedID(f.Link.Origin, flow.Recheck, f.Link.Run, f.Link.Line)
}

// correct creates an accepted finding's correction, and puts it before the
// recheck. The recheck waits for all the findings that could share it, and each
// of those closes only after this, so none can join a recheck that has begun.
func (e *editor) correct(ctx context.Context, f flow.Item, d flow.Decision) error {
	review := e.get(f.Link.Origin)
	parent := e.graph.Beside(review.ID, f.Link.Line)
	if holdsWork(e.graph, review) {
		parent = review.ID
	}
	correction := flow.Draft{
		ID: flow.DerivedID(f.ID, flow.Correction), Title: "Correct: " + f.Title, Priority: f.Priority, Parent: parent,
		Description: fmt.Sprintf("A reviewer reported this, and a person accepted it.\n\n%s\n\nDecision: %s", f.Description, Describe(d)),
		Acceptance:  "The steps no longer show the defect.",
		Link:        flow.Link{Kind: flow.Correction, Origin: f.ID, By: d.By, Line: f.Link.Line, Commit: f.Link.Commit},
	}
	if err := e.createRepair(ctx, correction); err != nil {
		return err
	}
	recheck := e.recheckDraft(review, f.Link.Line, d.FirstCallUntil)
	recheck.ID, recheck.Parent, recheck.After = recheckID(f), parent, []string{correction.ID}
	recheck.Description = "Review the work again, now that the accepted findings of " + review.ID + " have been corrected."
	for _, other := range e.graph.Findings(review.ID) {
		if recheckID(other) == recheck.ID {
			recheck.After = append(recheck.After, other.ID)
		}
	}
	if err := e.create(ctx, recheck); err != nil {
		return err
	}
	if err := e.read(ctx); err != nil {
		return err
	}
	if err := e.wait(ctx, recheck.ID, correction.ID); err != nil {
		return err
	}
	return e.handOn(ctx, review.ID, recheck.ID)
}

// follow keeps what waits for a duplicate's review behind the original's fate.
// A recheck that comes later is handed on from the original's review.
func (e *editor) follow(ctx context.Context, duplicate, original flow.Item) error {
	if original.Link.Kind != flow.Finding || original.Link.Origin == duplicate.Link.Origin {
		return nil
	}
	if err := e.handOn(ctx, duplicate.Link.Origin, original.Link.Origin); err != nil {
		return err
	}
	if err := e.read(ctx); err != nil || e.get(recheckID(original)).ID == "" {
		return err
	}
	return e.handOn(ctx, duplicate.Link.Origin, recheckID(original))
}

// holdsWork reports whether a review is an epic, whose own children it looked at.
func holdsWork(g *flow.Graph, review flow.Item) bool {
	return review.Type == flow.Epic || len(g.Children(review.ID)) > len(g.Findings(review.ID))
}

// unsettled returns the findings of a review's last run, if nothing but
// settling is left to do for that review.
func unsettled(g *flow.Graph, review flow.Item) []flow.Item {
	findings := g.Findings(review.ID)
	if review.Status != flow.Blocked || slices.ContainsFunc(findings, func(f flow.Item) bool { return f.Status != flow.Closed }) {
		return nil
	}
	return slices.DeleteFunc(findings, func(f flow.Item) bool { return f.Link.Run != review.Evidence.Run })
}

// settle closes a review once its last finding is decided, or opens it again if
// it has more to look at. Of two people who decide the last two at once, at
// least one reads both as closed.
func (e *editor) settle(ctx context.Context, id string) error {
	if err := e.read(ctx); err != nil {
		return err
	}
	review := e.get(id)
	findings := unsettled(e.graph, review)
	if len(findings) == 0 {
		return nil
	}
	var decisions []string
	rechecked, decided := map[string]bool{}, true
	for _, f := range findings {
		d, _ := f.Decision()
		decisions, decided = append(decisions, fmt.Sprintf("%s %s by %s", f.ID, d.Choice, d.By)), decided && d.Choice != ""
		if d.Choice == flow.Accept {
			rechecked[f.Link.Line] = true
			if err := e.handOn(ctx, id, recheckID(f)); err != nil {
				return err
			}
		}
	}
	// A review that was cut short has not seen all of the work that gets no recheck.
	unseen := len(rechecked) == 0 || slices.ContainsFunc(e.graph.Subjects(review), func(s flow.Subject) bool { return !rechecked[s.Line] })
	if whole := review.Evidence.Verdict == flow.Findings && decided; !whole && unseen || e.waiting(review) {
		// That run no longer speaks for the review. Who saw what is kept, for a fix's recheck.
		past := review.Evidence
		past.Run, past.Verdict = "", ""
		err := e.store.Update(ctx, e.actor, review, flow.Change{Status: flow.Open, Metadata: map[string]any{flow.EvidenceKey: past}})
		if errors.Is(err, flow.ErrStale) {
			return nil
		}
		return err
	}
	// bd takes a close only in the assignee's name, and so refuses it if a run has claimed the review meanwhile.
	return e.store.CloseItem(ctx, cmp.Or(review.Assignee, e.actor), id, "Findings decided: "+strings.Join(decisions, "; "))
}

// waiting reports whether a review has an unfinished child or blocker.
func (e *editor) waiting(review flow.Item) bool {
	return slices.ContainsFunc(e.graph.Children(review.ID), func(i flow.Item) bool { return i.Status != flow.Closed }) ||
		slices.ContainsFunc(review.After, func(id string) bool { return e.get(id).Status != flow.Closed })
}
