package hosttool

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

func TestFindPassesOverWhatAWorkerCouldWrite(t *testing.T) {
	workspace, host, links := t.TempDir(), t.TempDir(), t.TempDir()
	bin := filepath.Join(workspace, "bin")
	check(t, os.Mkdir(bin, 0o755))
	for _, dir := range []string{bin, host} {
		check(t, os.WriteFile(filepath.Join(dir, "tool"), []byte("#!/bin/sh\n"), 0o755))
	}
	check(t, os.Symlink(bin, filepath.Join(links, "into")))
	check(t, os.Symlink(host, filepath.Join(workspace, "through")))
	check(t, os.Symlink(filepath.Join(bin, "tool"), filepath.Join(links, "tool")))

	for name, entry := range map[string]string{
		"inside":           bin,
		"a link into it":   filepath.Join(links, "into"),
		"a link inside":    filepath.Join(workspace, "through"),
		"a linked program": links,
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("PATH", entry+":"+host)
			if got, err := Find("tool", t.TempDir()); got != filepath.Join(entry, "tool") {
				t.Errorf("for another workspace: %q, %v", got, err)
			}
			if got, err := Find("tool", workspace); got != filepath.Join(host, "tool") {
				t.Errorf("for this workspace: %q, %v", got, err)
			}
			t.Setenv("PATH", entry)
			if _, err := Find("tool", workspace); !errors.Is(err, exec.ErrNotFound) || !strings.Contains(err.Error(), "a worker could replace") {
				t.Errorf("with nothing else on PATH: %v", err)
			}
		})
	}
	t.Setenv("PATH", "bin::.:"+bin+":"+host+":"+workspace+"-other")
	if got, want := Path(workspace), host+":"+workspace+"-other"; got != want {
		t.Errorf("Path is %q, want %q", got, want)
	}
}

func shell(script string) Command {
	return Command{Path: "/bin/sh", Args: []string{"-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Timeout: time.Minute}
}

func TestOutputKeepsStatusAndTheEndOfStderr(t *testing.T) {
	c := shell(`cat; head -c 100000 /dev/zero | tr '\0' x >&2; echo the cause >&2; exit 13`)
	c.Stdin = []byte("input")
	out, err := c.Output(t.Context())
	if string(out) != "input" || Status(err) != 13 {
		t.Fatalf("got %q and status %d", out, Status(err))
	}
	if text := err.Error(); !strings.HasSuffix(text, "the cause") || len(text) > maxStderr+100 {
		t.Errorf("the error has %d bytes and ends %q", len(text), text[len(text)-20:])
	}
}

func TestNoEnvironmentIsInherited(t *testing.T) {
	t.Setenv("SECRET", "made-up")
	out, err := Command{Path: "/usr/bin/env", Timeout: time.Minute}.Output(t.Context())
	if err != nil || len(out) != 0 {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestDeadline(t *testing.T) {
	c := shell("sleep 1000")
	c.Timeout = 20 * time.Millisecond
	if _, err := c.Output(t.Context()); !errors.Is(err, context.DeadlineExceeded) || Status(err) != -1 {
		t.Errorf("got %v", err)
	}
}

// A process that survived would hold stdout open, and reading would then end
// with a time-out instead of the end of the file.
func TestNothingInTheGroupSurvives(t *testing.T) {
	if _, err := shell("sleep 1000 &").Output(t.Context()); err != nil {
		t.Errorf("after a clean exit: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var group int
	var readErr error
	err := shell("trap '' TERM; sleep 1000 & echo $$; wait").Stream(ctx, func(r io.Reader) error {
		line, _ := bufio.NewReader(r).ReadString('\n')
		pid, _ := strconv.Atoi(strings.TrimSpace(line))
		group, _ = syscall.Getpgid(pid)
		cancel()
		_, readErr = io.Copy(io.Discard, r)
		return readErr
	})
	if !errors.Is(err, context.Canceled) || readErr != nil {
		t.Errorf("after cancelling: %v; reading: %v", err, readErr)
	}
	if group <= 0 || group == syscall.Getpgrp() {
		t.Errorf("the program ran in group %d, and the test in %d", group, syscall.Getpgrp())
	}
}
