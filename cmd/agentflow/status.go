package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/status"
	"agentflow/internal/ui"
	"agentflow/internal/wait"
	"agentflow/preflight"
)

func (a *app) statusCommand() *cobra.Command {
	var cleared []string
	cmd := &cobra.Command{
		Use: "status", Short: "Show what is running, and what is left for someone to clean up", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			stateDir, err := preflight.StateDir()
			if err != nil {
				return err
			}
			for _, run := range cleared {
				if err := status.Clear(stateDir, run); err != nil {
					return err
				}
			}
			s, err := status.Read(stateDir)
			if err != nil {
				return err
			}
			return a.print(s, func(w io.Writer) { printStatus(w, s) })
		},
	}
	cmd.Flags().StringArrayVar(&cleared, "clear", nil, "remove the entry of this `run`, once its owner has cleaned up")
	return cmd
}

func printStatus(w io.Writer, s status.Status) {
	if len(s.Runs)+len(s.Inherited) == 0 {
		fmt.Fprintln(w, "Nothing is running, and nothing is left to clean up.")
	}
	for _, r := range s.Runs {
		if printStatusOf(w, r, r.State); r.State != status.Running {
			printField(w, "next", "agentflow runs recover "+r.Run)
		}
	}
	for _, r := range s.Inherited {
		printStatusOf(w, r, r.State+", left to "+cmp.Or(r.Wait.Cleanup, "an unknown owner"))
		printField(w, "changed", ui.Some(r.Changed, 10))
		printField(w, "worktree", r.Worktree)
		printField(w, "record", r.Record)
		printField(w, "next", "clean up, and run: agentflow status --clear "+r.Run)
	}
}

func printStatusOf(w io.Writer, r status.Run, state string) {
	fmt.Fprintf(w, "%s %s\n", r.Run, ui.Line(state))
	printField(w, "task", r.Task)
	printField(w, "command", strings.Join(r.Command, " "))
	printField(w, "workspace", r.Workspace)
	printField(w, "last seen", lastSeen(&r.Wait))
}

func lastSeen(r *wait.Record) string {
	if r == nil || r.Last == nil {
		return ""
	}
	return fmt.Sprintf("%s `%s` at %s", r.Last.Role, r.Last.Predicate, r.Last.At.Local().Format(time.DateTime))
}
