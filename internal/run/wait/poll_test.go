package wait

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"agentflow/internal/run/contract"
	"agentflow/internal/testkit/testenv"
)

// A lateContext has a deadline that passes before the context ends, as when its timer fires late.
type lateContext struct {
	context.Context
	deadline time.Time
}

func (c lateContext) Deadline() (time.Time, bool) { return c.deadline, true }

// An unreachableSite fails the first dial at once. Each later dial times out at the deadline by a timer
// of its own, as a net.Dialer does.
type unreachableSite struct {
	Site
	dialled bool
}

func (s *unreachableSite) Dial(ctx context.Context, _ string) (net.Conn, error) {
	if !s.dialled {
		s.dialled = true
		return nil, syscall.EHOSTUNREACH
	}
	deadline, _ := ctx.Deadline()
	time.Sleep(time.Until(deadline))
	return nil, os.ErrDeadlineExceeded
}

// The clock is synctest's, so the dial always fails after the deadline and before the context ends.
func TestADialThatTimesOutAtTheDeadlineKeepsTheEarlierReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := Job{Site: &unreachableSite{}}
		job.Timeout, job.Success = time.Hour, []contract.Predicate{{Kind: contract.TCP, Value: "db.test:5432"}}
		w, err := newWatch(job)
		testenv.Check(t, err)
		deadline := time.Now().Add(time.Minute)
		late, cancel := context.WithDeadline(t.Context(), deadline.Add(time.Second))
		defer cancel()

		p := w.conditions[0]
		for _, poll := range []string{"before the deadline", "at the deadline"} {
			w.pollOnce(lateContext{late, deadline}, p)
			reason := p.lastError.Load()
			if reason == nil {
				t.Fatalf("the poll %s left no reason", poll)
			}
			if !errors.Is(*reason, syscall.EHOSTUNREACH) {
				t.Fatalf("the poll %s left the reason %q, want %q", poll, *reason, syscall.EHOSTUNREACH)
			}
		}
	})
}
