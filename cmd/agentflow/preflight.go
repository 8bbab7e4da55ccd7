package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"agentflow/internal/finding"
	"agentflow/preflight"
)

func (a *app) preflightCommand() *cobra.Command {
	var request preflight.Request
	cmd := &cobra.Command{
		Use:     "preflight [-- COMMAND...]",
		Short:   "Report everything that would refuse a launch, and change nothing",
		Example: "  agentflow preflight\n  agentflow preflight --json -f review.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if args, err := splitCommand(cmd, args, &request); err != nil || len(args) > 0 {
				return cmp.Or[error](err, usageError{errors.New("preflight takes no task; put a command after --")})
			}
			findings := append(finding.List{}, preflight.Check(cmd.Context(), request)...)
			err := a.print(findingsReport{Version: 1, OK: len(findings) == 0, Findings: findings}, func(w io.Writer) {
				if printFindings(w, findings); len(findings) == 0 {
					fmt.Fprintln(w, "preflight found nothing")
				}
			})
			if err == nil && len(findings) > 0 {
				return exitStatus(exitError)
			}
			return err
		},
	}
	requestFlags(cmd, &request)
	return cmd
}
