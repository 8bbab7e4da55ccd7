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

// A result is how one request went.
type result struct {
	// failure is nil unless the provider is at fault.
	failure *failure
	// heard is when the last byte of a successful answer came, or else the same as started.
	started, heard time.Time
}

// noteModel records the result of a model request, and returns why the run must stop, or nil.
func (h *health) noteModel(r result, now time.Time) *Stop {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := r.failure
	switch {
	case f != nil && f.lasting:
		return &f.Stop
	case r.started.Before(h.newest):
		return nil
	case f == nil, h.newest.IsZero():
		h.streak = streak{}
	}
	h.newest = r.started
	if f == nil {
		return nil
	}
	s := &h.streak
	if s.last == nil {
		s.since, s.first = r.heard, now
	}
	switch {
	case !f.unauthorized:
		s.rejections = 0
	case !r.started.Before(s.latest): // Requests that ran side by side count as one.
		s.rejections++
	}
	s.last, s.latest = &f.Stop, now
	switch {
	case s.rejections >= maxRejections:
		return s.last
	case now.Sub(s.first) >= maxFailing:
		stop := f.Stop
		stop.Detail = fmt.Sprintf("after %s of failures, %s", now.Sub(s.first).Round(time.Second), stop.Detail)
		return &stop
	}
	return nil
}

// noteOther records the result of a request that is not a model call, such as one for the list of
// models. Its failure never stops a run. It can only explain an agent that never asked the model.
func (h *health) noteOther(r result) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.failure != nil && h.newest.IsZero() {
		if h.streak.last == nil {
			h.streak.since = r.heard
		}
		h.streak.last = &r.failure.Stop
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

// Failing returns why the newest model request failed, and since when requests have been failing. It
// returns nil if that request succeeded, or was itself at fault. This explains an agent that gave up.
func (b *Broker) Failing() (why *Stop, since time.Time) {
	b.health.mu.Lock()
	defer b.health.mu.Unlock()
	return b.health.streak.last, b.health.streak.since
}

// Traffic returns the number of bytes that have come in the model's successful answers.
func (b *Broker) Traffic() int64 { return b.traffic.Load() }
