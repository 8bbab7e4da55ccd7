package launcher

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"agentflow/internal/report"
	"agentflow/internal/stream"
	"agentflow/sandbox"
)

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = 3 * time.Second
	// secondLook is how long after the limit on silence it is confirmed.
	secondLook = 250 * time.Millisecond
)

// A command is a program and its wait contract.
type command struct {
	argv, env           []string
	stdin               *os.File
	stdout, stderr, log io.Writer
	// silence is the longest time without output, or zero for any.
	deadline, silence time.Duration
	// watched means that the output is only for show, since the log has it: a
	// reader that goes away must not fail the command.
	watched bool
	// interactive gives it a terminal of its own if a person is at its streams.
	interactive bool
}

// heard is what the wait contract knows of a worker's reports while it runs.
type heard struct {
	progress atomic.Int64
	ending   atomic.Bool
}

func (h *heard) note(kind string) {
	switch kind {
	case report.Progress:
		h.progress.Add(1)
	case report.Done, report.Blocked:
		h.ending.Store(true)
	}
}

// An ending is how a command that did start came to an end.
type ending struct {
	sandbox.Exit
	// cause is why the launcher stopped it, or nil if it ended by itself.
	cause error
	// err means that its processes are not known to be gone.
	err error
	// lost is why its output did not all reach a reader that wanted it.
	lost error
}

// A limitError is a limit of the wait contract that was reached.
type limitError struct {
	name  string
	value time.Duration
}

func (e limitError) Error() string {
	if e.name == "silence" {
		return fmt.Sprintf("printed nothing for %s, the limit on silence", e.value)
	}
	return fmt.Sprintf("ran past the deadline of %s", e.value)
}

// run starts a command, holds it to its contract, and ends all that it started.
func run(ctx context.Context, box *sandbox.Box, c command) (ending, error) {
	if ctx.Err() != nil {
		return ending{}, context.Cause(ctx)
	}
	streams, err := c.openStreams(box)
	if err != nil {
		return ending{}, err
	}
	defer streams.Close()
	streams.KeepReading = c.watched
	timed, cancel := context.WithTimeoutCause(ctx, c.deadline, limitError{"deadline", c.deadline})
	defer cancel()
	process, err := box.Start(sandbox.Command{
		Argv: c.argv, Env: c.env, Stdin: streams.Stdin, Stdout: streams.Stdout, Stderr: streams.Stderr,
		Limit: c.deadline + time.Second, Grace: grace,
	})
	if err != nil {
		return ending{}, err
	}
	streams.Start()
	end := ending{cause: watch(timed, process.Done(), streams.Quiet, c.silence)}
	end.Exit, end.err = process.Stop()
	// A slow reader may take until the deadline, and at least a moment.
	select {
	case <-streams.Drained():
	case <-timed.Done():
		select {
		case <-streams.Drained():
		case <-time.After(grace):
		}
	}
	if !c.watched {
		end.lost = streams.Lost()
	}
	return end, nil
}

func (c command) openStreams(box *sandbox.Box) (*stream.Set, error) {
	if !c.interactive || !stream.Interactive(c.stdin, c.stdout) {
		return stream.Open(c.stdin, c.stdout, c.stderr, c.log)
	}
	control, tty, err := box.Terminal()
	if err != nil {
		return nil, err
	}
	return stream.OpenTerminal(control, tty, c.stdin, c.stdout, c.stderr, c.log)
}

// watch returns why a command must be stopped, or nil once it has ended in time.
func watch(ctx context.Context, done <-chan struct{}, quiet func() time.Duration, silence time.Duration) error {
	for suspected := false; ; {
		var silent <-chan time.Time
		if silence > 0 {
			left := silence - quiet()
			if left <= 0 && suspected {
				return limitError{"silence", silence}
			}
			// A launcher that was suspended has yet to read what came meanwhile.
			if suspected = left <= 0; suspected {
				left = secondLook
			}
			silent = time.After(left)
		}
		select {
		case <-silent:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-done:
			// A launcher that was suspended finds both ready: the sandbox
			// has enforced the deadline by itself.
			if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
				<-ctx.Done()
			}
			return context.Cause(ctx)
		}
	}
}
