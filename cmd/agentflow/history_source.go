package main

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentflow/internal/base/ui"
	"agentflow/internal/history"
	"agentflow/internal/history/summaries"
	"agentflow/internal/run/report"
)

func historyShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show SOURCE", Short: "Give a source's file, its summary and the command that resumes it", Args: cobra.ExactArgs(1),
		Long:    "Give a source's file, its summary and the command that resumes it." + aboutSource,
		Example: "  agentflow history show claude:3f2a9c1e",
		RunE: func(cmd *cobra.Command, args []string) error {
			details, err := withHistory(cmd.Context(), a, func(x *history.Index) (history.Details, error) { return x.Show(cmd.Context(), args[0]) })
			if err != nil {
				return err
			}
			return a.print(struct {
				Version int `json:"version"`
				history.Details
			}{1, details}, details.Print)
		},
	}
}

func historySummarizeCommand(a *app) *cobra.Command {
	var s summaries.Summary
	cmd := &cobra.Command{
		Use: "summarize SOURCE", Short: "Attach a summary to a source, in place of any other", Args: cobra.ExactArgs(1),
		Long: "Attach a summary to a source, in place of any other. It may hold no credential, transcript or log.\n" +
			"Without flags it is read from stdin, as JSON with the fields goal, outcome, decisions, evidence, blockers and unresolved." + aboutSource,
		Example: "  agentflow history summarize claude:3f2a9c1e --goal 'Mend the flaky login test' --outcome 'It raced the cookie store'\n" +
			"  agentflow history summarize reports/audit.md < summary.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if reflect.ValueOf(s).IsZero() {
				if term.IsTerminal(int(a.stdin.Fd())) {
					return usageError{errors.New("give at least --goal, or JSON on stdin")}
				}
				if err := report.ReadObject(a.stdin, &s); err != nil {
					return history.Rejected(fmt.Errorf("stdin: %w", err))
				}
			}
			result, err := withHistory(cmd.Context(), a, func(x *history.Index) (history.Result, error) { return x.Summarize(cmd.Context(), args[0], s) })
			if err != nil {
				return err
			}
			return a.print(struct {
				Version int `json:"version"`
				history.Result
			}{1, result}, func(w io.Writer) { fmt.Fprintln(w, "summarized", ui.Line(result.Locator)) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.Goal, "goal", "", "what the work was for")
	flags.StringVar(&s.Outcome, "outcome", "", "how it ended")
	flags.StringArrayVar((*[]string)(&s.Decisions), "decision", nil, "a `text` that says what was decided; can be repeated")
	flags.StringArrayVar((*[]string)(&s.Evidence), "evidence", nil, "a `text` that says what shows the outcome; can be repeated")
	flags.StringArrayVar((*[]string)(&s.Blockers), "blocker", nil, "a `text` that says what stood in the way; can be repeated")
	flags.StringArrayVar((*[]string)(&s.Unresolved), "unresolved", nil, "a `text` that says what work is left; can be repeated")
	return cmd
}
