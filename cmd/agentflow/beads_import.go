package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"agentflow/internal/beads"
	"agentflow/internal/beans"
	"agentflow/internal/ui"
	"agentflow/preflight"
)

func (a *app) importBeansCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: "import-beans DIR", Short: "Bring a beans folder into this project's Beads store", Args: cobra.ExactArgs(1),
		Example: `  agentflow beads import-beans .beans --dry-run   see what it would create
  agentflow beads import-beans .beans             safe to repeat`,
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.openSwept(cmd.Context(), preflight.Request{})
			if err != nil {
				return err
			}
			folder, err := beans.Read(args[0])
			if err != nil {
				return err
			}
			r, err := folder.Import(cmd.Context(), beads.Open(project.Workspace()), cmp.Or(os.Getenv("BEADS_ACTOR"), os.Getenv("USER"), "agentflow"), dryRun)
			if err != nil {
				return err
			}
			if err := a.print(r, func(w io.Writer) { a.printImport(w, r) }); err != nil || r.OK {
				return err
			}
			return exitStatus(exitError)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be imported, and write nothing")
	return cmd
}

func (a *app) printImport(w io.Writer, r beans.Report) {
	count := map[string]int{}
	for _, e := range r.Beans {
		if count[e.Action]++; e.Action != "kept" {
			fmt.Fprintf(w, "%-8s %-9s %s  %s\n", e.Action, ui.Line(e.Status), e.Task, ui.Line(e.Title))
		}
	}
	printFindings(a.stderr, r.Findings)
	fmt.Fprintf(w, "%d created, %d linked, %d already there\n", count["created"], count["linked"], count["kept"])
	if r.DryRun {
		fmt.Fprintln(w, "This was a dry run: nothing was written.")
	}
}
