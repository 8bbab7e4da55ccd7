package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/workflow/beans"
	"agentflow/preflight"
)

func importBeansCommand(a *app) *cobra.Command {
	var o beans.Options
	cmd := &cobra.Command{
		Use: "import-beans DIR", Short: "Bring a beans folder into this project's Beads store", Args: cobra.ExactArgs(1),
		Example: `  agentflow beads import-beans .beans --dry-run        see what it would create
  agentflow beads import-beans .beans --parent app-1   all under one root, for worker pull`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.Parent == "" && cmd.Flags().Changed("parent") {
				return usageError{errors.New("--parent is empty")}
			}
			project, err := a.opener().Project(cmd.Context(), preflight.Request{})
			if err != nil {
				return err
			}
			folder, err := beans.Read(args[0])
			if err != nil {
				return err
			}
			o.Actor = defaultActor()
			r, err := folder.Import(cmd.Context(), project.Tracker(), o)
			if err != nil {
				return err
			}
			if err := a.print(r, func(w io.Writer) { printImport(a, w, r) }); err != nil || r.OK {
				return err
			}
			return exitStatus(exitError)
		},
	}
	cmd.Flags().StringVar(&o.Parent, "parent", "", "put unfinished beans that have no parent under the task with this `id`")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "say what would be imported, and write nothing")
	return cmd
}

func printImport(a *app, w io.Writer, r beans.Report) {
	count := map[string]int{}
	for _, e := range r.Beans {
		count[e.Action]++
		if e.Action != "kept" {
			fmt.Fprintf(w, "%-8s %-9s %s  %s\n", e.Action, ui.Line(e.Status), e.Task, ui.Line(e.Title))
		}
	}
	printFindings(a.stderr, r.Findings)
	if r.Loose > 0 {
		fmt.Fprintf(a.stderr, "agentflow: open tasks with no parent, which no pull can reach: %d; to put them under an epic, import again with --parent ID\n", r.Loose)
	}
	fmt.Fprintf(w, "%d created, %d linked, %d already there\n", count["created"], count["linked"], count["kept"])
	if r.DryRun {
		fmt.Fprintln(w, "This was a dry run: nothing was written.")
	}
}
