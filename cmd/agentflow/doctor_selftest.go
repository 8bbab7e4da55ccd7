package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/doctor"
	"agentflow/internal/selftest"
	"agentflow/internal/ui"
	"agentflow/sandbox"
)

// withSelfTest adds --self-test to doctor.
func (a *app) withSelfTest(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	asked := flags.Bool("self-test", false, "try to get out of the real sandbox, on canary files, and print how each attempt ended")
	cmd.Example += "\n  agentflow doctor --self-test"
	others := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*asked {
			return others(cmd, args)
		}
		if len(args) > 0 {
			return usageError{errors.New("--self-test takes no arguments")}
		}
		chosen, _ := flags.Lookup("backend").Value.(*backend)
		info, _ := debug.ReadBuildInfo()
		report, err := doctor.SelfTest(cmd.Context(), describeBuild(release, cmp.Or(info, new(debug.BuildInfo))).Release,
			sandbox.Backend(*chosen), flags.Lookup("runtime").Value.String())
		if err != nil {
			return err
		}
		err = a.print(report, func(w io.Writer) { printSelfTest(w, report) })
		if report.Trouble != "" {
			fmt.Fprintln(a.stderr, "agentflow:", ui.Text(report.Trouble))
		}
		if err == nil && !report.OK {
			return exitStatus(exitError)
		}
		return err
	}
	return cmd
}

func printSelfTest(w io.Writer, r *selftest.Report) {
	area := ""
	for _, c := range r.Cases {
		if c.Area != area {
			area = c.Area
			fmt.Fprintln(w, area)
		}
		status, detail := c.Status, c.Confined
		switch c.Status {
		case selftest.Failed:
			status, detail = "FAILED", fmt.Sprintf("%s, and should be %s", c.Confined, strings.ReplaceAll(c.Expected, "|", " or "))
		case selftest.NotTried:
			status, detail = "not tried", c.Why
		}
		fmt.Fprintf(w, "  %-9s  %-43s  %s\n", status, c.Name, ui.Line(detail))
	}
	fmt.Fprintf(w, "\n%s: %d passed, %d failed, %d not tried\n", strings.TrimSpace(r.Machine.Backend+" "+r.Machine.Runtime), r.Passed, r.Failed, r.NotTried)
}
