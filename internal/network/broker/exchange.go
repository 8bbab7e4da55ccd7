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

// cloudflareTimeout is the status that Cloudflare sends in place of a 504.
const cloudflareTimeout = 524

// An exchange is one request that has a place in the budget, and its answer.
type exchange struct {
	broker *Broker
	route  *route
	host   string
	w      http.ResponseWriter
	size   int64 // of the request's body
	// If mayResend is set, a short rate limit is not passed on. resendAt is then the end of that limit.
	mayResend bool
	resendAt  time.Time

	started  time.Time // zero until the request is sent
	heard    time.Time // when the last byte of a successful answer came, or else started
	sent     bool      // the request has left for the provider
	writing  bool      // it is one of the broker's writers
	billable bool      // the provider has the request, and has not refused it
	refused  bool      // the provider answered that it is at fault, and the model produced nothing
	whole    bool      // the answer came to its end with no error
	noted    bool      // the broker's health has the result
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
	if x.meter.produced() || x.whole {
		x.broker.health.noteAnswer()
	}
	x.broker.budget.settle(x.size, spent, x.billable && x.meter.estimated(), x.sent, x.refused)
}

// note records the request's result, and stops the run if it must. f is nil unless the provider is at
// fault. Only the first call counts. It comes before the worker sees a failure, and so before any retry.
func (x *exchange) note(f *failure) {
	if x.noted {
		return
	}
	x.noted = true
	if x.writing {
		x.broker.writers.Add(-1)
	}
	r := result{failure: f, started: x.started, heard: x.heard, besideOutput: x.broker.writers.Load() > 0}
	if !x.route.Model {
		x.broker.health.noteOther(r, time.Now())
	} else if stop := x.broker.health.noteModel(r, time.Now()); stop != nil {
		x.broker.budget.halt(*stop)
	}
}

// noteError is note for a request that was answered with an error. It costs no tokens if the model had
// produced nothing. If the provider is also at fault, the request is refunded too.
func (x *exchange) noteError(f *failure) {
	if !x.noted && !x.meter.produced() {
		x.billable, x.refused = false, f != nil
	}
	x.note(f)
}

// noteBroken records a connection that ended early. The provider may still be at work, so the request
// stays billable. If the worker or Close ended it, it is a failure only after a long silence.
func (x *exchange) noteBroken(ctx context.Context, what string) {
	switch quiet := time.Since(x.heard); {
	case x.meter.final:
		x.note(nil)
	case ctx.Err() == nil:
		x.note(x.unavailable(what))
	case quiet >= x.broker.patience:
		x.note(x.unavailable("sent nothing for " + quiet.Round(time.Second).String()))
	case x.meter.hasOutput:
		x.note(nil)
	}
}

func (x *exchange) send(worker context.Context, out *http.Request) {
	b := x.broker
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	defer context.AfterFunc(worker, func() { time.AfterFunc(b.linger, cancel) })()
	var written atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { written.Store(true) }}

	x.started = time.Now()
	x.heard = x.started
	// A Transport, unlike a Client, follows no redirects and keeps no cookies.
	resp, err := b.transport.RoundTrip(out.WithContext(httptrace.WithClientTrace(ctx, trace)))
	x.redactor = b.redactorFor(x.route, out.Header)
	x.sent = err == nil || written.Load()
	if err != nil {
		x.billable = x.sent
		what := "did not answer: " + x.quote(err.Error())
		x.noteBroken(ctx, what)
		fail(x.w, http.StatusBadGateway, "the provider "+what)
		return
	}
	defer resp.Body.Close()
	x.billable = resp.StatusCode/100 == 2
	x.answer(ctx, resp)
}

func (x *exchange) answer(ctx context.Context, resp *http.Response) {
	switch status := resp.StatusCode; {
	case status == http.StatusProxyAuthRequired:
		const why = "the upstream proxy refused the operator's credential"
		x.noteError(x.unavailable("was not reached: " + why))
		refuse(x.w, http.StatusBadGateway, why)
	case status >= 400:
		x.passError(resp)
	case status/100 != 2 && status != http.StatusNotModified:
		what := fmt.Sprintf("answered %d, and the broker follows no redirect or upgrade", status)
		x.noteError(x.unavailable(what))
		refuse(x.w, http.StatusBadGateway, "the provider "+what)
	case encoded(resp.Header):
		const what = "compressed its answer unasked, so it cannot be checked"
		x.note(x.unavailable(what))
		refuse(x.w, http.StatusBadGateway, "the provider "+what)
	default:
		x.stream(ctx, resp)
	}
}

// passError passes an error answer on to the worker. It reads the whole body first, so that parts
// of a key can be redacted too.
func (x *exchange) passError(resp *http.Response) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes+1))
	x.meter.feed(body)
	f := x.failureIn(resp)
	if resp.StatusCode == http.StatusGatewayTimeout || resp.StatusCode == cloudflareTimeout {
		x.billable = true // The model behind the gateway may have done the work.
		x.note(f)
	} else {
		x.noteError(f)
	}
	if x.mayResend && resp.StatusCode == http.StatusTooManyRequests && f != nil && !f.lasting && !f.RetryAt.IsZero() {
		x.resendAt = f.RetryAt
		return
	}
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
func (x *exchange) stream(ctx context.Context, resp *http.Response) {
	copyHeader(x.w.Header(), resp.Header, x.redactor.header)
	x.w.WriteHeader(resp.StatusCode)
	x.write(nil)
	buf := make([]byte, 32<<10)
	var pass, held, whole []byte
	for {
		n, err := resp.Body.Read(buf)
		x.receive(resp, buf[:n])
		if x.route.Observe != nil && len(whole) <= maxObservedBytes {
			whole = append(whole, buf[:n]...)
		}
		pass, held = x.redactor.piece(append(held, buf[:n]...))
		x.write(pass)
		if errors.Is(err, io.EOF) {
			if x.route.Observe != nil && len(whole) <= maxObservedBytes {
				x.route.Observe(whole)
			}
			x.noteEnd()
			x.write(held)
			return
		}
		if err != nil {
			x.noteBroken(ctx, "broke off its answer: "+x.quote(err.Error()))
			// A cut-off answer must not look whole.
			panic(http.ErrAbortHandler)
		}
	}
}

// receive counts a piece of an answer whose status was a success. The stream may still report an error.
func (x *exchange) receive(resp *http.Response, piece []byte) {
	x.meter.feed(piece)
	switch {
	case x.meter.errorRead():
		x.noteError(x.failureIn(resp))
	case len(piece) > 0 && x.route.Model:
		x.heard = time.Now()
		x.broker.traffic.Add(int64(len(piece)))
		if x.meter.hasOutput && !x.writing && !x.noted {
			x.writing = true
			x.broker.writers.Add(1)
		}
	}
}

// noteEnd records an answer that the provider has ended.
func (x *exchange) noteEnd() {
	if x.meter.open && !x.meter.final {
		x.note(x.unavailable("ended its answer before the last event"))
		return
	}
	x.whole = !x.meter.hasError
	x.note(nil)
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
