package broker

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// longestAnswer is the number of output tokens reserved for each request in flight.
	longestAnswer = 128_000
	// minRefunds leaves room for an agent's own retries, however small the budget.
	minRefunds = 100
)

// Usage is what the model routes have spent, estimates included.
type Usage struct {
	Requests int64 `json:"requests"`
	// InputTokens leaves out what was read from a cache, for every API.
	InputTokens  int64 `json:"input_tokens"`
	CachedTokens int64 `json:"cached_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

// A Stop is why the broker sends nothing more.
type Stop struct {
	// Cause is one of the constants below.
	Cause string `json:"cause"`
	// RetryAt is zero unless the provider named a time.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// Detail is a phrase for the operator, and holds no secret.
	Detail string `json:"detail"`
	// Next, if set, is how to repair the login.
	Next string `json:"next,omitempty"`
}

// The causes of a Stop. The first two mean that the run's own budget is used up.
const (
	RequestsUsed = "requests"
	TokensUsed   = "tokens"
	KeyRejected  = "key-rejected"
	LoginFailed  = "login-failed"
	UsageLimit   = "usage-limit"
	Unavailable  = "provider-unavailable"
	Challenged   = "provider-challenge"
)

// ByProvider reports whether the cause of a Stop lies with the provider or the login, and not with the
// run's own budget.
func ByProvider(cause string) bool {
	return cause != "" && cause != RequestsUsed && cause != TokensUsed
}

// Usage returns what is spent. An answer's tokens are added when it ends.
func (b *Broker) Usage() Usage {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	return b.budget.used
}

// Estimated reports whether Usage includes an estimate, because a provider gave no count.
func (b *Broker) Estimated() bool {
	b.budget.mu.Lock()
	defer b.budget.mu.Unlock()
	return b.budget.estimated
}

// Stopped returns a channel that is closed when the run must end. It closes before the worker is
// told.
func (b *Broker) Stopped() <-chan struct{} { return b.budget.stopped }

// Stop returns the first reason to end the run, or nil.
func (b *Broker) Stop() *Stop {
	select {
	case <-b.budget.stopped:
		return new(b.budget.stop)
	default:
		return nil
	}
}

type budget struct {
	requests, tokens int64

	once    sync.Once
	stop    Stop // set before stopped is closed
	stopped chan struct{}

	mu        sync.Mutex
	used      Usage
	refunds   int64         // refused requests that went back to the budget
	estimated bool          // used includes an estimate
	reserved  int64         // tokens that requests in flight may yet spend
	settled   chan struct{} // closed and replaced when one of them ends
}

func newBudget(requests, tokens int64) *budget {
	return &budget{requests: requests, tokens: tokens, stopped: make(chan struct{}), settled: make(chan struct{})}
}

func (b *budget) halt(s Stop) {
	b.once.Do(func() {
		b.stop = s
		close(b.stopped)
	})
}

// reserve reports whether a request may be sent. A model request waits while the requests in flight
// could use up the tokens, so that concurrent requests exceed the budget by no more than sequential
// ones. After reserving for a model request, the caller must call settle.
func (b *budget) reserve(ctx context.Context, model bool, size int64) bool {
	for ctx.Err() == nil {
		select {
		case <-b.stopped:
			return false
		default:
		}
		if !model {
			return true
		}
		ok, settled := b.take(size)
		if ok {
			return true
		}
		select {
		case <-settled:
		case <-b.stopped:
		case <-ctx.Done():
		}
	}
	return false
}

// take tries once to reserve a model request of size bytes, and stops the run if the budget is used
// up. On failure it returns a channel that is closed when a request in flight ends.
func (b *budget) take(size int64) (ok bool, settled <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// Cached tokens do not count. An agent resends its whole conversation each turn, mostly from
	// the cache, so they would measure the length of a run and not its cost.
	spent := b.used.InputTokens + b.used.OutputTokens
	switch {
	case b.used.Requests >= b.requests:
		b.halt(Stop{Cause: RequestsUsed, Detail: fmt.Sprintf("the agent asked for more than its %d requests", b.requests)})
	case spent >= b.tokens:
		b.halt(Stop{Cause: TokensUsed, Detail: fmt.Sprintf("the agent used %d tokens of its %d, and asked for more", spent, b.tokens)})
	case spent+b.reserved < b.tokens:
		b.used.Requests++
		b.reserved += estimate(size) + longestAnswer
		return true, nil
	}
	return false, b.settled
}

// settle releases a request's reservation, and adds what the request spent. A request that was not
// sent goes back to the budget. So does one that the provider refused, a limited number of times.
func (b *budget) settle(size int64, spent Usage, estimated, sent, refused bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !sent:
		b.used.Requests--
	case refused && b.refunds < max(b.requests, minRefunds):
		b.used.Requests--
		b.refunds++
	}
	b.reserved -= estimate(size) + longestAnswer
	b.estimated = b.estimated || estimated
	b.used.InputTokens += spent.InputTokens
	b.used.CachedTokens += spent.CachedTokens
	b.used.OutputTokens += spent.OutputTokens
	close(b.settled)
	b.settled = make(chan struct{})
}
