package broker

import (
	"fmt"
	"sync"
	"time"
)

const (
	// maxRejections is the number of 401s in a row that stops the run. A single one often passes.
	maxRejections = 3
	// maxFailing is how long an agent may retry while every model request fails.
	maxFailing = 5 * time.Minute
	// RetryGap is the longest that an agent takes to retry a failed request. If it takes longer, it is
	// doing something else.
	RetryGap = 2 * time.Minute
)

// health follows whether the provider is serving a run.
type health struct {
	mu sync.Mutex
	// answered is set once the model has sent an answer, or a part of one.
	answered bool
	// newest is the start of the newest model request that has a result.
	newest time.Time
	// streak is zero unless that request failed.
	streak streak
}

// A streak is the failures since the last model request that did not fail.
type streak struct {
	last *Stop
	// since is when the provider was last heard before the first failure.
	since time.Time
	// first and latest are when the first and the latest failure were noted.
	first, latest time.Time
	rejections    int
}

// restart keeps the last failure, but stops counting the time before at as spent on failures.
func (s *streak) restart(at time.Time) {
	if at.After(s.since) {
		s.since, s.rejections = at, 0
	}
	if at.After(s.first) {
		s.first = at
	}
}

// extend adds a failed request to the streak.
func (s *streak) extend(r result, now time.Time) {
	if s.last == nil || r.started.Sub(s.latest) > RetryGap {
		*s = streak{since: r.heard, first: now}
	}
	switch {
	case !r.failure.unauthorized:
		s.rejections = 0
	case !r.started.Before(s.latest): // Requests that ran side by side count as one.
		s.rejections++
	}
	s.last, s.latest = &r.failure.Stop, now
}

// A result is how one request went.
type result struct {
	// failure is nil unless the provider is at fault.
	failure *failure
	// heard is when the last byte of a successful answer came, or else the same as started.
	started, heard time.Time
	// besideOutput is set if the model is writing an answer to another request.
	besideOutput bool
}

// noteModel records the result of a model request, and returns why the run must stop, or nil.
func (h *health) noteModel(r result, now time.Time) *Stop {
	h.mu.Lock()
	defer h.mu.Unlock()
	f, s := r.failure, &h.streak
	switch overtaken := r.started.Before(h.newest); {
	case f != nil && f.lasting:
		return &f.Stop
	case overtaken && f == nil:
		s.restart(r.heard)
		return nil
	case overtaken:
		s.latest = now
		return nil
	case f == nil, h.newest.IsZero():
		h.streak = streak{}
	}
	h.newest = r.started
	if f == nil {
		return nil
	}
	s.extend(r, now)
	switch {
	case s.rejections >= maxRejections:
		return s.last
	case now.Sub(s.first) >= maxFailing && !r.besideOutput:
		stop := f.Stop
		stop.Detail = fmt.Sprintf("after %s of failures, %s", now.Sub(s.first).Round(time.Second), stop.Detail)
		return &stop
	}
	return nil
}

// noteOther records the result of a request that is not a model call, such as one for the list of
// models. Its failure never stops a run. It can only explain an agent that never asked the model.
func (h *health) noteOther(r result, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.failure != nil && h.newest.IsZero() {
		h.streak.extend(r, now)
	}
}

func (h *health) noteAnswer() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answered = true
}

// Answered reports whether the model has sent an answer, or a part of one.
func (b *Broker) Answered() bool {
	b.health.mu.Lock()
	defer b.health.mu.Unlock()
	return b.health.answered
}

// Failing returns why the newest model request failed, since when requests have been failing, and when
// one last failed. It returns nil if that request succeeded, or was itself at fault. This explains an
// agent that gave up.
func (b *Broker) Failing() (why *Stop, since, latest time.Time) {
	b.health.mu.Lock()
	defer b.health.mu.Unlock()
	return b.health.streak.last, b.health.streak.since, b.health.streak.latest
}

// Traffic returns the number of bytes that have come in the model's successful answers.
func (b *Broker) Traffic() int64 { return b.traffic.Load() }
