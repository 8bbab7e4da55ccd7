package launcher

import (
	"context"
	"io"
	"os"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/run/stdio"
	"agentflow/internal/run/wait"
	"agentflow/sandbox"
)

// A command is a program, its streams and its wait contract.
type command struct {
	argv, env      []string
	stdin          *os.File
	stdout, stderr io.Writer
	log            commandLog
	// wait is completed from the other fields.
	wait wait.Job
	// outputIsOptional means that the log has the output, so that a reader who goes away must not fail the command.
	outputIsOptional bool
	// interactive gives the command a terminal of its own if its streams are a person's terminal.
	interactive bool
	// say tells that person if the command must do without a terminal.
	say func(text string)
}

// A commandLog takes a copy of a command's output, without the secrets.
type commandLog struct {
	io.Writer
	secrets redact.Secrets
}

// run starts the command, holds it to its contract, and ends all that it started.
// It returns an error only if the command never started.
func (c command) run(ctx context.Context, box *sandbox.Box) (wait.Ending, error) {
	streams, err := c.openStreams(box)
	if err != nil {
		return wait.Ending{}, err
	}
	defer streams.Close()
	streams.KeepReading, streams.Secrets = c.outputIsOptional, c.log.secrets
	c.wait.Argv, c.wait.Env, c.wait.Streams = c.argv, c.env, streams
	return wait.Run(ctx, c.wait)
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
