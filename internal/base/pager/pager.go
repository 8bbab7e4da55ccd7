// Package pager shows long text on a terminal through the user's pager.
package pager

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"agentflow/internal/base/hosttool"
)

// The shell's exit statuses for a program that it cannot run, and for one that it cannot find.
const notRunnable, notFound = 126, 127

// Show writes text to out. If out is a terminal, the text goes through the shell command in $PAGER, or
// through less if that is not set. text is told whether colours will be shown as colours.
//
// The pager is never found in workspace, and does not run there, because a worker may have written that
// folder. If the pager cannot be started, the text is written without it.
func Show(out, stderr io.Writer, workspace string, text func(colours bool) string) error {
	if file, ok := out.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		_, err := io.WriteString(out, text(false))
		return err
	}
	command, chosen := os.LookupEnv("PAGER")
	if _, err := hosttool.Find("less", workspace); err == nil && !chosen {
		command = "less"
	}
	colours := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	if words := strings.Fields(command); len(words) > 0 {
		err := run(command, workspace, text(colours && filepath.Base(words[0]) == "less"), out, stderr)
		exit, exited := errors.AsType[*exec.ExitError](err)
		if err == nil {
			return nil
		} else if exited && exit.ExitCode() != notRunnable && exit.ExitCode() != notFound {
			return fmt.Errorf("the pager %q failed: %w; to do without it, set PAGER to an empty value", command, err)
		}
	}
	_, err := io.WriteString(out, text(colours))
	return err
}

// run waits for the pager even after Ctrl-C, which is the pager's to handle.
func run(command, workspace, text string, out, stderr io.Writer) error {
	options, set := os.LookupEnv("LESS")
	if !set {
		options = "-FX" // Quit if the text fits on the screen, and leave it there.
	}
	cmd := exec.Command("/bin/sh", "-c", command) //nolint:noctx // See above.
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "PATH="+hosttool.Path(workspace), "LESS=-R "+options)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(text), out, stderr
	return cmd.Run()
}
