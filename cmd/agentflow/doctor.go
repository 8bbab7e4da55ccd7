package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/setup/doctor"
	"agentflow/preflight"
)

func doctorCommand(a *app) *cobra.Command {
	var request preflight.Request
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the sandbox, git, bd and the agents on this machine",
		Example: "  agentflow doctor\n  agentflow doctor --json\n  agentflow doctor --backend oci",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := doctor.Run(cmd.Context(), request.Backend, request.Runtime)
			if err != nil {
				return err
			}
			if err = a.print(report, func(w io.Writer) { printDoctor(w, report) }); err == nil && !report.OK {
				return exitStatus(exitError)
			}
			return err
		},
	}
	backendFlags(cmd, &request)
	addSelfTest(a, cmd, &request)
	addCan(a, cmd, &request)
	return cmd
}

func printDoctor(w io.Writer, report *doctor.Report) {
	for _, c := range report.Checks {
		var lines []string
		if c.Detail != "" {
			lines = append(lines, c.Detail)
		}
		for _, f := range c.Findings {
			lines = append(lines, fmt.Sprintf("%s [%s]", f.Error(), f.Code), "next: "+f.Next)
		}
		name, status := c.Name, c.Status
		for _, line := range lines {
			fmt.Fprintf(w, "%-8s %-8s %s\n", name, status, ui.Line(line))
			name, status = "", ""
		}
	}
}
