package workdir

import (
	"context"
	"fmt"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/receipt"
	"agentflow/internal/run"
	"agentflow/internal/workspace/worktree"
)

// A Committed workspace holds work that is in commits, and so can have receipts.
type Committed interface {
	// AttachReceipts signs a receipt with this verdict for each commit that the run has judged, and
	// stores it in Git. After an error it returns those that were stored.
	AttachReceipts(ctx context.Context, a worktree.Attester, verdict receipt.Verdict) ([]run.Receipt, error)
}

func (w *onBranch) AttachReceipts(ctx context.Context, a worktree.Attester, _ receipt.Verdict) ([]run.Receipt, error) {
	subject := w.s.Secrets.Known.Redact(w.request.Task.ID + ": receipt for the work so far")
	placed, err := w.branch.AttachReceipt(ctx, a, subject+"\n\n"+worktree.RunTrailer+w.s.Journal.ID+"\n")
	if err != nil {
		return nil, err
	}
	return []run.Receipt{placed}, nil
}

func (w *inView) AttachReceipts(ctx context.Context, a worktree.Attester, verdict receipt.Verdict) (all []run.Receipt, err error) {
	for _, seen := range w.layout.Review.Works() {
		subject := ui.Line(fmt.Sprintf("%s: review of %s, %s", w.request.Task.ID, seen.Series, verdict))
		placed, err := w.request.worktrees().AttachReview(ctx, a, seen, w.s.Secrets.Known.Redact(subject))
		if err != nil {
			return all, err
		}
		all = append(all, placed.Receipt)
		if placed.NewBranch {
			w.s.Say("the review's receipt is on the new local branch " + placed.Branch + "; to share it, run: git push REMOTE " + ui.Word(placed.Branch))
		}
		if placed.WhyLocal != "" {
			w.s.Report(finding.Finding{
				Code: finding.ReceiptLocal, Problem: "the review's receipt is not on the branch " + seen.Branch + ", since " + placed.WhyLocal,
				Next: "this clone keeps it; to share it, run: git push REMOTE " + placed.Ref,
			})
		}
	}
	return all, nil
}

// FinishMove completes the move of a branch that the dead launcher had announced. Call it before Collect.
func (a *Abandoned) FinishMove(ctx context.Context) error {
	state := &a.State
	if state.Move == nil {
		return nil
	}
	store, err := a.worktrees()
	if err != nil {
		return err
	}
	moved, err := store.FinishMove(ctx, *state.Move)
	if moved {
		a.Session.Note(run.Moved)
		state.CompleteMove()
	} else if err == nil {
		a.Session.Note(run.Unmoved)
	}
	return err
}
