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
	"agentflow/internal/run/contract"
)

// A probe is a predicate in one role.
type probe struct {
	contract.Predicate
	role    string
	pattern *pattern
	// held stays set once a success or failure predicate has held.
	held atomic.Bool
	// doubt is why the latest look gave no answer.
	doubt atomic.Pointer[error]

	looking sync.Mutex
	// stamp is the file's last state, and nil until that is known.
	stamp *fsutil.Stamp
}

func (p *probe) isProgress() bool { return p.role == contract.Progress }

func (p *probe) polled() bool {
	return p.Kind != contract.Output && p.Kind != contract.Exit && p.Kind != contract.Report
}

// compares reports whether p needs to know how its file was. A file that merely
// stays there is no progress.
func (p *probe) compares() bool {
	return p.Kind == contract.Changed || p.Kind == contract.File && p.isProgress()
}

// look evaluates p once, within the contract's limit on one look.
func (w *watch) look(ctx context.Context, p *probe) {
	p.looking.Lock()
	defer p.looking.Unlock()
	if p.held.Load() {
		return
	}
	limited, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	holds, err := w.evaluate(limited, p)
	switch {
	case err == nil:
		p.doubt.Store(nil)
		if holds {
			w.saw(p)
		}
	case ctx.Err() != nil: // The wait is over.
	case limited.Err() != nil:
		p.doubt.Store(new(fmt.Errorf("no answer within %s", w.Timeout)))
	default:
		p.doubt.Store(&err)
	}
}

func (w *watch) evaluate(ctx context.Context, p *probe) (bool, error) {
	switch p.Kind {
	case contract.Command:
		status, err := w.Site.Run(ctx, []string{"/bin/sh", "-e", "-c", p.Value}, w.LookEnv)
		if err == nil && status >= 126 && status <= 128+64 {
			err = fmt.Errorf("status %d: a program is missing, cannot be run or was killed", status)
		}
		return status == 0, err
	case contract.TCP:
		conn, err := w.Site.Dial(ctx, p.Value)
		if err == nil {
			_ = conn.Close()
		}
		return err == nil, unlessAbsent(err)
	case contract.HTTP:
		holds, err := w.get(ctx, p.Value)
		return holds, unlessAbsent(err)
	}
	stamp, err := w.Site.Stat(ctx, p.Value)
	if doubt := unlessAbsent(err); doubt != nil {
		return false, doubt
	}
	// A new link or mode is no change of content.
	stamp.Changed, stamp.Mode = 0, 0
	changed := p.stamp != nil && *p.stamp != stamp
	p.stamp = &stamp
	return err == nil && (changed || !p.compares()), nil
}

// unlessAbsent drops the errors that are a plain no.
func unlessAbsent(err error) error {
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
			// The transport's own context outlives the request.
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
		// The error may quote the server, and a reason goes into the task.
		return false, errors.New("the answer was not valid HTTP, or its certificate is not trusted")
	}
	_ = response.Body.Close()
	return response.StatusCode/100 == 2, nil
}
