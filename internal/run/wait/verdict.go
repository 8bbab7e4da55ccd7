package wait

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"agentflow/internal/run/contract"
)

// observations records which predicates have been true.
type observations struct {
	progress atomic.Int64
	wake     chan struct{}

	mu    sync.Mutex
	last  Observation
	final bool

	// noted is the last observation that went to Job.Note, at notedAt.
	noted   Observation
	notedAt time.Time
}

// saw records that p is true. For a success or failure predicate, it also wakes the main loop.
func (o *observations) saw(p *condition) {
	o.observe(p.role, p.Predicate)
	if p.isProgress() {
		o.progress.Add(1)
		return
	}
	p.held.Store(true)
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// observe makes p the last observation, unless a failure has already been observed.
func (o *observations) observe(role string, p contract.Predicate) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.final {
		o.last, o.final = Observation{role, p.String(), time.Now().UTC()}, role == contract.Failure
	}
}

func (w *watch) record() Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.last.Role == "" {
		return Record{Cleanup: w.Cleanup}
	}
	return Record{Last: new(w.last), Cleanup: w.Cleanup}
}

// noteChange passes a changed record to Job.Note, so that the journal is up to date if the launcher
// is killed. The calls are rate-limited, so that a command with much output cannot fill the
// journal.
func (w *watch) noteChange() {
	r := w.record()
	if w.Note == nil || r.Last == nil || *r.Last == w.noted {
		return
	}
	gap := 2 * time.Second
	if w.noted.Role == r.Last.Role && w.noted.Predicate == r.Last.Predicate {
		gap = time.Minute
	}
	if time.Since(w.notedAt) >= gap {
		w.noted, w.notedAt = *r.Last, time.Now()
		w.Note(r)
	}
}

func (w *watch) find(is func(*condition) bool) *condition {
	if i := slices.IndexFunc(w.conditions, is); i >= 0 {
		return w.conditions[i]
	}
	return nil
}

func (w *watch) failure() *condition {
	return w.find(func(p *condition) bool { return p.role == contract.Failure && p.held.Load() })
}

// unmet returns a success predicate that has not been true yet, or nil. It ignores exit predicates.
func (w *watch) unmet() *condition {
	return w.find(func(p *condition) bool {
		return p.role == contract.Success && p.Kind != contract.Exit && !p.held.Load()
	})
}

// evaluationFailure describes the first of the chosen predicates whose latest poll gave no answer.
// It returns nil if there is none.
func (w *watch) evaluationFailure(chosen func(*condition) bool) *Failure {
	for _, p := range w.conditions {
		if err := p.lastError.Load(); err != nil && chosen(p) {
			return &Failure{
				Reason: fmt.Sprintf("the %s predicate `%s` could not be evaluated", p.role, p), Detail: fmt.Sprintf("%.200s", (*err).Error()),
			}
		}
	}
	return nil
}

// conclude completes end with the verdict of the predicates and the final record. Call it after all
// polling has ended.
func (w *watch) conclude(end Ending) Ending {
	if limit, reached := errors.AsType[Limit](end.Cause); reached {
		limit.Doubt = w.evaluationFailure(func(*condition) bool { return true })
		end.Cause = limit
	} else if end.Cause == nil {
		end.Met, end.Cause = w.judge(end)
	}
	end.Record = w.record()
	if w.Note != nil {
		w.Note(end.Record)
	}
	return end
}

// judge returns the Met and the Cause of an Ending, for a wait that was not cut short.
func (w *watch) judge(end Ending) (met bool, cause error) {
	if p := w.failure(); p != nil {
		return false, Failure{Reason: fmt.Sprintf("the failure predicate `%s` held", p), Held: true}
	}
	if end.Err != nil || end.OverLimit {
		return false, nil
	}
	if p, failed := w.FailsOn(end.Status); failed && end.Exited {
		w.observe(contract.Failure, p)
		switch {
		case slices.Contains(w.Failure, p):
			return false, Failure{Reason: fmt.Sprintf("the failure predicate `%s` held, with status %d", p, end.Status), Held: true}
		case end.Status == 0:
			return false, Failure{Reason: "the command exited with status 0, which the success predicate does not list"}
		}
		return false, nil
	}
	if p := w.unmet(); p != nil {
		reason := fmt.Sprintf("the command exited with status %d, but the success predicate `%s` never held", end.Status, p)
		if p.stamp != nil && p.stamp.Modified != 0 {
			reason += "; the file was there before the command started, and the command did not write it"
		}
		if doubt := w.evaluationFailure(inRole(contract.Success)); doubt != nil {
			return false, Failure{Reason: reason + "; " + doubt.Reason, Detail: doubt.Detail}
		}
		return false, Failure{Reason: reason}
	}
	if doubt := w.evaluationFailure(inRole(contract.Failure)); doubt != nil && end.Exited {
		return false, *doubt
	}
	if w.NeedsExit() {
		w.observe(contract.Success, contract.Predicate{Kind: contract.Exit, Value: strconv.Itoa(end.Status)})
	} else if w.record().Last.Role != contract.Success {
		// A progress predicate was observed after the success. Make success the last observation
		// again.
		w.observe(contract.Success, w.Success[len(w.Success)-1])
	}
	return len(w.Success) > 0, nil
}
