package broker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func (r *rig) failing() Stop {
	why, _, _ := r.Failing()
	return *cmp.Or(why, &Stop{})
}

// inTurn gives each request the next of these answers.
func inTurn(answers ...http.HandlerFunc) http.HandlerFunc {
	next := make(chan http.HandlerFunc, len(answers))
	for _, answer := range answers {
		next <- answer
	}
	return func(w http.ResponseWriter, req *http.Request) { (<-next)(w, req) }
}

func dropping(sent string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if sent != "" {
			fmt.Fprint(w, sent)
			w.(http.Flusher).Flush()
		}
		panic(http.ErrAbortHandler)
	}
}

func TestWhoseFaultAFailureIsAndWhatItCosts(t *testing.T) {
	const (
		created = `{"type":"response.created","response":{"instructions":"long","error":null}}`
		started = `{"type":"message_start","message":{"usage":{"input_tokens":7,"output_tokens":1}}}`
		busy    = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
		credit  = "Your credit balance is too low to access the API."
	)
	says := func(message string) string {
		return `{"error":{"type":"invalid_request_error","message":"` + message + `"}}`
	}
	failed := func(code string) string {
		return sse(created, `{"type":"response.failed","response":{"error":{"code":"`+code+`","message":"Slow. Please try again in 11.054s. Bye."}}}`)
	}
	free, onlyCounted := Usage{}, Usage{Requests: 1}
	estimated := func(output int64) Usage { return Usage{1, 10, 0, output + unseenOutput} }
	for name, c := range map[string]struct {
		provider      http.HandlerFunc
		cause, detail string
		used          Usage
	}{
		"overload":            {answering(529, busy), Unavailable, "answered 529: Overloaded", free},
		"a gateway's page":    {answering(502, "<html>"), Unavailable, "answered 502", free},
		"no answer":           {dropping(""), Unavailable, "did not answer", estimated(0)},
		"a gateway's timeout": {answering(504, "<html>"), Unavailable, "answered 504", estimated(0)},
		"a broken stream":     {dropping(sse(created)), Unavailable, "broke off its answer", estimated(2)},
		"a stream that ends":  {answering(200, sse(created)), Unavailable, "before the last event", estimated(2)},
		"an error event":      {answering(200, sse(started, busy)), Unavailable, "200 with overloaded_error: Overloaded", free},
		"OpenAI's":            {answering(200, sse(`{"type":"error","code":"server_error","message":"Oh"}`)), Unavailable, "server_error: Oh", free},
		"after some output":   {answering(200, sse(started, `{"delta":{"text":"abc"}}`, busy)), Unavailable, "Overloaded", Usage{1, 7, 0, 5 + unseenOutput}},
		"a limit in a 200":    {answering(200, failed("rate_limit_exceeded")), UsageLimit, "200 with rate_limit_exceeded", free},
		"a short limit":       {answering(429, ""), UsageLimit, "answered 429", free},
		"empty credit":        {answering(400, says(credit)), UsageLimit, credit, free},
		"a spend limit":       {answering(400, says("You have reached your specified API usage limits.")), UsageLimit, "400", free},
		"no extra usage":      {answering(400, says(`You\u0027re out of extra usage.`)), UsageLimit, "You're out", free},
		"a challenge":         {answering(403, "<html>", "Cf-Mitigated: challenge"), Challenged, "answered 403", free},
		"a revoked login":     {answering(403, says("revoked")), KeyRejected, "403: revoked", free},
		"a quoted key":        {answering(401, says(`bad key\n`+key[:20])), KeyRejected, "401: bad key [redacted]", free},

		"a bad request":      {answering(400, says("prompt is too long")), "", "", onlyCounted},
		"a quoted request":   {answering(400, says("unknown field: "+credit)), "", "", onlyCounted},
		"an unknown model":   {answering(404, says("no such model")), "", "", onlyCounted},
		"a full window":      {answering(200, failed("context_length_exceeded")), "", "", onlyCounted},
		"the model's words":  {answering(200, sse(`{"delta":`+busy+`}`, tenAndFive)), "", "", Usage{1, 10, 1000, 5}},
		"broken after usage": {dropping(sse(started, tenAndFive)), "", "", Usage{1, 10, 1000, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, Config{}, c.provider)
			_, resp := r.open(post("/v1/messages"))
			_, _ = io.Copy(io.Discard, resp.Body)
			r.Close()
			r.wantStop("", 1)
			if got := r.failing(); got.Cause != c.cause || !strings.Contains(got.Detail, c.detail) {
				t.Errorf("got %+v", got)
			}
			if r.Usage() != c.used || r.Answered() != slices.Contains([]string{"after some output", "the model's words", "broken after usage"}, name) {
				t.Errorf("used %+v, answered %v", r.Usage(), r.Answered())
			}
		})
	}
}

