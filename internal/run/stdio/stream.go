// Package stdio connects a confined command to the caller's standard streams
// through pipes. A terminal, a socket or a file handed over directly would be a
// way out of the sandbox, and would hide the command's silence.
package stdio

import (
	"errors"
	"io"
	"os"
	"reflect"
	"sync"
	"sync/atomic"
)

// A Set is the three streams of one command.
type Set struct {
	// Stdin, Stdout and Stderr are the ends for the command.
	Stdin, Stdout, Stderr *os.File
	// KeepReading, if set before Start, sends output to the log alone once its
	// destination fails. Otherwise the command gets SIGPIPE.
	KeepReading bool
	// Tap, if set before Start, returns a writer for each stream of output,
	// which gets its bytes before its destination does.
	Tap func() io.Writer

	input    *input
	terminal *terminal
	outputs  []output
	log      io.Writer
	drained  chan struct{}
	failure  atomic.Pointer[error]

	relays []*relay
	// passing counts the writes under way.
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
	// One pipe for one destination keeps the two streams in order.
	s.Stderr = s.Stdout
	if !same(stdout, stderr) {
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

func same(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if !okA || !okB {
		return a == nil && b == nil || a != nil && reflect.TypeOf(a).Comparable() && a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Start begins to relay, once the command has its own copies of the pipes.
func (s *Set) Start() {
	s.input.start()
	s.terminal.start()
	var relays sync.WaitGroup
	for _, o := range s.outputs {
		_ = o.commandEnd.Close()
		r := &relay{set: s, from: o.from, to: o.to, tap: io.Discard, flushed: make(chan struct{}, 1), ended: make(chan struct{})}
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

// Passing reports whether output is on its way to its destination, as it stays
// while a slow reader holds the command up.
func (s *Set) Passing() bool { return s.passing.Load() > 0 }

// Drained is closed when all output has been passed on.
func (s *Set) Drained() <-chan struct{} { return s.drained }

// Lost says why output has not reached its destination, as on a full disk. A
// reader that went away, as head does, did not want it.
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
