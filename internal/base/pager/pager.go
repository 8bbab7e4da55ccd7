// Package pager shows long text on a terminal through the user's pager.
package pager

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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
	path, safe := searchPath(command, workspace)
	if words := strings.Fields(command); len(words) > 0 && safe {
		err := run(command, path, text(colours && filepath.Base(words[0]) == "less"), out, stderr)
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

// searchPath returns the PATH for command. The shell does its own search, so PATH leaves out each folder
// in which a word of command is a link into workspace. safe is false if a word is the full path of a
// program in workspace.
func searchPath(command, workspace string) (path string, safe bool) {
	refused := func(program string) bool {
		_, err := hosttool.At(program, workspace)
		return err != nil
	}
	folders := filepath.SplitList(hosttool.Path(workspace))
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(" \t\n|&;()<>'\"`", r) }) {
		if _, err := exec.LookPath(word); err == nil && filepath.IsAbs(word) && refused(word) {
			return "", false
		}
		folders = slices.DeleteFunc(folders, func(folder string) bool {
			info, err := os.Lstat(filepath.Join(folder, word))
			return err == nil && info.Mode()&fs.ModeSymlink != 0 && refused(filepath.Join(folder, word))
		})
	}
	return strings.Join(folders, string(filepath.ListSeparator)), true
}

// run waits for the pager even after Ctrl-C, which is the pager's to handle.
func run(command, path, text string, out, stderr io.Writer) error {
	options, set := os.LookupEnv("LESS")
	if !set {
		options = "-FX" // Quit if the text fits on the screen, and leave it there.
	}
	cmd := exec.Command("/bin/sh", "-c", command) //nolint:noctx // See above.
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "PATH="+path, "LESS=-R "+options)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(text), out, stderr
	return cmd.Run()
}