func TestTheWaitInAMessageIsRead(t *testing.T) {
	now := time.Now()
	if at := retryAt(nil, &meter{errorMessage: "Used 22999. Please try again in 11.054s. Visit us."}, now); at.Sub(now) != 11054*time.Millisecond {
		t.Errorf("got %v", at)
	}
}

func TestAnAnswerEndsAFailure(t *testing.T) {
	r := start(t, Config{Requests: 1}, inTurn(answering(529, "busy"), answering(200, tenAndFive), answering(500, "")))
	r.want(529, post("/v1/messages"))
	if r.failing().Cause != Unavailable || r.Traffic() != 0 {
		t.Errorf("got %+v, and %d bytes", r.failing(), r.Traffic())
	}
	r.want(200, post("/v1/messages"))
	r.want(500, post("/v1/models/a"))
	if r.failing().Cause != "" || r.Traffic() != int64(len(tenAndFive)) {
		t.Errorf("got %+v, and %d bytes", r.failing(), r.Traffic())
	}
}

func TestAShortLimitIsWaitedOutOnlyOnRequest(t *testing.T) {
	now, ok := answering(429, "", "Retry-After: 0"), answering(200, tenAndFive)
	for name, c := range map[string]struct {
		wait     bool
		provider http.HandlerFunc
		status   int
		sent     int64
		stop     string
	}{
		"it passes":         {true, inTurn(now, now, ok), 200, 3, ""},
		"the agent retries": {false, inTurn(now, ok), 429, 1, ""},
		"it never passes":   {true, now, 429, 1 + maxResends, ""},
		"it names no time":  {true, answering(429, ""), 429, 1, ""},
		"it is long":        {true, answering(429, "", "Retry-After: 3600"), 429, 1, UsageLimit},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, Config{WaitOutLimits: c.wait, Requests: 1}, c.provider)
			r.want(c.status, post("/v1/messages"))
			r.wantStop(c.stop, c.sent)
		})
	}
}

func TestOnlyTheThird401InARowStopsTheRun(t *testing.T) {
	no := answering(401, "no")
	r := start(t, Config{}, inTurn(no, no, no, no, no, answering(200, tenAndFive), no, no, no))
	for range 3 {
		r.want(401, post("/v1/models/a"))
	}
	if r.failing().Cause != KeyRejected {
		t.Errorf("an agent that gives up before it asks the model has no reason: %+v", r.failing())
	}
	for i, status := range []int{401, 401, 200, 401, 401, 401} {
		r.wantStop("", int64(3+i))
		r.want(status, post("/v1/messages"))
	}
	r.want(403, post("/v1/messages"))
	r.wantStop(KeyRejected, 9)

	r = start(t, Config{}, together(8, no))
	r.burst(8)
	r.wantStop("", 8)
}

