package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/run/report"
	"agentflow/internal/task/triage"
	"agentflow/internal/workflow/status"
	"agentflow/preflight"
)

func beadsCommand(a *app) *cobra.Command {
	return group("beads", "Say why a task waits, close it by exception, or import beans", explainCommand(a), exceptCommand(a), importBeansCommand(a))
}

func explainCommand(a *app) *cobra.Command {
	var request preflight.Request
	cmd := &cobra.Command{
		Use: "explain ID", Short: "Say why a task stands where it does, and what to do next", Args: cobra.ExactArgs(1),
		Example: `  agentflow beads explain app-12`,
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.opener().Project(cmd.Context(), request)
			if err != nil {
				return err
			}
			e, err := status.Explain(cmd.Context(), project, args[0])
			if err != nil {
				return err
			}
			assignee := cmp.Or(e.Assignee, "nobody")
			if e.Session != "" {
				assignee += " (" + e.Session + ")"
			}
			return a.print(e, func(w io.Writer) {
				for _, row := range [][2]string{
					{"Title", e.Title}, {"Stage", e.Stage}, {"State", string(e.State)}, {"Reason", e.Reason}, {"Assignee", assignee}, {"Next request", e.Next},
				} {
					fmt.Fprintf(w, "%-13s %s\n", row[0]+":", ui.Line(row[1]))
				}
			})
		},
	}
	manifestFlag(cmd, &request)
	return cmd
}

func exceptCommand(a *app) *cobra.Command {
	var request preflight.Request
	var reason, actor string
	cmd := &cobra.Command{
		Use: "except ID --reason TEXT", Short: "Close a task without its evidence, and record who said so and why", Args: cobra.ExactArgs(1),
		Example: `  agentflow beads except app-12 --reason "the check needs a printer; tried by hand"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			reason = strings.TrimSpace(reason)
			if reason == "" || len(reason) > report.MaxText {
				return usageError{fmt.Errorf("say why with --reason, in at most %d bytes", report.MaxText)}
			}
			actor = strings.TrimSpace(cmp.Or(actor, os.Getenv("BEADS_ACTOR"), os.Getenv("USER")))
			if actor == "" || actor != ui.Line(actor) {
				return usageError{errors.New("say who makes the exception with --actor, as a plain name")}
			}
			if err := triage.CheckReason(reason, os.Environ()); err != nil {
				return err
			}
			project, err := a.opener().Project(cmd.Context(), request)
			if err != nil {
				return err
			}
			e, err := project.Tracker().Except(cmd.Context(), project.StateDir(), args[0], actor, reason)
			if err != nil {
				return err
			}
			return a.print(e, func(w io.Writer) {
				state := e.State
				if e.Repeated {
					state = "was closed already"
				}
				fmt.Fprintln(w, ui.Line(fmt.Sprintf("%s %s: %s", e.ID, state, e.Exception)))
			})
		},
	}
	manifestFlag(cmd, &request)
	cmd.Flags().StringVar(&reason, "reason", "", "why the evidence is waived")
	cmd.Flags().StringVar(&actor, "actor", "", "the `name` of who waives it (default: $BEADS_ACTOR, or $USER)")
	return cmd
}
