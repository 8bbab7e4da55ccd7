package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/run/contract"
	"agentflow/internal/workflow/status"
	"agentflow/launcher"
)

func waitCommand(a *app) *cobra.Command {
	var options launcher.WaitOptions
	cmd := &cobra.Command{
		Use:   "wait [flags] [-- COMMAND...]",
		Short: "Wait for a command or a condition, and end for a stated reason",
		Long: "Wait for a command or a condition, and end for a stated reason.\n" +
			"The command is not confined; for that, give launch the same flags.\n\nA predicate is one of:\n  " + contract.Spellings,
		Example: `  agentflow wait --silence 2m --failure output:FATAL -- make   a build that must not hang
  agentflow wait --success tcp:5432 --deadline 1m              a server that something else starts
  agentflow wait --progress changed:dump.sql -- ./backup.sh    a quiet command that writes a file`,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Command = args
			switch {
			case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
				return usageError{errors.New("put the command after --")}
			case len(args) == 0 && cmd.ArgsLenAtDash() == 0:
				return usageError{errors.New("no command follows --")}
			case len(args) == 0 && len(options.Terms.Success) == 0:
				return usageError{errors.New("there is nothing to wait for: give --success, or a command after --")}
			}
			options.Stdin, options.Stdout, options.Stderr = a.stdin, a.stdout, a.stderr
			if a.json {
				options.Stdout = a.stderr
			}
			return printWait(a, launcher.Wait(cmd.Context(), options))
		},
	}
	contractFlags(cmd, &options.Terms, "", "30m")
	return cmd
}

// printWait prints how a wait ended. Without --json it prints on stderr, so that stdout holds only
// the command's output.
func printWait(a *app, r launcher.WaitResult) error {
	if a.json {
		if err := a.printJSON(r); err != nil {
			return err
		}
		return exitStatus(r.ExitStatus)
	}
	printFindings(a.stderr, r.Findings)
	if r.State == launcher.Refused {
		fmt.Fprintln(a.stderr, "agentflow: refused; nothing was started")
		return exitStatus(r.ExitStatus)
	}
	fmt.Fprintf(a.stderr, "%s: %s\n", r.State, ui.Line(r.Reason))
	printField(a.stderr, "last seen", status.LastSeen(r.Wait))
	printField(a.stderr, "next", r.Next)
	return exitStatus(r.ExitStatus)
}
