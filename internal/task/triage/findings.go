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

// recheckID returns the id of the recheck for finding f. The findings of one run about one series
// share a recheck.
func recheckID(g *task.Graph, f task.Task) string {
	return g.DerivedID(f.Link.Origin, task.Recheck, f.Link.Run, f.Link.Series)
}

// correct creates the correction for an accepted finding, and makes the recheck wait for it.
//
// The recheck also waits for every finding that could share it. An accepted finding closes only after
// correct returns, so no correction can be added to a recheck that has started.
func (e *editor) correct(ctx context.Context, f task.Task, d task.Decision) error {
	review := e.get(f.Link.Origin)
	parent := e.graph.ParentOf(review.ID, f.Link.Series)
	if holdsWork(e.graph, review) {
		parent = review.ID
	}
	correction := task.Draft{
		ID: e.graph.DerivedID(f.ID, task.Correction), Title: "Correct: " + f.Title, Priority: f.Priority, Parent: parent,
		Description: fmt.Sprintf("A reviewer reported this, and a person accepted it.\n\n%s\n\nDecision: %s", f.Description, Describe(d)),
		Acceptance:  "The steps no longer show the defect.",
		Link:        task.Link{Kind: task.Correction, Origin: f.ID, By: d.By, Series: f.Link.Series, Commit: f.Link.Commit},
	}
	if err := e.createRepair(ctx, correction); err != nil {
		return err
	}
	recheck := e.recheckDraft(review, f.Link.Series, d.FirstCallUntil)
	recheck.ID, recheck.Parent, recheck.After = recheckID(e.graph, f), parent, []string{correction.ID}
	recheck.Description = "Review the work again, now that the accepted findings of " + review.ID + " have been corrected."
	for _, other := range e.graph.Findings(review.ID) {
		if recheckID(e.graph, other) == recheck.ID {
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
	return e.copyDependents(ctx, review.ID, recheck.ID)
}

// waitForOriginal makes the dependents of a duplicate's review also wait for the original's review,
// and for the original's recheck if that exists. A recheck that is created later takes over the
// dependents of the original's review.
func (e *editor) waitForOriginal(ctx context.Context, duplicate, original task.Task) error {
	if original.Link.Kind != task.Finding || original.Link.Origin == duplicate.Link.Origin {
		return nil
	}
	if err := e.copyDependents(ctx, duplicate.Link.Origin, original.Link.Origin); err != nil {
		return err
	}
	if err := e.read(ctx); err != nil || e.get(recheckID(e.graph, original)).ID == "" {
		return err
	}
	return e.copyDependents(ctx, duplicate.Link.Origin, recheckID(e.graph, original))
}

// holdsWork reports whether a review is an epic, or has children other than findings. Corrections are
// then filed below the review itself.
func holdsWork(g *task.Graph, review task.Task) bool {
	return review.Type == task.Epic || len(g.Children(review.ID)) > len(g.Findings(review.ID))
}

// decidedFindings returns the findings of a review's last run, if the review is still blocked although
// all of its findings are closed. Otherwise it returns nil.
func decidedFindings(g *task.Graph, review task.Task) []task.Task {
	findings := g.Findings(review.ID)
	if review.Status != task.Blocked || slices.ContainsFunc(findings, func(f task.Task) bool { return f.Status != task.Closed }) {
		return nil
	}
	return slices.DeleteFunc(findings, func(f task.Task) bool { return f.Link.Run != review.Evidence.Run })
}

// concludeReview closes a review once its last finding is decided, or reopens it if it has more work
// to examine. If two people decide the last two findings at once, at least one of them reads both as
// closed, and concludes the review.
func (e *editor) concludeReview(ctx context.Context, id string) error {
	if err := e.read(ctx); err != nil {
		return err
	}
	review := e.get(id)
	findings := decidedFindings(e.graph, review)
	if len(findings) == 0 {
		return nil
	}
	var decisions []string
	rechecked, decided := map[string]bool{}, true
	for _, f := range findings {
		d, _ := f.Decision()
		decisions = append(decisions, fmt.Sprintf("%s %s by %s", f.ID, d.Choice, d.By))
		decided = decided && d.Choice != ""
		if d.Choice == task.Accept {
			rechecked[f.Link.Series] = true
			if err := e.copyDependents(ctx, id, recheckID(e.graph, f)); err != nil {
				return err
			}
		}
	}
	// An interrupted review must run again, unless rechecks cover all of its series.
	unseen := len(rechecked) == 0 || slices.ContainsFunc(e.graph.Subjects(review), func(s task.Series) bool { return !rechecked[s.ID] })
	if whole := review.Evidence.Verdict == task.Findings && decided; !whole && unseen || e.waiting(review) {
		// Clear the run and the verdict, which no longer count. Keep the actor and the work that was
		// seen, which the recheck of a fix needs.
		past := review.Evidence
		past.Run, past.Verdict = "", ""
		err := e.store.Update(ctx, e.actor, review, task.Change{Status: task.Open, Metadata: map[string]any{task.EvidenceKey: past}})
		if errors.Is(err, task.ErrStale) {
			return nil
		}
		return err
	}
	// bd closes a task only in its assignee's name, so this fails if a run has claimed the review
	// meanwhile.
	return e.store.CloseTask(ctx, cmp.Or(review.Assignee, e.actor), id, "Findings decided: "+strings.Join(decisions, "; "))
}

// waiting reports whether a child or one of the review's own edges keeps it from closing.
func (e *editor) waiting(review task.Task) bool {
	blockers := e.graph.Blockers(review.ID, time.Now()).Without(task.DeferredParent, task.OwnDeferral, task.NeverWork)
	return slices.ContainsFunc(blockers, func(b task.Blocker) bool { return len(b.Through) == 0 })
}
