package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/setup/doctor"
	"agentflow/internal/setup/selftest"
	"agentflow/preflight"
)

// addSelfTest adds --self-test to doctor.
func addSelfTest(a *app, cmd *cobra.Command, request *preflight.Request) {
	asked := cmd.Flags().Bool("self-test", false, "try to get out of the real sandbox, on canary files, and print how each attempt ended")
	cmd.Example += "\n  agentflow doctor --self-test"
	runWithoutFlag := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*asked {
			return runWithoutFlag(cmd, args)
		}
		if len(args) > 0 {
			return usageError{errors.New("--self-test takes no arguments")}
		}
		report, err := doctor.SelfTest(cmd.Context(), thisBuild().Release, request.Backend, request.Runtime)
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
}

func printSelfTest(w io.Writer, r *selftest.Report) {
	area := ""
	for _, c := range r.Cases {
		if c.Area != area {
			area = c.Area
			fmt.Fprintln(w, area)
		}
		detail := c.Confined
		switch c.Status {
		case selftest.Failed:
			detail = fmt.Sprintf("%s, and should be %s", c.Confined, strings.ReplaceAll(c.Expected, "|", " or "))
		case selftest.NotTried:
			detail = c.Why
		}
		printSelfTestRow(w, c.Status, c.Name, detail)
	}
	fmt.Fprintf(w, "\n%s: %d passed, %d failed, %d not tried\n", strings.TrimSpace(r.Machine.Backend+" "+r.Machine.Runtime), r.Passed, r.Failed, r.NotTried)
	fmt.Fprintln(w, "\nagents, against a mock model")
	for _, agent := range r.Agents {
		printSelfTestRow(w, agent.Status, strings.TrimSpace(agent.Name+" "+agent.Version), cmp.Or(agent.Why, "ok"))
	}
}

func printSelfTestRow(w io.Writer, status, name, detail string) {
	status = map[string]string{selftest.Passed: "passed", selftest.Failed: "FAILED", selftest.NotTried: "not tried"}[status]
	fmt.Fprintf(w, "  %-9s  %-43s  %s\n", status, name, ui.Line(detail))
}
