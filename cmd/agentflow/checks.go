package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/launcher"
	"agentflow/preflight"
)

// checkFlagsAboutChecks refuses --checks-only and --no-checks where they would make another argument meaningless.
func checkFlagsAboutChecks(cmd *cobra.Command, o launcher.Options) error {
	switch {
	case o.NoChecks && o.Task != "":
		return errors.New("--no-checks is for a launch with no task, since a task closes only if its checks pass")
	case !o.ChecksOnly:
		return nil
	case o.Task == "":
		return errors.New("--checks-only needs a task; to try the checks on your last commit, run: agentflow preflight --checks")
	case len(o.Command) > 0:
		return errors.New("--checks-only runs no worker, so it takes no command")
	}
	for _, name := range []string{"prompt", "retry", "dry-run", "provider", "model"} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--checks-only runs no worker, so --%s does not apply", name)
		}
	}
	return nil
}

// tryChecks runs the checks on what a task would start from, with their output on stderr. It returns
// them, and the findings that say why they did not all pass.
func tryChecks(ctx context.Context, a *app, request preflight.Request) ([]launcher.Check, finding.List) {
	request.Command, request.Provider, request.Model = nil, "", ""
	r := launcher.RunChecks(ctx, launcher.Options{Request: request, Stderr: a.stderr, Progress: a.progress, Meter: a.meter().show})
	switch {
	case r.State == launcher.Done:
		printFindings(a.stderr, r.Findings)
		fmt.Fprintln(a.stderr, "agentflow:", ui.Line(r.Reason))
		return r.Checks, nil
	case r.State == launcher.Refused, finding.Has(finding.List(r.Findings), finding.CheckUnstartable):
		return r.Checks, r.Findings
	}
	return r.Checks, append(r.Findings, finding.Finding{Code: finding.CheckFailed, Problem: r.Reason, Next: r.Next})
}

// addChecks adds what tryChecks returned, except the findings that the report has already.
func (r *preflightReport) addChecks(checks []launcher.Check, found finding.List) {
	r.Checks = checks
	for _, f := range found {
		if !slices.Contains(r.Findings, f) {
			r.Findings = append(r.Findings, f)
		}
	}
}
