package main

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/run/report"
)

func approveWorkCommand(a *app) *cobra.Command {
	r := report.Report{Kind: report.Approve}
	cmd := &cobra.Command{
		Use: "approve [SUMMARY]", Short: "As a reviewer, say that the work you were given has no defect",
		Example: `  agentflow report approve --summary "read the diff, and ran the login tests"`,
		RunE:    func(_ *cobra.Command, args []string) error { return sendReport(a, r, args) },
	}
	cmd.Flags().StringVar(&r.Summary, "summary", "", "what was looked at")
	cmd.Flags().StringVar(&r.Risks, "risks", "", "what may still be wrong")
	return cmd
}

func findingCommand(a *app) *cobra.Command {
	var d report.Defect
	cmd := &cobra.Command{
		Use: "finding [TITLE]", Short: "As a reviewer, report one defect for a person to decide", Args: titleArgument(&d.Title),
		Example: `  agentflow report finding --title "An empty name is accepted" --location src/name.go:12 --reproduce "run: greet ''"`,
		RunE: func(*cobra.Command, []string) error {
			return sendReport(a, report.Report{Kind: report.Finding, Defect: &d}, nil)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&d.Title, "title", "", "what is wrong, in one line (required)")
	flags.StringVar(&d.Location, "location", "", "where it is, such as `FILE:LINE` (required)")
	flags.StringVar(&d.Reproduce, "reproduce", "", "the `steps` that show it (required)")
	flags.StringVar(&d.About, "about", "", "the writer's `task`, in a review of several")
	return cmd
}

func proposeCommand(a *app) *cobra.Command {
	var p report.Proposal
	cmd := &cobra.Command{
		Use: "task [TITLE]", Short: "Propose a task, which waits until a person accepts it", Args: titleArgument(&p.Title),
		Example: `  agentflow report task --key api --title "Add the export endpoint" --acceptance "GET /export returns CSV" --owns src/api
  agentflow report task --title "Review the export" --stage review --after api`,
		RunE: func(*cobra.Command, []string) error {
			return sendReport(a, report.Report{Kind: report.Task, Proposal: &p}, nil)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&p.Title, "title", "", "what to do, in one line (required)")
	flags.StringVar(&p.Description, "description", "", "all that its worker must know")
	flags.StringVar(&p.Acceptance, "acceptance", "", "the `criteria` by which it is done")
	flags.StringArrayVar((*[]string)(&p.Owns), "owns", nil, "a `path` that it may change, within the manifest's; can be repeated")
	flags.StringVar(&p.Stage, "stage", "", "its stage's `name` (default: code)")
	flags.StringVar(&p.Key, "key", "", "a `name` by which this run's later tasks can wait for it")
	flags.StringArrayVar((*[]string)(&p.After), "after", nil, "the `key` of an earlier task of this run, or the id of a task, to wait for; can be repeated")
	return cmd
}

// titleArgument returns a validator that accepts one optional argument in place of --title, and
// stores it in title.
func titleArgument(title *string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 1 && *title != "" {
			return errors.New("give each text once, in quotes")
		} else if len(args) == 1 {
			*title = args[0]
		}
		return nil
	}
}

// printReported lists the findings and tasks that a worker reported. It prints every field of an
// entry that was not filed in the tracker, because no other command shows that entry.
func printReported(w io.Writer, entries []report.Entry) {
	for _, e := range entries {
		var rest [][2]string
		if f := e.Finding; f != nil {
			rest = [][2]string{{"location", f.Location}, {"reproduce", f.Reproduce}}
		} else {
			p := e.Task
			rest = [][2]string{
				{"text", p.Description}, {"criteria", p.Acceptance}, {"stage", p.Stage},
				{"owns", strings.Join(p.Owns, ", ")}, {"key", p.Key}, {"after", strings.Join(p.After, ", ")},
			}
		}
		printField(w, e.Kind(), strings.TrimSpace(e.ID+" "+e.Title()))
		if e.ID == "" {
			for _, part := range rest {
				printQuote(w, part[0], part[1])
			}
		}
	}
}
