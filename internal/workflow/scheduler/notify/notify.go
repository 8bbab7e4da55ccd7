// Package notify runs the operator's own command when work is done or stuck. A
// project cannot name one: the command runs outside every sandbox.
package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/base/settings"
)

const timeout = 20 * time.Second

// A Command is the operator's notify command. The zero Command does nothing.
type Command struct {
	file string
	run  hosttool.Command
}

// Load returns the command from config.yaml in configDir, if there is one. The command's PATH leaves
// out every folder that a worker in workspace could have written.
func Load(configDir, workspace string) (Command, error) {
	own, err := settings.Load(configDir)
	c := Command{file: own.File}
	if err != nil || own.Notify == "" {
		return c, err
	}
	c.run = hosttool.Command{
		Path: "/bin/sh", Args: []string{"-c", "--", own.Notify}, Dir: configDir, Timeout: timeout,
		Env: append(os.Environ(), "PATH="+hosttool.Path(workspace), "PWD="+configDir),
	}
	return c, nil
}

// Send runs the command, with event as one line of JSON on its standard input.
func (c Command) Send(ctx context.Context, event any) error {
	if c.run.Path == "" {
		return nil
	}
	data, err := json.Marshal(event)
	if err == nil {
		c.run.Stdin = fmt.Appendf(nil, "%s\n", data)
		err = c.run.Stream(ctx, func(io.Reader) error { return nil })
	}
	if err != nil {
		return finding.Finding{Code: finding.NotifyFailed, Path: c.file, Problem: "the notify command failed: " + err.Error(), Next: "correct it; the pull goes on"}
	}
	return nil
}
