package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
	"agentflow/preflight"
)

func triageCommand(a *app) *cobra.Command {
	return group("review", "List and decide reviewers' findings and proposed tasks", reviewListCommand(a), decideCommand(a))
}

func reviewListCommand(a *app) *cobra.Command {
	var request preflight.Request
	cmd := &cobra.Command{
		Use: "list [ROOT]", Short: "Show the findings and proposed tasks that wait for a decision", Args: cobra.MaximumNArgs(1),
		Example: `  agentflow review list
  agentflow review list app-1     only those at or below this task`,
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.opener().Project(cmd.Context(), request)
			if err != nil {
				return err
			}
			g, err := project.Tracker().Graph(cmd.Context())
			if err != nil {
				return err
			}
			list, err := triage.List(g, strings.Join(args, ""))
			if err != nil {
				return err
			}
			return a.print(struct {
				Version int              `json:"version"`
				Items   []triage.Pending `json:"items"`
			}{1, list}, func(w io.Writer) { printPending(w, g, list) })
		},
	}
	manifestFlag(cmd, &request)
	return cmd
}

func printPending(w io.Writer, g *task.Graph, list []triage.Pending) {
	if len(list) == 0 {
		fmt.Fprintln(w, "Nothing waits for a decision.")
	}
	for at, p := range list {
		if at > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintln(w, ui.Line(fmt.Sprintf("%s %s: %s", p.Kind, p.ID, p.Title)))
		printField(w, "from", fmt.Sprintf("%s, in %v", p.By, p.Origin))
		if p.About.ID != "" {
			printField(w, "about", strings.TrimSuffix(fmt.Sprintf("%v at %.12s", p.About, p.Commit), " at "))
		}
		printQuote(w, "text", p.Description)
		printQuote(w, "criteria", p.Acceptance)
		printField(w, "stage", p.Stage)
		printField(w, "owns", strings.Join(p.Owns, ", "))
		for _, blocker := range p.After {
			printField(w, "after", blocker.String())
		}
		if p.Decision.Choice != "" {
			printField(w, "cut short", triage.Describe(p.Decision))
		}
		printField(w, "next", p.Next)
		if at+1 == len(list) || list[at+1].Origin.ID != p.Origin.ID {
			if all := triage.AcceptAll(g, list, p.Origin.ID); all != "" {
				fmt.Fprintf(w, "\nTo accept these proposals of %s: %s\n", ui.Line(p.Origin.String()), ui.Line(all))
			}
		}
	}
}

// printQuote is printField for a worker's text, which may have several lines. It starts each line
// with ">", so that the worker cannot forge a field.
func printQuote(w io.Writer, name, text string) {
	for line := range strings.Lines(ui.Text(text)) {
		fmt.Fprintf(w, "  %-10s %s\n", strings.TrimPrefix(name+":", ":"), strings.TrimSpace("> "+line))
		name = ""
	}
}

func decideCommand(a *app) *cobra.Command {
	var request preflight.Request
	var d task.Decision
	var firstCall time.Duration
	cmd := &cobra.Command{
		Use: "decide ID... accept|reject|defer|duplicate", Short: "Decide findings or proposed tasks, and record who did and why", Args: cobra.MinimumNArgs(2),
		Long: "Decide findings or proposed tasks, and record who did and why.\n\n" +
			"The id of a planner's task stands for its undecided proposals. A decision is final, and safe to repeat.",
		Example: `  agentflow review decide app-f3k1z09b accept
  agentflow review decide app-f77dq41m duplicate --of app-f3k1z09b
  agentflow review decide app-p90we12t reject --reason "we are dropping that page"
  agentflow review decide app-7 accept     all that the planner of app-7 proposed`,
		RunE: func(cmd *cobra.Command, args []string) error {
			d.Choice, args = splitChoice(args)
			d.At, d.By = time.Now(), cmp.Or(d.By, os.Getenv("BEADS_ACTOR"), os.Getenv("USER"))
			d, err := triage.Prepare(d, firstCall, os.Environ())
			if finding.Has(err, finding.ReasonRejected) {
				return err
			} else if err != nil {
				return usageError{err}
			}
			project, err := a.opener().Project(cmd.Context(), request)
			if err != nil {
				return err
			}
			decided, err := triage.Decide(cmd.Context(), project.Tracker(), args, d)
			if err != nil {
				printDecisions(a.stderr, decided)
				return err
			}
			return a.print(struct {
				Version   int              `json:"version"`
				Decisions []triage.Decided `json:"decisions"`
			}{1, decided}, func(w io.Writer) { printDecisions(w, decided) })
		},
	}
	manifestFlag(cmd, &request)
	flags := cmd.Flags()
	flags.StringVar(&d.Reason, "reason", "", "why; needed to reject or defer, and for a duplicate without --of")
	flags.StringVar(&d.By, "actor", "", "the `name` of who decides (default: $BEADS_ACTOR, or $USER)")
	flags.StringVar(&d.Of, "of", "", "the `id` of what a duplicate repeats")
	flags.DurationVar(&firstCall, "first-call", triage.FirstCall, "how long from now only the same reviewer may pull the recheck")
	return cmd
}

// splitChoice separates the choice, such as "accept", from the ids. The choice may come first or
// last.
func splitChoice(args []string) (_ task.Choice, ids []string) {
	if first := task.Choice(strings.ToLower(args[0])); first.Valid() {
		return first, args[1:]
	}
	return task.Choice(strings.ToLower(args[len(args)-1])), args[:len(args)-1]
}

func printDecisions(w io.Writer, decided []triage.Decided) {
	state := func(r triage.Ref) string {
		return strings.TrimSuffix(fmt.Sprintf("%v is %s, for %s", r, r.Status, r.Assignee), ", for ")
	}
	for _, o := range decided {
		fmt.Fprintln(w, ui.Line(fmt.Sprintf("%s %s: %s", o.Kind, o.ID, o.Title)))
		name := "decided"
		if o.Repeated {
			name = "already"
		}
		printField(w, name, triage.Describe(o.Decision))
		for _, task := range o.Tasks {
			printField(w, "task", state(task))
		}
		if o.Review.ID != "" {
			printField(w, "review", fmt.Sprintf("%v is %s", o.Review, o.Review.Status))
		}
		printField(w, "next", o.Next)
	}
}
