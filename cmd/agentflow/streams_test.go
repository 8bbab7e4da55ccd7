package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

func TestBytesPassThrough(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	data := bytes.Repeat(every, 4096)
	c := p.command("launch", "--", "sh", "-c", `cat; printf '\033[31m\377' >&2`)
	c.Stdin = bytes.NewReader(data)
	c.start().exits(0)
	want(t, "stdout is stdin", c.stdout.String() == string(data), true)
	want(t, "stderr", c.stderr.String(), "\x1b[31m\xff")

	args := []string{"", " ", "--json", "--", "$HOME", "a\nb", "\xff\xfe", string(every[1:])}
	c = p.start(append([]string{"launch", "--", "printf", "[%s]"}, args...)...).exits(0)
	want(t, "arguments", c.output(), "["+strings.Join(args, "][")+"]")
}

func TestFileAsInputIsLeftWhereTheCommandStopped(t *testing.T) {
	t.Parallel()
	p := newProject(t, "lines", "one\ntwo\nthree\n")
	file, err := os.Open(filepath.Join(p.dir, "lines"))
	check(t, err)
	defer file.Close()
	for _, line := range []string{"one\n", "two\n"} {
		c := p.command("launch", "--", "sh", "-c", "read line; echo $line")
		c.Stdin = file
		want(t, "line", c.start().exits(0).output(), line)
	}
}

// onTerminal starts a call in the foreground of a new terminal.
func onTerminal(c *call) *call {
	outer, inner, err := pty.Open()
	check(c.t, err)
	defer inner.Close()
	c.Stdin, c.Stdout, c.Stderr, c.input = inner, inner, inner, outer
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	go func() { _, _ = io.Copy(&c.stdout, outer) }()
	return c.start()
}

// shows is await for a terminal, whose last output may follow the call's end.
func (c *call) shows(text string) *call {
	c.t.Helper()
	eventually(c.t, "the terminal shows "+text, func() bool { return strings.Contains(c.output(), text) })
	return c
}

// Only launch -- COMMAND gets a terminal, and TestOwnTerminal shows that it is its own.
func TestAManifestsWorkerGetsNoTerminal(t *testing.T) {
	t.Parallel()
	const script = `read line; test -t 0 || test -t 1 || test -t 2 || (: </dev/tty) 2>/dev/null || echo "no terminal, got $line"`
	p := newProject(t, "agentflow.yaml", "command: [sh, worker.sh]\n", "worker.sh", script)
	onTerminal(p.command("launch")).send("typed").exits(0).shows("no terminal, got typed")

	c := onTerminal(p.command("launch", "--", "sh", "-c", "echo READY; sleep 300")).shows("READY")
	c.send("\x03").exits(130)
}

func TestTrustAsksOnATerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "command: [\"true\"]\nenv: TOKEN\n")
	for _, answer := range []string{"", "no"} {
		onTerminal(p.command("trust")).shows("see the variable TOKEN").shows("[y/N]").send(answer).exits(1)
	}
	onTerminal(p.command("trust")).shows("[y/N]").signal(syscall.SIGINT).exits(130)
	p.start("launch").exits(125).await("consent-needed")
	onTerminal(p.command("trust")).shows("[y/N]").send("y").exits(0)
	p.start("launch").exits(0)
}

func closedPipe(t *testing.T) *os.File {
	read, write, err := os.Pipe()
	check(t, err)
	check(t, read.Close())
	t.Cleanup(func() { _ = write.Close() })
	return write
}

func TestClosedOutputEndsAPlainCommand(t *testing.T) {
	t.Parallel()
	c := newProject(t).command("launch", "--", "yes")
	c.Stdout = closedPipe(t)
	want(t, "stderr", c.start().exits(128+int(syscall.SIGPIPE)).output(), "")
}

func TestUndeliveredOutputIsAFailure(t *testing.T) {
	t.Parallel()
	p := newProject(t, "file", "")
	launch := func(flag int) *call {
		file, err := os.OpenFile(filepath.Join(p.dir, "file"), flag, 0)
		check(t, err)
		defer file.Close()
		c := p.command("launch", "--", "echo", "result")
		c.Stdout = file
		return c.start()
	}
	launch(os.O_WRONLY).exits(0)
	launch(os.O_RDONLY).exits(1).await("the output was cut short")
}
