package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/run/report"
	"agentflow/internal/task/triage"
	"agentflow/internal/workflow/beads"
	"agentflow/internal/workflow/status/explain"
	"agentflow/launcher"
	"agentflow/preflight"
)

func (a *app) beadsCommand() *cobra.Command {
	return group("beads", "Say why a task waits, close it by exception, or import beans", a.explainCommand(), a.exceptCommand(), a.importBeansCommand())
}

// sweepNear recovers the files of dead runs before a host tool meets them, since
// a worker may have left a store, a repository or a manifest of its own. It
// leaves their tasks as they are.
func (a *app) sweepNear(ctx context.Context, stateDir, dir string) (swept bool, err error) {
	recovered, err := launcher.Recover(ctx, launcher.RecoverOptions{StateDir: stateDir, Near: dir, Progress: a.progress})
	for _, r := range recovered {
		printFindings(a.stderr, r.Findings)
		err = errors.Join(err, r.Unswept())
	}
	return len(recovered) > 0, err
}

func (a *app) openSwept(ctx context.Context, request preflight.Request) (*preflight.Project, error) {
	project, err := preflight.Open(request)
	if err != nil {
		return nil, err
	}
	if swept, err := a.sweepNear(ctx, project.StateDir(), project.Workspace()); err != nil || !swept {
		return project, err
	}
	return preflight.Open(request)
}

func (a *app) explainCommand() *cobra.Command {
	var request preflight.Request
	cmd := &cobra.Command{
		Use: "explain ID", Short: "Say why a task stands where it does, and what to do next", Args: cobra.ExactArgs(1),
		Example: `  agentflow beads explain app-12`,
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.openSwept(cmd.Context(), request)
			if err != nil {
				return err
			}
			e, err := explain.Task(cmd.Context(), beads.Open(project.Workspace()), project.StateDir(), args[0])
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

func (a *app) exceptCommand() *cobra.Command {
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
			project, err := a.openSwept(cmd.Context(), request)
			if err != nil {
				return err
			}
			e, err := beads.Open(project.Workspace()).Except(cmd.Context(), project.StateDir(), args[0], actor, reason)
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
