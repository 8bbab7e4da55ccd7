package preflight

import (
	"context"
	"iter"

	"agentflow/preflight/internal/access"
	"agentflow/preflight/internal/facts"
)

// A Tried is something that a run was denied. It serves the launcher, and may change.
type Tried = access.Tried

// Remedies is [Project.Can] for what a run of task was denied. task is nil for a launch without one. It
// yields an answer or an error for each of tried, in order. It serves the launcher, and may change.
func (p *Project) Remedies(ctx context.Context, task *Task, tried []Tried) iter.Seq2[*Answer, error] {
	return func(yield func(*Answer, error) bool) {
		var f *facts.Facts
		for _, t := range tried {
			if f == nil {
				f = p.gather(ctx, task)
			}
			if !yield(access.Remedy(ctx, f, t)) {
				return
			}
		}
	}
}
