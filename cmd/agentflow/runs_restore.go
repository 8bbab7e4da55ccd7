package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/workspace/inplace"
)

func runsRestoreCommand(a *app) *cobra.Command {
	var putBack []string
	cmd := &cobra.Command{
		Use: "restore [RUN]", Short: "Undo what a run changed in your folder", Args: cobra.MaximumNArgs(1),
		Example: `  agentflow runs restore
  agentflow runs restore 20260301t091500kq3vx7ab
  agentflow runs restore 20260301t091500kq3vx7ab --put-back CLAUDE.md`,
		RunE: func(cmd *cobra.Command, args []string) error {
			stateDir, record, err := findRun(args, (*run.Record).CouldWrite)
			if err != nil {
				return err
			}
			var report inplace.RestoreReport
			if cmd.Flags().Changed("put-back") {
				report, err = a.opener().PutBack(cmd.Context(), stateDir, record, putBack)
			} else {
				report, err = a.opener().Restore(cmd.Context(), stateDir, record.ID)
			}
			if err != nil {
				return err
			}
			return printRestored(a, record.ID, report)
		},
	}
	cmd.Flags().StringArrayVar(&putBack, "put-back", nil, "undo nothing, but put back the control file at this `path` in the workspace, which the run moved aside; may be repeated")
	return cmd
}

func printRestored(a *app, id string, r inplace.RestoreReport) error {
	err := a.print(struct {
		Version int    `json:"version"`
		OK      bool   `json:"ok"`
		Run     string `json:"run"`
		inplace.RestoreReport
	}{1, len(r.Findings) == 0, id, r}, func(w io.Writer) {
		printFindings(a.stderr, r.Findings)
		fmt.Fprintf(w, "run %s: %d restored, %d removed, %d left\n", id, len(r.Restored), len(r.Removed), len(r.Findings))
		printField(w, "restored", ui.Summarize(r.Restored))
		printField(w, "removed", ui.Summarize(r.Removed))
		if r.Replaced != "" {
			printField(w, "kept", "the run's own versions are in "+r.Replaced)
		}
	})
	if err == nil && len(r.Findings) > 0 {
		return exitStatus(exitError)
	}
	return err
}
