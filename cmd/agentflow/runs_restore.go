package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/workspace/inplace"
	"agentflow/launcher"
)

func (a *app) runsRestoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore [RUN]", Short: "Undo what a failed run changed in place", Args: cobra.MaximumNArgs(1),
		Example: `  agentflow runs restore
  agentflow runs restore 20260301t091500kq3vx7ab`,
		RunE: func(cmd *cobra.Command, args []string) error {
			stateDir, run, err := findRun(args, (*run.Record).CouldWrite)
			if err == nil {
				err = a.settleFiles(cmd.Context(), stateDir, run.ID)
			}
			if err != nil {
				return err
			}
			report, err := inplace.Restore(cmd.Context(), stateDir, run.Dir, func(ahead inplace.LockRequest, path string) {
				a.progress(fmt.Sprintf("waiting for %s, which also writes %s", ahead.Who, ui.Word(path)))
			})
			if err != nil {
				return err
			}
			return a.printRestored(run.ID, report)
		},
	}
}

// settleFiles refuses a live run, and recovers the files of a dead one.
func (a *app) settleFiles(ctx context.Context, stateDir, id string) error {
	if live, err := run.Live(stateDir, id); err != nil {
		return err
	} else if live {
		return finding.Finding{Code: finding.RestoreUnavailable, Problem: "run " + id + " is still at work", Next: "wait for it to end, or run: agentflow runs stop " + id}
	}
	recovered, err := launcher.Recover(ctx, launcher.RecoverOptions{StateDir: stateDir, Runs: []string{id}, Progress: a.progress})
	for _, r := range recovered {
		printFindings(a.stderr, r.Findings)
		if !r.Complete {
			a.progress(r.Summary() + "; next: " + r.Next)
		}
	}
	return err
}

func (a *app) printRestored(id string, r inplace.RestoreReport) error {
	err := a.print(struct {
		Version int    `json:"version"`
		OK      bool   `json:"ok"`
		Run     string `json:"run"`
		inplace.RestoreReport
	}{1, len(r.Findings) == 0, id, r}, func(w io.Writer) {
		printFindings(a.stderr, r.Findings)
		fmt.Fprintf(w, "run %s: %d restored, %d removed, %d left\n", id, len(r.Restored), len(r.Removed), len(r.Findings))
		printField(w, "restored", ui.Some(r.Restored, 20))
		printField(w, "removed", ui.Some(r.Removed, 20))
		if r.Replaced != "" {
			printField(w, "kept", "the run's own versions are in "+r.Replaced)
		}
	})
	if err == nil && len(r.Findings) > 0 {
		return exitStatus(exitError)
	}
	return err
}
