package main

import (
	"errors"
	"io"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"agentflow/sandbox"
)

func TestOwnTerminal(t *testing.T) { testOwnTerminal(t, "--backend="+string(sandbox.Native())) }

func testOwnTerminal(t *testing.T, backend string) {
	t.Parallel()
	control, tty, err := pty.Open()
	check(t, err)
	defer control.Close()
	check(t, pty.Setsize(control, &pty.Winsize{Rows: 30, Cols: 90}))
	before, err := term.GetState(int(tty.Fd()))
	check(t, err)
	c := newProject(t).command("launch", backend, "--", "sh", "-c", `
		trap 'echo "now $(stty size)"; resized=1' WINCH
		echo "first $(stty size)"; until [ "$resized" ]; do sleep 0.05; done
		stty raw -echo; echo raw; echo "key $(head -c 1 | od -An -tx1)"; exit 5`)
	c.Stdin, c.Stdout, c.Stderr, c.SysProcAttr = tty, tty, tty, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	go func() { _, _ = io.Copy(&c.stdout, control) }()
	c.start().await("first 30 90")
	check(t, pty.Setsize(control, &pty.Winsize{Rows: 40, Cols: 100}))
	c.await("now 40 100").await("raw")
	// Ctrl-C is the command's to handle, and arrives with no Enter.
	_, err = control.WriteString("\x03")
	check(t, err)
	c.exits(5)
	eventually(t, "the key is shown", func() bool { return strings.Contains(c.output(), " 03") })
	if runtime.GOOS == "linux" { // macOS revokes a terminal whose session has ended.
		after, err := term.GetState(int(tty.Fd()))
		check(t, errors.Join(err, tty.Close()))
		want(t, "the person's terminal", *after, *before)
	}
}
