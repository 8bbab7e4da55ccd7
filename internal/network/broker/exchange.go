package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// An exchange is one request that has a place in the budget, and its answer.
type exchange struct {
	broker *Broker
	route  *route
	host   string
	w      http.ResponseWriter
	size   int64 // of the request's body

	started  time.Time // zero until the request is sent
	billable bool      // the provider has the request, and has not refused it
	meter    meter
	redactor redactor
}

func (x *exchange) settle() {
	if !x.route.Model {
		return
	}
	var spent Usage
	if x.billable {
		spent = x.meter.usage(x.size)
	}
	x.broker.budget.settle(x.size, spent, x.billable && x.meter.estimated(), !x.started.IsZero())
}

func (x *exchange) send(worker context.Context, out *http.Request) {
	b := x.broker
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	defer context.AfterFunc(worker, func() { time.AfterFunc(b.linger, cancel) })()
	var written atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { written.Store(true) }}

	x.started = time.Now()
	// A Transport, unlike a Client, follows no redirects and keeps no cookies.
	resp, err := b.transport.RoundTrip(out.WithContext(httptrace.WithClientTrace(ctx, trace)))
	x.redactor = b.redactorFor(x.route, out.Header)
	if err != nil {
		x.billable = written.Load()
		fail(x.w, http.StatusBadGateway, "the provider did not answer: "+x.redactor.text(err.Error()))
		return
	}
	defer resp.Body.Close()
	x.billable = resp.StatusCode/100 == 2
	x.answer(resp)
}

func (x *exchange) answer(resp *http.Response) {
	switch status := resp.StatusCode; {
	case status == http.StatusUnauthorized && x.route.Authorize != nil:
		x.broker.budget.halt(Stop{Cause: KeyRejected, Detail: fmt.Sprintf("the key was rejected: %s answered 401", x.host)})
		refuse(x.w, status, "the key was rejected")
	case status == http.StatusProxyAuthRequired:
		refuse(x.w, http.StatusBadGateway, "the upstream proxy refused the operator's credential")
	case status >= 400:
		x.passError(resp)
	case status/100 != 2 && status != http.StatusNotModified:
		refuse(x.w, http.StatusBadGateway, fmt.Sprintf("the provider answered %d, and the broker follows no redirect or upgrade", status))
	case encoded(resp.Header):
		refuse(x.w, http.StatusBadGateway, "the provider compressed its answer unasked, so it cannot be checked")
	default:
		x.stream(resp)
	}
}

// passError passes an error answer on to the worker. It reads the whole body first, so that parts
// of a key can be redacted too.
func (x *exchange) passError(resp *http.Response) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes+1))
	x.meter.feed(body)
	x.checkLimit(resp)
	copyHeader(x.w.Header(), resp.Header, x.redactor.header)
	if err != nil || len(body) > maxErrorBytes || encoded(resp.Header) {
		x.w.Header().Del("Content-Encoding")
		fail(x.w, resp.StatusCode, "the provider's error is withheld: it is cut off, too long or compressed")
		return
	}
	x.w.WriteHeader(resp.StatusCode)
	x.write([]byte(x.redactor.text(string(body))))
}

// stream passes each piece on as it arrives. It goes on reading when the worker
// has gone, and the worker sees the end only after the usage is counted.
func (x *exchange) stream(resp *http.Response) {
	copyHeader(x.w.Header(), resp.Header, x.redactor.header)
	x.w.WriteHeader(resp.StatusCode)
	x.write(nil)
	buf := make([]byte, 32<<10)
	var pass, held, whole []byte
	for {
		n, err := resp.Body.Read(buf)
		x.meter.feed(buf[:n])
		x.checkLimit(resp)
		if x.route.Observe != nil && len(whole) <= maxObservedBytes {
			whole = append(whole, buf[:n]...)
		}
		pass, held = x.redactor.piece(append(held, buf[:n]...))
		x.write(pass)
		if errors.Is(err, io.EOF) {
			if x.route.Observe != nil && len(whole) <= maxObservedBytes {
				x.route.Observe(whole)
			}
			x.write(held)
			return
		}
		if err != nil {
			// A cut-off answer must not look whole.
			panic(http.ErrAbortHandler)
		}
	}
}

// write sends p to the worker at once. It ignores errors, because a failure cancels the worker's
// context.
func (x *exchange) write(p []byte) {
	control := http.NewResponseController(x.w)
	_ = control.SetWriteDeadline(time.Now().Add(workerTimeout))
	_, _ = x.w.Write(p)
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}

// checkLimit stops the run if the answer shows that the provider will refuse requests for some
// time. It ignores routes that are not model routes, such as counting tokens, because the work can
// go on without them.
func (x *exchange) checkLimit(resp *http.Response) {
	if !x.route.Model {
		return
	}
	now := time.Now()
	throttled := resp.StatusCode == http.StatusTooManyRequests
	row := x.broker.budget.throttled(throttled, x.started)
	if x.meter.quota == "" && !throttled && resp.StatusCode != http.StatusPaymentRequired {
		x.broker.lastLimit.Store(nil)
		return
	}
	at := retryAt(resp.Header, &x.meter, now)
	detail := fmt.Sprintf("%s answered %d", x.host, resp.StatusCode)
	switch {
	case x.meter.quota != "":
		detail += " with " + x.meter.quota
	case !throttled, at.Sub(now) > shortWait:
	case row > maxThrottled:
		detail += fmt.Sprintf(" %d times in a row", row)
	default:
		x.broker.lastLimit.Store(&Stop{Cause: UsageLimit, RetryAt: at, Detail: detail})
		return
	}
	x.broker.budget.halt(Stop{Cause: UsageLimit, RetryAt: at, Detail: detail})
}
