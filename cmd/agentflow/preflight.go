package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/cmd/agentflow/internal/ciformat"
	"agentflow/internal/base/finding"
	"agentflow/internal/verify"
	"agentflow/launcher"
	"agentflow/preflight"
)

type preflightOptions struct {
	request      preflight.Request
	ci, checks   bool
	base, format string
	receipts     string
}

type preflightReport struct {
	findingsReport
	NotApplicable []preflight.Omission `json:"not_applicable,omitempty"`
	// Checks are set by --checks.
	Checks []launcher.Check `json:"checks,omitempty"`
}

func preflightCommand(a *app) *cobra.Command {
	var o preflightOptions
	cmd := &cobra.Command{
		Use:   "preflight [-- COMMAND...]",
		Short: "Report everything that would refuse a launch, and change nothing",
		Long: "Report everything that would refuse a launch, and change nothing.\n\n" +
			"The flags that it shares with launch ask about the launch that has them. With --ci or --base there is no launch, and only -f applies:\n" +
			"--success, --failure, --progress, --interval, --look-timeout and --cleanup are ignored, and the rest are refused.",
		Example: `  agentflow preflight                                      on this machine
  agentflow preflight --checks                             and try the checks, with no agent
  agentflow preflight --ci                                 only the project's own files
  agentflow preflight --base origin/main --format github   a pull request, against its base`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if args, err := splitCommand(cmd, args, &o.request); err != nil || len(args) > 0 {
				return cmp.Or[error](err, usageError{errors.New("preflight takes no task; put a command after --")})
			}
			if err := o.resolveFlags(cmd, a.json); err != nil {
				return usageError{err}
			}
			r := preflightReport{findingsReport: findingsReport{Version: 1}}
			if o.ci {
				r.Findings, r.NotApplicable = preflight.CheckCI(cmd.Context(),
					preflight.CIRequest{Manifest: o.request.Manifest, Command: o.request.Command, Base: o.base, RequireReceipts: o.receipts})
			} else {
				r.Findings = preflight.Check(cmd.Context(), o.request)
			}
			if o.checks {
				r.addChecks(tryChecks(cmd.Context(), a, o.request))
			}
			r.Findings, r.OK = append(finding.List{}, r.Findings...), len(r.Findings) == 0
			if err := o.print(a.stdout, r); err != nil || r.OK {
				return err
			}
			return exitStatus(exitError)
		},
	}
	requestFlags(cmd, &o.request)
	cmd.Flags().BoolVar(&o.checks, "checks", false, "also run the manifest's checks in the sandbox, on the commit that a task would start from")
	cmd.Flags().BoolVar(&o.ci, "ci", false, "check only the project's files, and report the checks of this machine as not applicable")
	cmd.Flags().StringVar(&o.base, "base", "", "trust only what this Git `revision` grants; implies --ci")
	cmd.Flags().StringVar(&o.receipts, "require-receipts", "",
		"with --base, require a receipt for these `commits` even if the base does not: agents or all")
	cmd.Flags().StringVar(&o.format, "format", "text", "print in this `format`: text, json, sarif or github")
	return cmd
}

// resolveFlags rejects flags that contradict each other, and sets the options that a flag implies.
// For example, --base implies --ci.
func (o *preflightOptions) resolveFlags(cmd *cobra.Command, asJSON bool) error {
	isSet := cmd.Flags().Changed
	switch {
	case !slices.Contains([]string{"text", "json", "sarif", "github"}, o.format):
		return errors.New("--format takes text, json, sarif or github")
	case isSet("base") && o.base == "":
		// An unset variable in a workflow must not cause a branch to be checked against its own
		// grants.
		return errors.New("--base is empty")
	case isSet("require-receipts") && verify.Requirement(o.receipts).Level() == 0:
		return errors.New("--require-receipts takes agents or all")
	case isSet("require-receipts") && o.base == "":
		return errors.New("--require-receipts needs --base")
	case asJSON && isSet("format") && o.format != "json":
		return errors.New("--json contradicts --format " + o.format)
	case asJSON:
		o.format = "json"
	}
	o.ci = o.ci || o.base != ""
	for _, name := range []string{"checks", "provider", "model", "write", "read", "env", "allow-host", "deadline", "silence", "backend", "runtime"} {
		if o.ci && isSet(name) {
			return fmt.Errorf("--%s applies to a launch, and with --ci or --base there is no launch", name)
		}
	}
	return nil
}

func (o *preflightOptions) print(w io.Writer, r preflightReport) (err error) {
	report := ciformat.Report{Findings: r.Findings, Place: preflight.Placer(o.request, o.ci)}
	for _, omitted := range r.NotApplicable {
		report.NotApplicable = append(report.NotApplicable, "not applicable: "+omitted.Check+": "+omitted.Reason)
	}
	var out []byte
	switch o.format {
	case "json":
		out, err = json.Marshal(r)
		out = append(ciformat.InertJSON(out), '\n')
	case "sarif":
		out, err = report.SARIF()
	default:
		out = preflightLog(report, r.NotApplicable, o.format == "github")
	}
	if err == nil {
		_, err = w.Write(out)
	}
	return err
}

// preflightLog renders the report as text, or as GitHub annotations if annotate is set. The skipped
// checks share one line, so that they do not bury the findings. The consent check gets its own
// line, because it says whose grants were trusted, and that changes what a pass means.
func preflightLog(report ciformat.Report, omitted []preflight.Omission, annotate bool) []byte {
	var out bytes.Buffer
	var ofMachine []string
	for i, o := range omitted {
		if o.Check == "consent" {
			fmt.Fprintln(&out, report.NotApplicable[i])
		} else {
			ofMachine = append(ofMachine, o.Check)
		}
	}
	if ofMachine != nil {
		fmt.Fprintf(&out, "not applicable: %s: each launch checks these\n", strings.Join(ofMachine, ", "))
	}
	switch {
	case len(report.Findings) == 0:
		fmt.Fprintln(&out, "preflight found nothing")
	case annotate:
		report.Annotations(&out)
	default:
		var text strings.Builder
		printFindings(&text, report.Findings)
		out.WriteString(ciformat.InertText(text.String()))
	}
	return out.Bytes()
}
