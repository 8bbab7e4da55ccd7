package hosttool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"agentflow/internal/base/fsutil"
)

const (
	// grace is the time between TERM and KILL, in which a program can remove its lock files.
	grace = 2 * time.Second
	// maxStderr is how much of the end of stderr an Error keeps.
	maxStderr = 4096
)

// A Command is one run of a host program. The program gets its own process group and no terminal,
// so Ctrl-C reaches it only through the context. The whole group is killed when the run ends.
type Command struct {
	Path string
	Args []string
	Dir  string
	// Env is the whole environment. Nil means an empty one.
	Env     []string
	Stdin   []byte
	Timeout time.Duration
}

// An Error is a run that did not exit 0.
type Error struct {
	Program string
	// Status is the exit status, or -1 if the program did not end by itself.
	Status int
	// Stderr is the end of the program's error output. It is untrusted text.
	Stderr string
	// Err wraps the context's error if the run was cut short.
	Err error
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("%s: %v", e.Program, e.Err)
	}
	return fmt.Sprintf("%s: %v: %s", e.Program, e.Err, e.Stderr)
}

func (e *Error) Unwrap() error { return e.Err }

// Status returns the exit status in an error from Output or Stream. It returns 0 for nil, and -1 if
// the error has no status.
func Status(err error) int {
	if err == nil {
		return 0
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return -1
}

// Output runs the program and returns its stdout, even with an error.
func (c Command) Output(ctx context.Context) ([]byte, error) {
	var out bytes.Buffer
	err := c.Stream(ctx, func(r io.Reader) error {
		_, err := out.ReadFrom(r)
		return err
	})
	return out.Bytes(), err
}

// Stream runs the program while read consumes its stdout. If both fail, Stream returns the
// program's error, which usually explains why read failed.
func (c Command) Stream(ctx context.Context, read func(io.Reader) error) error {
	late := fmt.Errorf("no answer within %v: %w", c.Timeout, context.DeadlineExceeded)
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, late)
	defer cancel()
	var stderr tail
	outPipe, outDone, err := consume(ctx, read)
	if err != nil {
		return err
	}
	errPipe, errDone, err := consume(ctx, stderr.fill)
	if err != nil {
		return errors.Join(err, outPipe.Close(), <-outDone)
	}
	status, err := c.run(ctx, outPipe, errPipe)
	readErr := errors.Join(outPipe.Close(), errPipe.Close(), <-outDone, <-errDone)
	if ctx.Err() != nil && (err != nil || readErr != nil) {
		status, err = -1, context.Cause(ctx)
	}
	if err != nil {
		return &Error{Program: filepath.Base(c.Path), Status: status, Stderr: strings.TrimSpace(string(stderr)), Err: err}
	}
	return readErr
}

func (c Command) run(ctx context.Context, stdout, stderr *os.File) (status int, err error) {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir, cmd.Env = c.Dir, append([]string{}, c.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(c.Stdin), stdout, stderr
	cmd.SysProcAttr, cmd.ExtraFiles = ownGroup(), fsutil.SharedLock(ctx)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = grace
	// The parent-death signal is sent when the thread that started the child exits, so keep that
	// thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return -1, err
	}
	err = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // The program succeeded without reading all of its input.
	}
	return cmd.ProcessState.ExitCode(), err
}

// consume returns the write end of a pipe that read drains, and a channel for read's result. With a
// pipe made by os/exec, Wait would either wait for the program's children or cut the output off.
// This pipe is never cut off before ctx ends.
func consume(ctx context.Context, read func(io.Reader) error) (*os.File, <-chan error, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	done := make(chan error, 1)
	go func() {
		defer r.Close()
		stop := context.AfterFunc(ctx, func() { _ = r.SetReadDeadline(time.Now().Add(3 * grace)) })
		defer stop()
		err := read(r)
		_, _ = io.Copy(io.Discard, r)
		done <- err
	}()
	return w, done, nil
}

// A tail keeps the last maxStderr bytes written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxStderr):]
	return len(p), nil
}

func (t *tail) fill(r io.Reader) error {
	_, err := io.Copy(t, r)
	return err
}
