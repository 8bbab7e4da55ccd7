package stdio

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
)

var check = testenv.Check

// start returns the command's own copies of its output pipes.
func start(t *testing.T, s *Set) (stdout, stderr *os.File) {
	dup := func(f *os.File) *os.File {
		fd, err := syscall.Dup(int(f.Fd()))
		check(t, err)
		return os.NewFile(uintptr(fd), "copy")
	}
	stdout, stderr = dup(s.Stdout), dup(s.Stderr)
	s.Start()
	t.Cleanup(s.Close)
	return stdout, stderr
}

func TestOneDestinationKeepsItsOrder(t *testing.T) {
	var out, log bytes.Buffer
	s, err := Open(nil, &out, &out, &log)
	check(t, err)
	stdout, stderr := start(t, s)
	for range 100 {
		_, _ = stdout.WriteString("o")
		_, _ = stderr.WriteString("e")
	}
	check(t, errors.Join(stdout.Close(), stderr.Close()))
	<-s.Drained()
	if want := strings.Repeat("oe", 100); out.String() != want || log.String() != want || s.Lost() != nil {
		t.Errorf("got %q, logged %q, lost: %v", &out, &log, s.Lost())
	}
	if input, err := io.ReadAll(s.Stdin); len(input) != 0 || err != nil {
		t.Errorf("no input read as %q, %v", input, err)
	}
}

type writerFunc func(p []byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestFailingDestination(t *testing.T) {
	for _, c := range []struct {
		failure     error
		keepReading bool
		write, lost error
	}{
		{syscall.EPIPE, false, syscall.EPIPE, nil},
		{syscall.ENOSPC, false, syscall.EPIPE, syscall.ENOSPC},
		{syscall.EPIPE, true, nil, nil},
	} {
		s, err := Open(nil, writerFunc(func([]byte) (int, error) { return 0, c.failure }), nil, io.Discard)
		check(t, err)
		s.KeepReading = c.keepReading
		stdout, stderr := start(t, s)
		_, err = stdout.Write(make([]byte, 4<<20))
		check(t, errors.Join(stdout.Close(), stderr.Close()))
		<-s.Drained()
		if !errors.Is(err, c.write) || !errors.Is(s.Lost(), c.lost) {
			t.Errorf("%+v: the write gave %v, and Lost %v", c, err, s.Lost())
		}
	}
}

func TestSlowReaderIsNoticed(t *testing.T) {
	read, write := io.Pipe()
	defer read.Close()
	s, err := Open(nil, write, nil, io.Discard)
	check(t, err)
	stdout, stderr := start(t, s)
	if s.Passing() {
		t.Error("nothing was written, and yet something is passing")
	}
	_, err = stdout.WriteString("ab")
	check(t, errors.Join(err, stdout.Close(), stderr.Close()))
	_, err = read.Read(make([]byte, 1))
	check(t, err)
	if !s.Passing() || s.Lost() == nil {
		t.Errorf("while the reader holds output up, Passing is %v and Lost %v", s.Passing(), s.Lost())
	}
}

func TestFlushTapsAllThatWasWritten(t *testing.T) {
	s, err := Open(nil, nil, io.Discard, io.Discard)
	check(t, err)
	var tapped atomic.Int64
	s.Tap = func() io.Writer {
		return writerFunc(func(p []byte) (int, error) {
			time.Sleep(time.Millisecond)
			tapped.Add(int64(len(p)))
			return len(p), nil
		})
	}
	stdout, stderr := start(t, s)
	for round := range int64(50) {
		_, outErr := stdout.Write(make([]byte, 100_000))
		_, errErr := stderr.WriteString("e")
		check(t, errors.Join(outErr, errErr))
		s.Flush(t.Context())
		if tapped.Load() != (round+1)*100_001 {
			t.Fatalf("round %d: %d bytes were tapped", round, tapped.Load())
		}
	}
	check(t, errors.Join(stdout.Close(), stderr.Close()))
	<-s.Drained()
	s.Flush(t.Context())
	check(t, s.Lost())
}

func TestFileIsGivenAsAPipeAndLeftAfterWhatWasRead(t *testing.T) {
	name := filepath.Join(t.TempDir(), "input")
	check(t, os.WriteFile(name, bytes.Repeat([]byte("0123456789"), 100_000), 0o600))
	file, err := os.Open(name)
	check(t, err)
	defer file.Close()
	for _, want := range []string{"012", "345"} {
		s, err := Open(file, nil, nil, io.Discard)
		check(t, err)
		s.Start()
		got := make([]byte, 3)
		_, err = io.ReadFull(s.Stdin, got)
		info, statErr := s.Stdin.Stat()
		check(t, errors.Join(err, statErr))
		s.Close()
		if string(got) != want || info.Mode().Type() != os.ModeNamedPipe {
			t.Errorf("read %q from a %v, want %q", got, info.Mode(), want)
		}
	}
}
