// Package notify runs the operator's own command when work is done or stuck. A
// project cannot name one: the command runs outside every sandbox.
package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"agentflow/internal/finding"
	"agentflow/internal/hosttool"
	"agentflow/internal/strictyaml"
)

const timeout = 20 * time.Second

// A Command is the operator's. The zero Command does nothing.
type Command struct {
	file string
	run  hosttool.Command
}

// Load reads config.yaml in the operator's folder, if it is there. The command
// will find no program that a worker in the workspace could have written.
func Load(configDir, workspace string) (Command, error) {
	c := Command{file: filepath.Join(configDir, "config.yaml")}
	if _, err := os.Lstat(c.file); errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	line, err := read(c.file)
	if err != nil || line == "" {
		return c, err
	}
	c.run = hosttool.Command{
		Path: "/bin/sh", Args: []string{"-c", "--", line}, Dir: configDir, Timeout: timeout,
		Env: append(os.Environ(), "PATH="+hosttool.Path(workspace), "PWD="+configDir),
	}
	return c, nil
}

func read(file string) (line string, err error) {
	format := strictyaml.Format{Kind: "config", MaxBytes: 1 << 16, Create: "write `notify: COMMAND` in it, or delete it"}
	data, err := format.Read(file)
	if err != nil {
		return "", err
	}
	top, err := format.Parse(file, data)
	if err == nil {
		err = top.Version(1)
	}
	if err != nil {
		return "", err
	}
	for _, field := range top.Fields("version", "notify") {
		if field.Key == "notify" {
			line, _ = field.Text()
		}
	}
	return line, top.Err()
}

// Send gives the command event as one line of JSON on its input.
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
		return finding.Finding{Code: "notify-failed", Path: c.file, Problem: "the notify command failed: " + err.Error(), Next: "correct it; the pull goes on"}
	}
	return nil
}
