package main

import (
	"errors"
	"syscall"

	"github.com/spf13/cobra"

	"agentflow/internal/base/pager"
	"agentflow/internal/workflow/status/change"
	"agentflow/preflight"
)

func diffCommand(a *app) *cobra.Command {
	var request preflight.Request
	cmd := &cobra.Command{
		Use: "diff TASK", Short: "Show what a task changed, or each finished task of an epic", Args: cobra.ExactArgs(1),
		Example: `  agentflow diff app-2          the task's change, through $PAGER
  PAGER= agentflow diff app-1   an epic's changes, with no pager`,
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.opener().Project(cmd.Context(), request)
			if err != nil {
				return err
			}
			report, err := change.Read(cmd.Context(), project, args[0])
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(report)
			}
			err = pager.Show(a.stdout, a.stderr, project.Workspace(), report.Text)
			if errors.Is(err, syscall.EPIPE) {
				return nil // The reader has seen enough, as head has.
			}
			return err
		},
	}
	manifestFlag(cmd, &request)
	return cmd
}
