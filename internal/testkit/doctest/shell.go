package doctest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/aymanbagabas/go-udiff"
)

// shownHome is how pages spell the home folder.
const shownHome = "/home/me"

// commandTimeout limits one command. It is long enough for a busy machine.
const commandTimeout = 5 * time.Minute

// A Shell runs one page's commands, from top to bottom. Variables and the
// current folder last from one to the next.
type Shell struct {
	// Home is the home folder. Commands start in the project, Home/app. The shell keeps its own
	// files next to Home.
	Home string
	Env  []string
	// Notes has a handler for each note other than "setup", "file" and "not run".
	Notes map[string]func(s *Shell, text string) error
	// Rewrite makes Run update the page's output where it differs, instead of failing.
	Rewrite bool

	dir     string
	aliases aliases
}

// Dir is the current folder.
func (s *Shell) Dir() string { return s.dir }

// Runs reports whether the page has anything to run.
func (p *Page) Runs() bool { return len(p.steps) > 0 }

// Run runs a page's steps. It stops at the first command whose exit status or output is not as
// shown. It returns the page's source, which holds the real output if Rewrite is set.
func (s *Shell) Run(ctx context.Context, p *Page) (source []byte, err error) {
	s.dir, s.aliases = filepath.Join(s.Home, "app"), aliases{}
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return nil, err
	}
	lines, shift := strings.Split(string(p.source), "\n"), -1
	for _, step := range p.steps {
		var update []string
		c := step.command
		if c == nil {
			err = s.note(ctx, step)
		} else {
			update, err = s.command(ctx, c)
		}
		if update != nil {
			lines = slices.Replace(lines, c.shownAt+shift, c.shownAt+shift+len(c.shown), update...)
			shift += len(update) - len(c.shown)
		}
		if err != nil {
			err = fmt.Errorf("%s:%d: %w", p.Name, step.line, err)
			break
		}
	}
	return []byte(strings.Join(lines, "\n")), err
}

func (s *Shell) note(ctx context.Context, step step) error {
	switch step.note {
	case "setup":
		_, err := s.exec(ctx, step.text, 0)
		return err
	case saveFile:
		name, mode := filepath.Join(s.dir, step.text), os.FileMode(0o644)
		if strings.HasPrefix(step.body, "#!") {
			mode = 0o755
		}
		return errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(step.body), mode))
	}
	if do := s.Notes[step.note]; do != nil {
		return do(s, step.text)
	}
	return fmt.Errorf("the note %q is unknown", step.note)
}

var trailingSpace = regexp.MustCompile(`(?m)[ \t]+$`)

// command runs c, and checks its output. If the output differs and Rewrite is set, it returns the
// lines that replace those in the page.
func (s *Shell) command(ctx context.Context, c *command) (update []string, err error) {
	got, err := s.exec(ctx, c.script, c.status)
	if err != nil || c.shownAt == 0 {
		return nil, err
	}
	got = trailingSpace.ReplaceAllString(strings.ReplaceAll(got, s.Home, shownHome), "")
	if got != "" {
		got = strings.TrimSuffix(got, "\n") + "\n"
	}
	if s.aliases.match(c.shown, got) {
		return nil, nil
	}
	got = s.aliases.restore(got)
	if !s.Rewrite {
		return nil, fmt.Errorf("%sprints something else; `make docs` puts that in the page\n%s",
			c.script, udiff.Unified("shown", "real", strings.Join(append(c.shown, ""), "\n"), got))
	}
	update = strings.Split(got, "\n")
	return update[:len(update)-1], nil
}

// exec runs a script, which must exit with status, and returns all that it printed.
func (s *Shell) exec(ctx context.Context, script string, status int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	const keep = `state=$1; shift; [ ! -e "$state" ] || . "$state"; trap 'export -p >"$state"; pwd >"$state.dir"' EXIT; set -a -e -o pipefail` + "\n"
	state := s.Home + ".shell"
	cmd := exec.CommandContext(ctx, "bash", "-c", keep+s.aliases.resolve(script), "bash", state)
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = s.dir, s.Env, &syscall.SysProcAttr{Setsid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		return "", err
	}
	if got := cmd.ProcessState.ExitCode(); got != status {
		return "", fmt.Errorf("%s\nexits %d, not %d:\n%s", strings.TrimSpace(script), got, status, out)
	}
	dir, err := os.ReadFile(state + ".dir")
	s.dir = strings.TrimSuffix(string(dir), "\n")
	return string(out), err
}
