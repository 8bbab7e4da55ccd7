package main

import (
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentflow/internal/finding"
	"agentflow/internal/report"
)

func (a *app) reportCommand() *cobra.Command {
	done, blocked := report.Report{Kind: report.Done}, report.Report{Kind: report.Blocked}
	doneCmd := &cobra.Command{
		Use: "done [SUMMARY]", Short: "Say that the work is finished; the launcher still checks it",
		Example: `  agentflow report done --summary "trim the name" --risks "not tried on Windows"`,
		RunE:    func(_ *cobra.Command, args []string) error { return a.report(done, args) },
	}
	doneCmd.Flags().StringVar(&done.Summary, "summary", "", "what was done")
	doneCmd.Flags().StringVar(&done.Risks, "risks", "", "what may still be wrong")
	blockedCmd := &cobra.Command{
		Use: "blocked [REASON]", Short: "Say what is missing, and what a person should do",
		Example: `  agentflow report blocked --reason "the schema is missing" --next "add db/schema.sql to inputs"`,
		RunE:    func(_ *cobra.Command, args []string) error { return a.report(blocked, args) },
	}
	blockedCmd.Flags().StringVar(&blocked.Summary, "reason", "", "what is missing")
	blockedCmd.Flags().StringVar(&blocked.Next, "next", "", "the one thing that a person should do")
	progressCmd := &cobra.Command{
		Use: "progress [NOTE]", Short: "Say that the work goes on, which resets the limit on silence",
		RunE: func(_ *cobra.Command, args []string) error {
			return a.report(report.Report{Kind: report.Progress}, args)
		},
	}
	return group("report", "Tell the launcher how the work goes", doneCmd, blockedCmd, progressCmd)
}

func (a *app) report(r report.Report, words []string) error {
	if len(words) > 0 {
		if r.Summary != "" {
			return usageError{errors.New("give the text once, in quotes")}
		}
		r.Summary = strings.Join(words, " ")
	}
	socket := os.Getenv(report.SocketVariable)
	if r.Kind == report.Progress {
		socket = cmp.Or(os.Getenv(report.WaitSocketVariable), socket)
	}
	if socket == "" {
		return finding.Finding{
			Code: "not-a-worker", Problem: report.SocketVariable + " is not set, so there is no launcher to report to",
			Next: "run this inside a worker that agentflow launch started",
		}
	}
	if err := report.Send(socket, r); errors.Is(err, report.ErrUnreachable) {
		return finding.Finding{Code: "not-a-worker", Problem: err.Error(), Next: "run this inside a worker, with " + report.SocketVariable + " as the launcher set it"}
	} else if err != nil {
		return finding.Finding{Code: "report-rejected", Problem: err.Error(), Next: "correct the report and send it again"}
	}
	return a.print(struct {
		Version int    `json:"version"`
		Kind    string `json:"kind"`
	}{1, r.Kind}, func(io.Writer) {})
}
