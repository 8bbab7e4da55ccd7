package stdio

import (
	"errors"
	"io"
	"os"
	"os/signal"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Interactive reports whether both streams are terminals, and this process is in the foreground.
func Interactive(stdin *os.File, stdout io.Writer) bool {
	out, isFile := stdout.(*os.File)
	return stdin != nil && isFile && term.IsTerminal(int(stdin.Fd())) && term.IsTerminal(int(out.Fd())) && !inBackground(stdin)
}

func inBackground(terminal *os.File) bool {
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && int32(group) != int32(unix.Getpgrp())
}

// OpenTerminal is Open for Interactive streams. control and tty are the two ends of a new
// pseudo-terminal, and the Set takes ownership of both. The command gets tty. The user's terminal
// is in raw mode until Close, so that every key reaches the command.
func OpenTerminal(control, tty, stdin *os.File, stdout, stderr, log io.Writer) (*Set, error) {
	s := &Set{Stdin: tty, Stdout: tty, Stderr: tty, log: log, drained: make(chan struct{})}
	s.outputs = []output{{from: control, commandEnd: tty, to: stdout}}
	var err error
	if !sameDestination(stdout, stderr) {
		s.Stderr, err = s.openOutput(stderr)
	}
	saved, rawErr := term.MakeRaw(int(stdin.Fd()))
	if rawErr == nil {
		s.terminal = &terminal{host: stdin, control: control, saved: saved, resized: make(chan os.Signal, 1)}
		signal.Notify(s.terminal.resized, unix.SIGWINCH)
	}
	if err := errors.Join(err, rawErr, pty.InheritSize(stdin, control)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// A terminal forwards keys and size changes from the user's terminal to the command's. Its methods
// accept nil.
type terminal struct {
	host, control *os.File
	saved         *term.State
	resized       chan os.Signal
}

func (t *terminal) start() {
	if t == nil {
		return
	}
	go func() { _, _ = io.Copy(t.control, foreground{t.host}) }()
	go func() {
		for range t.resized {
			_ = pty.InheritSize(t.host, t.control) // It fails only once the command has ended.
		}
	}()
}

func (t *terminal) close() {
	if t == nil {
		return
	}
	signal.Stop(t.resized)
	close(t.resized)
	_ = term.Restore(int(t.host.Fd()), t.saved)
}
