package launcher

import (
	"context"
	"io"
	"os"
	"sync/atomic"

	"agentflow/internal/base/finding"
	"agentflow/internal/run/contract"
	"agentflow/internal/run/report"
	"agentflow/internal/run/stdio"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

// A command is a program, its streams and its wait contract.
type command struct {
	argv, env           []string
	stdin               *os.File
	stdout, stderr, log io.Writer
	// wait lacks what the other fields say.
	wait wait.Job
	// watched means that the output is only for show, since the log has it: a
	// reader that goes away must not fail the command.
	watched bool
	// interactive gives it a terminal of its own if a person is at its streams.
	interactive bool
	// say tells that person if the command must do without one.
	say func(text string)
}

// heard is what the wait contract knows of a worker's reports while it runs.
type heard struct {
	progress atomic.Int64
	ending   atomic.Bool
}

func (h *heard) note(kind string) {
	if report.IsEnding(kind) {
		h.ending.Store(true)
	} else {
		h.progress.Add(1)
	}
}

// An ending is how a command that did start came to an end.
type ending struct {
	sandbox.Exit
	// met is set if success predicates decided, and early if that ended the command.
	met, early bool
	// cause is why it failed its contract, or was stopped from outside.
	cause error
	// err means that its processes are not known to be gone.
	err error
	// lost is why its output did not all reach a reader that wanted it.
	lost error
}

func endingOf(end wait.Ending) ending {
	return ending{Exit: end.Exit, met: end.Met, early: end.Met && !end.Exited, cause: end.Cause, err: end.Err, lost: end.Lost}
}

// workerWait is the worker's contract. Its predicates get no credentials.
func (l *launch) workerWait(w *worker) wait.Job {
	l.leaveTo(l.job.Cleanup)
	return wait.Job{
		Contract: l.job.Contract, Site: wait.Confined{Box: w.box, Root: l.place.Root}, LookEnv: w.bareEnv,
		Reports: w.heard.progress.Load, Note: l.noteWait,
		// Stopping a task's worker before its report would only fail the task.
		MayStop: func() bool { return l.task == nil || w.heard.ending.Load() },
	}
}

// leaveTo comes before the command starts, so that it holds if the launcher is killed.
func (l *launch) leaveTo(owner string) {
	if owner != contract.Launcher {
		l.warn(finding.RecordFailed, l.record.HandOver())
	}
}

func (l *launch) noteWait(r wait.Record) {
	l.result.Wait = &r
	_ = l.record.Note("waited", r) // The launcher's next event reports a journal that cannot be written.
}

// runCommand starts a command, holds it to its contract, and ends all that it started.
func runCommand(ctx context.Context, box *sandbox.Box, c command) (ending, error) {
	streams, err := c.openStreams(box)
	if err != nil {
		return ending{}, err
	}
	defer streams.Close()
	streams.KeepReading = c.watched
	c.wait.Argv, c.wait.Env, c.wait.Streams = c.argv, c.env, streams
	end, err := wait.Run(ctx, c.wait)
	return endingOf(end), err
}

func (c command) openStreams(box *sandbox.Box) (*stdio.Set, error) {
	if !c.interactive || !stdio.Interactive(c.stdin, c.stdout) {
		return stdio.Open(c.stdin, c.stdout, c.stderr, c.log)
	}
	control, tty, err := box.Terminal()
	if finding.Has(err, finding.TerminalUnavailable) {
		c.say(err.Error() + "; the command runs on pipes")
		return stdio.Open(c.stdin, c.stdout, c.stderr, c.log)
	}
	if err != nil {
		return nil, err
	}
	return stdio.OpenTerminal(control, tty, c.stdin, c.stdout, c.stderr, c.log)
}
