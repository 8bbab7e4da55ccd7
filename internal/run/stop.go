package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"agentflow/internal/base/finding"
)

// stopName is the named pipe, in a run's folder, through which the run is asked to stop. A process
// id is not used for this, because it could be reused by another process.
const stopName = "stop"

// OnStop listens for a request from Stop, and calls stop when one arrives. Calling done ends the
// listening.
func (r *Journal) OnStop(stop func()) (done func(), err error) {
	name := filepath.Join(r.Dir, stopName)
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		return func() {}, &fs.PathError{Op: "mkfifo", Path: name, Err: err}
	}
	pipe, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return func() {}, err
	}
	go func() {
		request := []byte{0}
		_, _ = pipe.Read(request)
		if request[0] != 0 {
			stop()
		}
	}()
	return func() {
		// Write to the pipe to end the goroutine. On macOS, closing a named pipe does not interrupt
		// a read.
		_, _ = pipe.Write([]byte{0})
		_, _ = pipe.Close(), os.Remove(name)
	}, nil
}

// Stop asks a run to end, as an interrupt would, and waits until it is not live.
func Stop(ctx context.Context, stateDir, id string, within time.Duration) error {
	for asked, limit := false, time.After(within); ; {
		if live, err := Live(stateDir, id); err != nil || !live {
			return err
		}
		// Keep trying, because the pipe has no reader at the very start and end of a run.
		asked = asked || askToStop(filepath.Join(runsIn(stateDir), id, stopName)) == nil
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-limit:
			return finding.Finding{
				Code: finding.RunBusy, Problem: fmt.Sprintf("run %s has not ended within %s", id, within),
				Next: "if its launcher is suspended, let it continue; or kill it, and run: agentflow runs recover",
			}
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func askToStop(name string) error {
	pipe, err := os.OpenFile(name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_, err = pipe.Write([]byte{1})
	return errors.Join(err, pipe.Close())
}
