package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/task"
)

// recheckID is shared by the findings of one run about one line.
func recheckID(f task.Task) string {
	return task.DerivedID(f.Link.Origin, task.Recheck, f.Link.Run, f.Link.Series)
}

// correct creates an accepted finding's correction, and puts it before the
// recheck. The recheck waits for all the findings that could share it, and each
// of those closes only after this, so none can join a recheck that has begun.
func (e *editor) correct(ctx context.Context, f task.Task, d task.Decision) error {
	review := e.get(f.Link.Origin)
	parent := e.graph.ParentOf(review.ID, f.Link.Series)
	if holdsWork(e.graph, review) {
		parent = review.ID
	}
	correction := task.Draft{
		ID: task.DerivedID(f.ID, task.Correction), Title: "Correct: " + f.Title, Priority: f.Priority, Parent: parent,
		Description: fmt.Sprintf("A reviewer reported this, and a person accepted it.\n\n%s\n\nDecision: %s", f.Description, Describe(d)),
		Acceptance:  "The steps no longer show the defect.",
		Link:        task.Link{Kind: task.Correction, Origin: f.ID, By: d.By, Series: f.Link.Series, Commit: f.Link.Commit},
	}
	if err := e.createRepair(ctx, correction); err != nil {
		return err
	}
	recheck := e.recheckDraft(review, f.Link.Series, d.FirstCallUntil)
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
func (e *editor) follow(ctx context.Context, duplicate, original task.Task) error {
	if original.Link.Kind != task.Finding || original.Link.Origin == duplicate.Link.Origin {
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
func holdsWork(g *task.Graph, review task.Task) bool {
	return review.Type == task.Epic || len(g.Children(review.ID)) > len(g.Findings(review.ID))
}

// unsettled returns the findings of a review's last run, if nothing but
// settling is left to do for that review.
func unsettled(g *task.Graph, review task.Task) []task.Task {
	findings := g.Findings(review.ID)
	if review.Status != task.Blocked || slices.ContainsFunc(findings, func(f task.Task) bool { return f.Status != task.Closed }) {
		return nil
	}
	return slices.DeleteFunc(findings, func(f task.Task) bool { return f.Link.Run != review.Evidence.Run })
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
		if d.Choice == task.Accept {
			rechecked[f.Link.Series] = true
			if err := e.handOn(ctx, id, recheckID(f)); err != nil {
				return err
			}
		}
	}
	// A review that was cut short has not seen all of the work that gets no recheck.
	unseen := len(rechecked) == 0 || slices.ContainsFunc(e.graph.Subjects(review), func(s task.Series) bool { return !rechecked[s.ID] })
	if whole := review.Evidence.Verdict == task.Findings && decided; !whole && unseen || e.waiting(review) {
		// That run no longer speaks for the review. Who saw what is kept, for a fix's recheck.
		past := review.Evidence
		past.Run, past.Verdict = "", ""
		err := e.store.Update(ctx, e.actor, review, task.Change{Status: task.Open, Metadata: map[string]any{task.EvidenceKey: past}})
		if errors.Is(err, task.ErrStale) {
			return nil
		}
		return err
	}
	// bd takes a close only in the assignee's name, and so refuses it if a run has claimed the review meanwhile.
	return e.store.CloseItem(ctx, cmp.Or(review.Assignee, e.actor), id, "Findings decided: "+strings.Join(decisions, "; "))
}

// waiting reports whether a child or one of the review's own edges keeps it from closing.
func (e *editor) waiting(review task.Task) bool {
	blockers := e.graph.Blockers(review.ID, time.Now()).Without(task.DeferredParent, task.OwnDeferral, task.NeverWork)
	return slices.ContainsFunc(blockers, func(b task.Blocker) bool { return len(b.Through) == 0 })
}
