package broker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"agentflow/internal/base/finding"
)

func (b *Broker) handle(w http.ResponseWriter, r *http.Request) {
	rt, to := b.match(r)
	switch {
	case !b.hasToken(r.Header):
		refuse(w, http.StatusUnauthorized, "the request does not carry this run's token")
	case httpguts.HeaderValuesContainsToken(r.Header["Upgrade"], "websocket"):
		refuse(w, http.StatusUpgradeRequired, "WebSockets do not pass the broker; use plain HTTP")
	case rt == nil:
		refuse(w, http.StatusNotFound, "this method and path do not pass the broker")
	case encoded(r.Header):
		// Its size would say nothing about its tokens.
		refuse(w, http.StatusUnsupportedMediaType, "compressed requests do not pass the broker")
	case r.ContentLength > maxRequestBytes:
		refuseLarge(w)
	default:
		select {
		case b.slots <- struct{}{}:
			defer func() { <-b.slots }()
			b.admit(w, r, rt, to)
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
}

// admit reads a request, and forwards it until the worker has been given an answer.
func (b *Broker) admit(w http.ResponseWriter, r *http.Request, rt *route, to *url.URL) {
	b.working.RLock()
	defer b.working.RUnlock()
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	for sent := 0; ; sent++ {
		x := &exchange{broker: b, route: rt, host: to.Host, w: w, size: int64(len(body)), mayResend: rt.Model && sent < b.resends}
		b.forward(x, r, to, body)
		if x.resendAt.IsZero() {
			return
		}
		select {
		case <-time.After(time.Until(x.resendAt)):
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
}

// forward sends a request once, if the budget and the login allow.
func (b *Broker) forward(x *exchange, r *http.Request, to *url.URL, body []byte) {
	w, rt := x.w, x.route
	if !b.budget.reserve(r.Context(), rt.Model, x.size) {
		b.refuseStopped(w)
		return
	}
	defer x.settle()
	out, err := http.NewRequest(r.Method, to.String(), bytes.NewReader(body))
	if err != nil {
		refuse(w, http.StatusBadRequest, "the request's URL is malformed")
		return
	}
	copyHeader(out.Header, r.Header, func(_, value string) bool { return strings.Contains(value, b.token) })
	out.Header.Set("Accept-Encoding", "identity")
	if err := b.authorize(rt, out.Header); err != nil {
		// A finding's Path is left out, because the detail reaches the task, which other people read.
		known, _ := errors.AsType[finding.Finding](err)
		b.budget.halt(Stop{Cause: LoginFailed, Detail: b.redactorFor(rt, out.Header).text(cmp.Or(known.Problem, err.Error())), Next: known.Next})
		b.refuseStopped(w)
		return
	}
	if rt.Model {
		b.targets.count(to.Host, body)
	}
	x.send(r.Context(), out)
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, bool) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(workerTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	_ = control.SetReadDeadline(time.Time{})
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		refuseLarge(w)
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "the request's body is incomplete")
	}
	return body, err == nil
}

func (b *Broker) authorize(rt *route, h http.Header) error {
	if rt.Authorize == nil {
		return nil
	}
	b.login.Lock()
	defer b.login.Unlock()
	return rt.Authorize(h)
}

func refuseLarge(w http.ResponseWriter) {
	refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is larger than %d MiB", maxRequestBytes>>20))
}

func (b *Broker) refuseStopped(w http.ResponseWriter) {
	stop := b.Stop()
	if stop == nil {
		panic(http.ErrAbortHandler) // The worker hung up, or the broker is closing.
	}
	refuse(w, http.StatusForbidden, "the run is stopped: "+stop.Cause)
}

// refuse answers with an error, and tells the client not to retry.
func refuse(w http.ResponseWriter, status int, text string) {
	w.Header().Set("X-Should-Retry", "false")
	fail(w, status, text)
}

// fail answers with an error, in a format that both Anthropic's and OpenAI's clients display.
func fail(w http.ResponseWriter, status int, text string) {
	// net/http would otherwise wait for ever for a body that was announced.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
	w.Header().Set("Connection", "close")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"type":  "error",
		"error": map[string]string{"type": "agentflow_error", "message": "agentflow: " + text},
	})
}
