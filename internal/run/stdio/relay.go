package stdio

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// maxBuffered is the most that a pipe can be made to hold without privileges.
const maxBuffered = 1 << 20

// A relay passes one stream of output on.
type relay struct {
	set            *Set
	from           *os.File
	to, tap        io.Writer
	flushed, ended chan struct{}
}

func (r *relay) run() {
	defer close(r.ended)
	// When the reader has gone, closing gives the command its SIGPIPE.
	defer r.from.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := r.from.Read(buffer)
		switch {
		case err == nil:
			err = r.pass(buffer[:n])
		case errors.Is(err, os.ErrDeadlineExceeded):
			err = r.flush(buffer)
		// A terminal's end is an error to read, where a pipe's is none.
		case !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EIO):
			r.set.failure.Store(new(err))
		}
		if err != nil {
			return
		}
	}
}

// pass returns an error if no more is to be read.
func (r *relay) pass(p []byte) error {
	_, _ = r.tap.Write(p)
	r.set.passing.Add(1)
	defer r.set.passing.Add(-1)
	_, _ = r.set.log.Write(p) // The log reports its own errors.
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

// flush passes on what the pipe holds, and does not wait for more.
func (r *relay) flush(buffer []byte) error {
	raw, err := r.from.SyscallConn()
	err = errors.Join(err, r.from.SetReadDeadline(time.Time{}))
	for total := 0; err == nil && total < maxBuffered; {
		var n int
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buffer) })
		if n <= 0 {
			break
		}
		total, err = total+n, r.pass(buffer[:n])
	}
	select {
	case r.flushed <- struct{}{}:
	default:
	}
	return err
}

// Flush returns once all that the command has written so far has been tapped,
// or ctx has ended. It is for one goroutine.
func (s *Set) Flush(ctx context.Context) {
	for _, r := range s.relays {
		// A deadline in the past interrupts the relay between two reads.
		if r.from.SetReadDeadline(time.Unix(1, 0)) != nil {
			continue // It has ended.
		}
		select {
		case <-r.flushed:
		case <-r.ended:
		case <-ctx.Done():
		}
	}
}