func TestFailuresStopTheRunByTimeAndNotByNumber(t *testing.T) {
	var h health
	begin, limited := time.Now(), &failure{Stop: Stop{Cause: UsageLimit}}
	note := func(after time.Duration, f *failure) *Stop {
		at := begin.Add(after)
		return h.noteModel(result{failure: f, started: at, heard: at}, at)
	}
	for after := time.Duration(0); after < 2*maxFailing; after += time.Second {
		f := limited
		if after == maxFailing-time.Second {
			f = nil
		}
		if stop := note(after, f); stop != nil {
			t.Fatalf("stopped after %v: %+v", after, stop)
		}
	}
	if note(time.Second, nil); h.streak.last == nil {
		t.Error("the late answer to an old request ended the failure")
	}
	if stop := note(2*maxFailing, limited); stop == nil || stop.Cause != UsageLimit || !strings.Contains(stop.Detail, "after 5m0s") {
		t.Errorf("got %+v", stop)
	}
}

func TestAnAbandonedRequestIsAFailureOnlyAfterSilence(t *testing.T) {
	for patience, cause := range map[time.Duration]string{time.Nanosecond: Unavailable, time.Minute: ""} {
		r := start(t, Config{Patience: patience}, stalling(nil))
		r.open(post("/v1/messages"))
		r.Close()
		if r.failing().Cause != cause || r.Usage().Requests != 1 || r.Usage().InputTokens == 0 {
			t.Errorf("patience %v: got %+v, %+v", patience, r.failing(), r.Usage())
		}
	}
}

func TestAnEstimateIsAtMostOneWindow(t *testing.T) {
	if got := new(meter).usage(maxRequestBytes).InputTokens; got != maxEstimate {
		t.Errorf("got %d", got)
	}
}

func TestFailuresThatDoNotHoldTheAgentUpNeverStopTheRun(t *testing.T) {
	begin, limited := time.Now(), &failure{Stop: Stop{Cause: UsageLimit}}
	for name, c := range map[string]struct {
		every          time.Duration
		answers, stops bool
	}{
		"failures alone":        {time.Minute, false, true},
		"beside slow answers":   {time.Minute, true, false},
		"between long commands": {maxFailing, false, false},
	} {
		var h health
		var stop *Stop
		for at := begin; at.Sub(begin) < 3*maxFailing && stop == nil; at = at.Add(c.every) {
			side, end := at.Add(time.Second), at.Add(c.every)
			stop = h.noteModel(result{failure: limited, started: side, heard: side}, side)
			if c.answers {
				h.noteModel(result{started: at, heard: end}, end)
			}
		}
		if (stop != nil) != c.stops {
			t.Errorf("%s: got %+v", name, stop)
		}
	}
}

func TestFailuresDoNotStopARunWhileAnAnswerIsComing(t *testing.T) {
	writing := func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, sse(`{"delta":{"text":"abc"}}`))
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	}
	for cause, first := range map[string]http.HandlerFunc{"": writing, UsageLimit: answering(429, " ")} {
		r := start(t, Config{}, inTurn(first, answering(429, ""), answering(429, "")))
		_, resp := r.open(post("/v1/messages"))
		_, err := io.ReadFull(resp.Body, make([]byte, 1))
		check(t, err)
		r.want(429, post("/v1/messages"))
		r.health.mu.Lock()
		r.health.streak.first = time.Now().Add(-maxFailing)
		r.health.mu.Unlock()
		r.want(429, post("/v1/messages"))
		r.wantStop(cause, 3)
	}
}

func TestRefundsAreLimited(t *testing.T) {
	for requests, sent := range map[int64]int64{2: 102, 120: 240} {
		r := start(t, Config{Requests: requests}, answering(529, "busy"))
		for range sent {
			r.want(529, post("/v1/messages"))
		}
		r.want(403, post("/v1/messages"))
		r.wantStop(RequestsUsed, sent)
	}
}

func TestARequestThatNeverReachesTheProviderIsAlwaysFree(t *testing.T) {
	r := start(t, Config{Requests: 1}, answering(200, tenAndFive))
	r.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ENETUNREACH }
	for range 110 {
		r.want(502, post("/v1/messages"))
	}
	r.Close()
	if r.wantStop("", 0); r.Usage() != (Usage{}) || r.failing().Cause != Unavailable {
		t.Errorf("got %+v, %+v", r.Usage(), r.failing())
	}
}
