package wait

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/shell"
	"agentflow/internal/run/contract"
)

// A condition is a predicate in one role, with what is known about it so far.
type condition struct {
	contract.Predicate
	role    string
	pattern *pattern
	// held is set once a success or failure predicate has been true, and is never cleared.
	held atomic.Bool
	// lastError is why the latest poll gave no answer, or nil if it gave one.
	lastError atomic.Pointer[error]

	polling sync.Mutex
	// needsChange is set if the predicate holds only once its file differs from stamp.
	needsChange bool
	// stamp is the file's earlier state, and nil until that is known.
	stamp *fsutil.Stamp
}

func (p *condition) isProgress() bool { return p.role == contract.Progress }

// polled reports whether p must be polled: it tests a file, a command or a port.
func (p *condition) polled() bool {
	return p.Kind != contract.Output && p.Kind != contract.Exit && p.Kind != contract.Report
}

// pollOnce evaluates p once, within the contract's Timeout, and records the result.
func (w *watch) pollOnce(ctx context.Context, p *condition) {
	p.polling.Lock()
	defer p.polling.Unlock()
	if p.held.Load() {
		return
	}
	limited, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	holds, err := w.evaluate(limited, p)
	holds, err = w.discountOldServer(p, holds, err)
	// A dial has its own timer for the deadline, and can fail before either context has ended.
	timedOut := ended(limited) != nil
	switch {
	case err == nil:
		p.lastError.Store(nil)
		if holds {
			w.saw(p)
		}
	case ctx.Err() != nil: // The wait is over.
	case timedOut:
		p.lastError.Store(new(fmt.Errorf("no answer within %s", w.Timeout)))
	default:
		p.lastError.Store(&err)
	}
}

// evaluate reports whether a polled predicate is true now. An error means that this is unknown.
func (w *watch) evaluate(ctx context.Context, p *condition) (bool, error) {
	switch p.Kind {
	case contract.Command:
		argv, err := shell.Argv(p.Value)
		if err != nil {
			return false, err
		}
		status, err := w.Site.Run(ctx, argv, w.LookEnv)
		if err == nil && status >= 126 && status <= 128+64 {
			err = fmt.Errorf("status %d: a program is missing, cannot be run or was killed", status)
		}
		return status == 0, err
	case contract.TCP:
		conn, err := w.Site.Dial(ctx, p.Value)
		if err == nil {
			_ = conn.Close()
		}
		return err == nil, ignoreAbsent(err)
	case contract.HTTP:
		holds, err := w.get(ctx, p.Value)
		return holds, ignoreAbsent(err)
	}
	stamp, err := w.Site.Stat(ctx, p.Value)
	if doubt := ignoreAbsent(err); doubt != nil {
		return false, doubt
	}
	// Ignore the change time and the mode: a new hard link or a chmod does not change the content.
	stamp.Changed, stamp.Mode = 0, 0
	changed := p.stamp != nil && *p.stamp != stamp
	// Success keeps its first stamp, so that an old file does not count for being moved away and back.
	if p.stamp == nil || p.role != contract.Success {
		p.stamp = &stamp
	}
	return err == nil && (changed || !p.needsChange), nil
}

// ignoreAbsent returns nil for a missing file or a refused connection, which only mean that the
// predicate is false. It returns any other error unchanged.
func ignoreAbsent(err error) error {
	if fsutil.Absent(err) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil
	}
	return err
}

type dialError struct{ error }

// get reports whether url answers with a 2xx status. It reads no body.
func (w *watch) get(ctx context.Context, url string) (bool, error) {
	client := http.Client{
		Transport: &http.Transport{
			Proxy: w.Proxy, DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
			// Dial with ctx, because the context that the transport passes outlives the request.
			DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
				conn, err := w.Site.Dial(ctx, address)
				if err != nil {
					return nil, dialError{err}
				}
				return conn, nil
			},
		},
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.URL.Host != via[0].URL.Host || len(via) > 10 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return false, err
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[dialError](err); ok {
		return false, failure.error
	} else if err != nil {
		// The error is not passed on. It may quote the server, and this text is stored on the task.
		return false, errors.New("the answer was not valid HTTP, or its certificate is not trusted")
	}
	_ = response.Body.Close()
	return response.StatusCode/100 == 2, nil
}
