package workdir

import (
	"context"
	"fmt"

	"agentflow/internal/base/commitmsg"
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
	message := runMessage(w.s, w.branch.Template(), commitmsg.Fields{Task: w.request.Task.ID, Title: "receipt for the work so far"})
	placed, err := w.branch.AttachReceipt(ctx, a, w.s.Secrets.Known.Redact(message))
	if err != nil {
		return nil, err
	}
	reportUnsigned(w.s, w.branch.Unsigned())
	return []run.Receipt{placed}, nil
}

func (w *inView) AttachReceipts(ctx context.Context, a worktree.Attester, verdict receipt.Verdict) (all []run.Receipt, err error) {
	for _, seen := range w.layout.Review.Works() {
		fields := commitmsg.Fields{Task: w.request.Task.ID, Title: fmt.Sprintf("review of %s, %s", seen.Series, verdict)}
		placed, err := w.request.worktrees().AttachReview(ctx, a, seen, func(trailer string) string {
			return w.s.Secrets.Known.Redact(commitmsg.Render(w.request.Job.CommitMessage, fields, trailer))
		})
		if err != nil {
			return all, err
		}
		all = append(all, placed.Receipt)
		reportUnsigned(w.s, placed.Unsigned)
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
