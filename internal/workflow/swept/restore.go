package swept

import (
	"context"
	"fmt"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/workspace/inplace"
	"agentflow/launcher"
)

// Restore undoes what a run in place changed. It refuses a live run, and first recovers
// the files of a dead one.
func (o Opener) Restore(ctx context.Context, stateDir, id string) (inplace.RestoreReport, error) {
	if err := o.settle(ctx, stateDir, id); err != nil {
		return inplace.RestoreReport{}, err
	}
	return inplace.Restore(ctx, stateDir, run.Dir(stateDir, id), o.sayWaiting)
}

// settle recovers the run if its launcher died. It fails if the run is live.
func (o Opener) settle(ctx context.Context, stateDir, id string) error {
	if live, err := run.Live(stateDir, id); err != nil {
		return err
	} else if live {
		return finding.Finding{
			Code: finding.RestoreUnavailable, Problem: "run " + id + " is still at work",
			Next: "wait for it to end, or run: agentflow runs stop " + id,
		}
	}
	recovered, err := launcher.Recover(ctx, launcher.RecoverOptions{StateDir: stateDir, Runs: []string{id}, Progress: o.Progress})
	for _, r := range recovered {
		o.Found(r.Findings)
		if !r.Complete {
			o.Progress(r.Summary() + "; next: " + r.Next)
		}
	}
	return err
}

func (o Opener) sayWaiting(ahead inplace.LockRequest, path string) {
	o.Progress(fmt.Sprintf("waiting for %s, which also writes %s", ahead.Who, ui.Word(path)))
}
