package stdio

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"agentflow/internal/base/redact"
)

// maxBuffered is the largest capacity that an unprivileged process can give a pipe.
const maxBuffered = 1 << 20

// A relay copies one output stream of the command to its tap, the log and its destination.
type relay struct {
	set            *Set
	from           *os.File
	to, tap        io.Writer
	log            *redact.Writer
	flushed, ended chan struct{}
}

func (r *relay) run() {
	defer close(r.ended)
	defer func() { _ = r.log.Flush() }() // The log reports its own errors.
	// If the destination's reader has gone, closing the pipe gives the command a SIGPIPE.
	defer r.from.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := r.from.Read(buffer)
		switch {
		case err == nil:
			err = r.pass(buffer[:n])
		case errors.Is(err, os.ErrDeadlineExceeded):
			err = r.flush(buffer)
		// At its end a pipe returns EOF, and a terminal returns EIO. Neither is a failure.
		case !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EIO):
			r.set.failure.Store(new(err))
		}
		if err != nil {
			return
		}
	}
}

// pass writes p to the tap, the log and the destination. It returns an error if the relay should
// stop reading.
func (r *relay) pass(p []byte) error {
	_, _ = r.tap.Write(p)
	r.set.passing.Add(1)
	defer r.set.passing.Add(-1)
	_, _ = r.log.Write(p) // The log reports its own errors.
	_, err := r.to.Write(p)
	if err == nil {
		return nil
	}
	if !errors.Is(err, syscall.EPIPE) {
		r.set.failure.Store(new(err))
	}
	r.to = io.Discard
	if r.set.KeepReading {
		return nil
	}
	return err
}

// flush passes on what is in the pipe now, without waiting for more.
func (r *relay) flush(buffer []byte) error {
	raw, err := r.from.SyscallConn()
	err = errors.Join(err, r.from.SetReadDeadline(time.Time{}))
	for total := 0; err == nil && total < maxBuffered; {
		var n int
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
		if n <= 0 {
			break
		}
		total += n
		err = r.pass(buffer[:n])
	}
	select {
	case r.flushed <- struct{}{}:
	default:
	}
	return err
}

// Flush returns once everything that the command has written so far has reached the taps, or once
// ctx has ended. It must not be called concurrently.
func (s *Set) Flush(ctx context.Context) {
	for _, r := range s.relays {
		// A deadline in the past interrupts the relay between two reads.
		if r.from.SetReadDeadline(time.Unix(1, 0)) != nil {
			continue // The relay has ended.
		}
		select {
		case <-r.flushed:
		case <-r.ended:
		case <-ctx.Done():
		}
	}
}
