package launcher

import (
	"context"

	"agentflow/internal/base/finding"
)

// checkedOutcome is chooseOutcome, except that it blocks a task that was to be closed on a commit
// which cannot be read, as after a power cut or a fault of the disk.
func (r *recovery) checkedOutcome(ctx context.Context, held *heldTask) (Outcome, recoveryStatus, error) {
	o, status, err := r.chooseOutcome(held)
	commit := r.s.Result.Commit
	if err != nil || o.Status != StatusClosed || commit == nil {
		return o, status, err
	}
	damage := r.workspace().CheckCommit(ctx, *commit)
	if damage == nil || ctx.Err() != nil {
		return o, status, ctx.Err()
	}
	r.s.Warn(finding.GitFailed, damage)
	return r.block(held, "the work was done, but its commit is lost or damaged", finding.From(damage)[0].Problem)
}
