package main

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/base/finding"
	"agentflow/internal/run/report"
)

func reportCommand(a *app) *cobra.Command {
	done, blocked := report.Report{Kind: report.Done}, report.Report{Kind: report.Blocked}
	doneCmd := &cobra.Command{
		Use: "done [SUMMARY]", Short: "Say that the work is finished; the launcher still checks it",
		Example: `  agentflow report done --summary "trim the name" --risks "not tried on Windows"`,
		RunE:    func(_ *cobra.Command, args []string) error { return sendReport(a, done, args) },
	}
	doneCmd.Flags().StringVar(&done.Summary, "summary", "", "what was done")
	doneCmd.Flags().StringVar(&done.Risks, "risks", "", "what may still be wrong")
	blockedCmd := &cobra.Command{
		Use: "blocked [REASON]", Short: "Say what is missing, and what a person should do",
		Example: `  agentflow report blocked --reason "the schema is missing" --next "add db/schema.sql to inputs"`,
		RunE:    func(_ *cobra.Command, args []string) error { return sendReport(a, blocked, args) },
	}
	blockedCmd.Flags().StringVar(&blocked.Summary, "reason", "", "what is missing")
	blockedCmd.Flags().StringVar(&blocked.Next, "next", "", "the one thing that a person should do")
	progressCmd := &cobra.Command{
		Use: "progress [NOTE]", Short: "Say that the work goes on, which resets the limit on silence",
		Example: `  agentflow report progress "half of the tests pass"`,
		RunE: func(_ *cobra.Command, args []string) error {
			return sendReport(a, report.Report{Kind: report.Progress}, args)
		},
	}
	return group("report", "Tell the launcher how the work goes", doneCmd, blockedCmd, checkpointCommand(a), progressCmd,
		approveWorkCommand(a), findingCommand(a), proposeCommand(a))
}

func checkpointCommand(a *app) *cobra.Command {
	var s report.State
	var fromStdin bool
	cmd := &cobra.Command{
		Use: "checkpoint [-]", Short: "Say how far the work has come, for whoever takes it over",
		Long: "Say how far the work has come, for whoever takes it over.\n\nGive flags, or one JSON object on stdin whose fields are the flags' names with _ for -.",
		Example: `  agentflow report checkpoint --phase tests --next-action "cover the empty name" --changed-files src/name.go
  echo '{"phase": "tests", "next_action": "cover the empty name"}' | agentflow report checkpoint`,
		Args: func(cmd *cobra.Command, args []string) error {
			fromStdin = !slices.ContainsFunc(s.Fields(), func(f report.Field) bool { return cmd.Flags().Changed(strings.ReplaceAll(f.Name, "_", "-")) })
			if len(args) > 0 && (!fromStdin || !slices.Equal(args, []string{"-"})) {
				return errors.New("give each text after its flag, in quotes, or else JSON on stdin")
			}
			if info, err := a.stdin.Stat(); fromStdin && (err != nil || info.Mode()&os.ModeCharDevice != 0) {
				return errors.New("give at least --next-action, or JSON on stdin")
			}
			return nil
		},
		RunE: func(*cobra.Command, []string) error {
			if fromStdin {
				if err := report.ReadObject(a.stdin, &s); err != nil {
					return finding.Finding{Code: finding.ReportRejected, Problem: "stdin: " + err.Error(), Next: "see the fields with: agentflow report checkpoint --help"}
				}
			}
			return sendReport(a, report.Report{Kind: report.Checkpoint, State: &s}, nil)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.Task, "task", "", "the task's `id` (default: this run's, and no other is accepted)")
	flags.StringVar(&s.Phase, "phase", "", "which part of the work is under way")
	flags.StringVar(&s.NextAction, "next-action", "", "the first thing to do for whoever takes over (required)")
	flags.StringArrayVar((*[]string)(&s.CompletedEvidence), "completed-evidence", nil, "a `text` that says what is finished, and what shows it; can be repeated")
	flags.StringVar(&s.Blocker, "blocker", "", "what stands in the way")
	flags.StringArrayVar((*[]string)(&s.ChangedFiles), "changed-files", nil, "a `path` that was changed; can be repeated")
	flags.StringVar(&s.LastCheck, "last-check", "", "the last check that was run, and its result")
	flags.StringVar(&s.RemainingRisk, "remaining-risk", "", "what may still be wrong")
	flags.StringVar(&s.SessionHash, "session-hash", "", "a `hash` that identifies the agent's session")
	return cmd
}

func sendReport(a *app, r report.Report, words []string) error {
	if len(words) > 0 {
		if r.Summary != "" {
			return usageError{errors.New("give the text once, in quotes")}
		}
		r.Summary = strings.Join(words, " ")
	}
	socket := os.Getenv(report.SocketVariable)
	if r.Kind == report.Progress {
		socket = report.ProgressSocket()
	}
	if socket == "" {
		return finding.Finding{
			Code: finding.NotAWorker, Problem: report.SocketVariable + " is not set, so there is no launcher to report to",
			Next: "run this inside a worker that agentflow launch started",
		}
	}
	if err := report.Send(socket, r); errors.Is(err, report.ErrUnreachable) {
		return finding.Finding{Code: finding.NotAWorker, Problem: err.Error(), Next: "run this inside a worker, with " + report.SocketVariable + " as the launcher set it"}
	} else if err != nil {
		return finding.Finding{Code: finding.ReportRejected, Problem: err.Error(), Next: "correct the report and send it again"}
	}
	return a.print(struct {
		Version int    `json:"version"`
		Kind    string `json:"kind"`
	}{1, r.Kind}, func(io.Writer) {})
}
