// Package stdio connects a confined command to the caller's standard streams through pipes. Giving
// the command a terminal, a socket or a file directly would open a way out of the sandbox. It would
// also keep the launcher from noticing that the command has gone silent.
package stdio

import (
	"errors"
	"io"
	"os"
	"reflect"
	"sync"
	"sync/atomic"

	"agentflow/internal/base/redact"
)

// A Set is the three streams of one command.
type Set struct {
	// Stdin, Stdout and Stderr are the ends of the pipes to give to the command.
	Stdin, Stdout, Stderr *os.File
	// KeepReading says what happens when a destination fails. If it is set, output goes on to the
	// log alone. Otherwise the command gets SIGPIPE. Set it before Start.
	KeepReading bool
	// Tap is optional, and is called by Start once for each output stream. The writer that it
	// returns gets the stream's bytes before the destination does.
	Tap func() io.Writer
	// Secrets are withheld from the log, and not from the destinations. Set it before Start.
	Secrets redact.Secrets

	input    *input
	terminal *terminal
	outputs  []output
	log      io.Writer
	drained  chan struct{}
	failure  atomic.Pointer[error]

	relays []*relay
	// passing counts the writes that are in progress.
	passing atomic.Int64
}

type output struct {
	from, commandEnd *os.File
	to               io.Writer
}

// Open makes the pipes. Any of stdin, stdout and stderr may be nil.
func Open(stdin *os.File, stdout, stderr, log io.Writer) (*Set, error) {
	s := &Set{log: log, drained: make(chan struct{})}
	var inErr, outErr, errErr error
	s.Stdin, s.input, inErr = openInput(stdin)
	s.Stdout, outErr = s.openOutput(stdout)
	// If both streams have the same destination, they share one pipe, which keeps their output in
	// order.
	s.Stderr = s.Stdout
	if !sameDestination(stdout, stderr) {
		s.Stderr, errErr = s.openOutput(stderr)
	}
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Set) openOutput(to io.Writer) (*os.File, error) {
	if to == nil {
		to = io.Discard
	}
	r, w, err := os.Pipe()
	s.outputs = append(s.outputs, output{from: r, commandEnd: w, to: to})
	return w, err
}

func sameDestination(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if !okA || !okB {
		return a == nil && b == nil || a != nil && reflect.TypeOf(a).Comparable() && a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Start begins to copy the streams. Call it after the command has been started, since it closes
// this process's copies of the command's output ends.
func (s *Set) Start() {
	s.input.start()
	s.terminal.start()
	var relays sync.WaitGroup
	for _, o := range s.outputs {
		_ = o.commandEnd.Close()
		r := &relay{set: s, from: o.from, to: o.to, tap: io.Discard, flushed: make(chan struct{}, 1), ended: make(chan struct{})}
		// Each stream is redacted alone, since the other could write into the middle of a secret.
		r.log = s.Secrets.Writer(s.log)
		if s.Tap != nil {
			r.tap = s.Tap()
		}
		s.relays = append(s.relays, r)
		relays.Go(r.run)
	}
	go func() {
		relays.Wait()
		close(s.drained)
	}()
}

// Passing reports whether a write to a destination is in progress. It stays true while a slow
// reader blocks the command.
func (s *Set) Passing() bool { return s.passing.Load() > 0 }

// Drained is closed when all output has been passed on.
func (s *Set) Drained() <-chan struct{} { return s.drained }

// Lost returns why some output did not reach its destination, such as a full disk, or nil. A reader
// that closed the pipe, as head does, is not an error.
func (s *Set) Lost() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	select {
	case <-s.drained:
		return nil
	default:
		return errors.New("its reader did not take it in time")
	}
}

// Close ends the relays.
func (s *Set) Close() {
	s.input.close()
	s.terminal.close()
	for _, o := range s.outputs {
		_, _ = o.from.Close(), o.commandEnd.Close()
	}
}
