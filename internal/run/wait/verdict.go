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

// observations are what the predicates have shown.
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

func (o *observations) saw(p *probe) {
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

// noteChange keeps the record fresh for a launcher that is killed, and seldom
// enough that a chatty command cannot fill the journal.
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

func (w *watch) find(is func(*probe) bool) *probe {
	if i := slices.IndexFunc(w.probes, is); i >= 0 {
		return w.probes[i]
	}
	return nil
}

func (w *watch) failure() *probe {
	return w.find(func(p *probe) bool { return p.role == contract.Failure && p.held.Load() })
}

// unmet returns a success predicate that has yet to hold, other than an exit.
func (w *watch) unmet() *probe {
	return w.find(func(p *probe) bool { return p.role == contract.Success && p.Kind != contract.Exit && !p.held.Load() })
}

// doubt says which of the chosen predicates could not be evaluated, and why.
func (w *watch) doubt(chosen func(*probe) bool) *Failure {
	for _, p := range w.probes {
		if err := p.doubt.Load(); err != nil && chosen(p) {
			return &Failure{
				Reason: fmt.Sprintf("the %s predicate `%s` could not be evaluated", p.role, p), Detail: fmt.Sprintf("%.200s", (*err).Error()),
			}
		}
	}
	return nil
}

// conclude judges the predicates, once all looks have ended.
func (w *watch) conclude(end Ending) Ending {
	if limit, reached := errors.AsType[Limit](end.Cause); reached {
		limit.Doubt = w.doubt(func(*probe) bool { return true })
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
		if doubt := w.doubt(inRole(contract.Success)); doubt != nil {
			return false, Failure{Reason: reason + "; " + doubt.Reason, Detail: doubt.Detail}
		}
		return false, Failure{Reason: reason}
	}
	if doubt := w.doubt(inRole(contract.Failure)); doubt != nil && end.Exited {
		return false, *doubt
	}
	if w.NeedsExit() {
		w.observe(contract.Success, contract.Predicate{Kind: contract.Exit, Value: strconv.Itoa(end.Status)})
	} else if w.record().Last.Role != contract.Success {
		// Progress went on until the command was stopped.
		w.observe(contract.Success, w.Success[len(w.Success)-1])
	}
	return len(w.Success) > 0, nil
}
