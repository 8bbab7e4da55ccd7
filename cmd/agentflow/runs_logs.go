package main

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/workflow/status/runs"
)

func runsLogsCommand(a *app) *cobra.Command {
	var follow, raw bool
	cmd := &cobra.Command{
		Use: "logs [RUN]", Short: "Print an agent's steps or a command's output, and the checks' output", Args: cobra.MaximumNArgs(1),
		Example: `  agentflow runs logs            what the latest run did
  agentflow runs logs --follow   watch a live run until it ends
  agentflow runs logs --raw      an agent's events, as its CLI printed them`,
		RunE: func(cmd *cobra.Command, args []string) error {
			prefer := []func(*run.Record) bool{(*run.Record).IsLive, (*run.Record).Began}
			if !follow {
				prefer = prefer[1:]
			}
			stateDir, r, err := findRun(args, prefer...)
			if err != nil {
				return err
			}
			// A pipe may still lead to a terminal, so control characters are always escaped.
			out := &ui.Escaper{To: a.stdout}
			if a.json {
				out.To = jsonLogWriter{a.stdout, r.ID}
			}
			var log runs.LogWriter = out
			if !raw && !a.json {
				log = runs.Readable(stateDir, r.ID, out)
			}
			err = run.CopyLog(cmd.Context(), stateDir, r.ID, log, follow, func() {
				a.progress("the log grew faster than it was read, so some output may be missing here")
			})
			return errors.Join(err, log.Flush(), out.Flush())
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run has ended")
	cmd.Flags().BoolVar(&raw, "raw", false, "print an agent's events in place of its steps, as --json does")
	return cmd
}

// A jsonLogWriter writes each chunk of a run's log as one JSON object.
type jsonLogWriter struct {
	to  io.Writer
	run string
}

func (l jsonLogWriter) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return len(p), json.NewEncoder(l.to).Encode(map[string]any{"version": 1, "run": l.run, "text": string(p)})
}
