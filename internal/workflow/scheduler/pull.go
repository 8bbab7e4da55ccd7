package scheduler

import (
	"context"
	"fmt"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/launcher"
)

// lookEvery is the longest that a pull with room for a run goes without looking for one.
const lookEvery = time.Minute

// A puller's fields belong to the loop's goroutine. Jobs read only its Options.
type puller struct {
	Options
	queue   queue
	results chan jobResult
	// last holds each task's last run, and latest is the last of all.
	last   map[string]Run
	latest *Run
	// stopped starts nothing further, and failure is why, if no run has said so.
	stopped bool
	failure error
	idle    *Run
	// unexplained and limits count such refusals and pauses in a row.
	unexplained, limits int
	pausedUntil         time.Time
	said                map[string]bool
}

// Pull launches matching tasks until none is left. Ending ctx stops the workers
// and releases their tasks.
func Pull(ctx context.Context, o Options) Summary {
	p := &puller{Options: o, results: make(chan jobResult), last: map[string]Run{}, said: map[string]bool{}}
	p.queue = queue{filter: o.Filter, backoff: o.Backoff, maxTasks: o.MaxTasks, tried: map[string]*tried{}, trace: o.Machine.Trace}
	for {
		var wake time.Time
		p.idle = nil
		if ctx.Err() == nil && p.hasRoom() {
			var err error
			if wake, err = p.fill(ctx); err != nil && ctx.Err() == nil {
				p.stopped, p.failure = true, err
			}
		}
		if p.queue.running == 0 && (wake.IsZero() || p.Once || p.stopped || ctx.Err() != nil) {
			return p.summary(ctx)
		}
		p.wait(ctx, wake)
	}
}

func (p *puller) hasRoom() bool { return !p.stopped && p.queue.running < p.Jobs && !p.queue.spent() }

// wait returns when a job has ended, or it is time to look again.
func (p *puller) wait(ctx context.Context, wake time.Time) {
	var again <-chan time.Time
	var interrupt <-chan struct{}
	if ctx.Err() == nil && p.hasRoom() {
		pause := lookEvery
		if !wake.IsZero() {
			pause = min(pause, time.Until(wake))
		}
		again, interrupt = time.After(pause), ctx.Done()
	}
	select {
	case e := <-p.results:
		p.end(ctx, e)
	case <-again:
	case <-interrupt:
	}
}

// fill starts as many tasks as there is room for. If room is left, it returns
// when time alone will have made another one ready, or the zero time.
func (p *puller) fill(ctx context.Context) (wake time.Time, err error) {
	var v view
	if err := p.retry(ctx, func() (err error) {
		v, err = p.look(ctx)
		return err
	}); err != nil {
		return wake, err
	}
	for p.hasRoom() {
		task, ok := p.queue.next(v)
		if !ok {
			return p.rest(v)
		}
		if wake, paused, err := p.paused(v); paused || err != nil {
			return wake, err
		}
		for _, f := range p.queue.misspeltCapabilities(v.graph) {
			p.warn(f)
		}
		p.start(ctx, task)
	}
	return wake, nil
}

// look first frees the tasks of dead runs.
func (p *puller) look(ctx context.Context) (view, error) {
	if err := p.recover(ctx); err != nil {
		return view{}, err
	}
	v, err := p.read(ctx)
	if err != nil {
		return v, err
	}
	released, err := p.Tracker.ReleaseExpired(ctx, p.StateDir, p.Actor, p.Root)
	for _, i := range released {
		p.Observer.Notice(fmt.Sprintf("released %s, since the lease of %s has run out", name(i), i.Assignee))
	}
	if err != nil || len(released) == 0 {
		return v, err
	}
	return p.read(ctx)
}

func (p *puller) read(ctx context.Context) (view, error) {
	ready, graph, err := p.Tracker.Ready(ctx, p.Root)
	return view{time.Now(), ready, graph}, err
}

// rest notes why nothing can be started. A wrong filter ends the pull only once
// no work is left that it does match.
func (p *puller) rest(v view) (wake time.Time, err error) {
	idle, wake := p.queue.whyIdle(v)
	p.idle = &idle
	switch {
	case p.queue.running > 0:
	case wake.IsZero() || p.Once:
		err = p.queue.checkFilter(v.graph)
	default:
		p.once("waiting: " + idle.Reason)
	}
	return wake, err
}

func (p *puller) start(ctx context.Context, task task.Task) {
	stale := p.queue.begin(task)
	p.Observer.Began(task)
	go func() { p.results <- p.job(ctx, task, stale) }()
}

// end takes in what a job has to report.
func (p *puller) end(ctx context.Context, e jobResult) {
	p.queue.finish(e)
	if e.kind == lost {
		p.Observer.Ended(e.task.ID, nil)
		return
	}
	p.last[e.task.ID], p.latest = e.run, &e.run
	p.Observer.Ended(e.task.ID, &e.run)
	p.unexplained++
	if e.kind != unexplained {
		p.unexplained = 0
	}
	switch {
	case ctx.Err() != nil:
	case e.kind == halted || p.unexplained >= maxUnexplained:
		if !p.stopped {
			p.alert(ctx, Stuck, e.run)
		}
		p.stopped, p.failure = true, halt(e.run.ExitStatus)
	case e.run.State == launcher.Done:
		p.alert(ctx, Done, e.run)
	case e.run.Parked:
		p.alert(ctx, Stuck, e.run)
	}
	p.noteLimit(ctx, e)
	p.stopped = p.stopped || p.Once && e.kind != unexplained
}

// A halt is the exit status of a run that ended the pull, and has said why.
type halt int

func (halt) Error() string { return "a run has ended the pull" }

func (p *puller) alert(ctx context.Context, event string, r Run) {
	p.Observer.Alert(ctx, Alert{
		Version: 1, Event: event, Root: p.Root, Stage: p.Stage, Actor: p.Actor,
		Task: r.Task, Title: r.Title, Run: r.Run, Reason: r.Reason, Next: r.Next,
	})
}

// once gives a notice that each look would repeat.
func (p *puller) once(text string) {
	if !p.said[text] {
		p.said[text] = true
		p.Observer.Notice(text)
	}
}

func (p *puller) warn(f finding.Finding) {
	p.once(fmt.Sprintf("%s [%s]; next: %s", f.Error(), f.Code, f.Next))
}

// summary gives the gravest status: the pull's own, then that a person must act,
// then that of a task which is left open.
func (p *puller) summary(ctx context.Context) Summary {
	s := Summary{Last: p.idle}
	for _, run := range p.last {
		switch {
		case run.State == launcher.Done:
			s.Done++
		case run.Parked:
			s.Parked++
		default:
			s.Unfinished, s.ExitStatus = s.Unfinished+1, max(s.ExitStatus, run.ExitStatus)
		}
	}
	status, halted := p.failure.(halt) //nolint:errorlint // It is never wrapped.
	switch {
	case ctx.Err() != nil:
		stopped := runless(launcher.Stopped, "interrupted", "pull again to go on")
		s.Last, s.ExitStatus = &stopped, exitInterrupted
	case halted:
		s.ExitStatus = int(status)
	case p.failure != nil:
		failed := Failure(p.failure)
		s.Last, s.ExitStatus = &failed, failed.ExitStatus
		p.alert(ctx, Stuck, failed)
	case p.Once && p.latest != nil:
		s.ExitStatus = p.latest.ExitStatus
	case s.Parked > 0:
		s.ExitStatus = exitBlocked
	}
	return s
}

// Failure is the report of an error that ends a pull.
func Failure(err error) Run {
	found := finding.From(err)
	r := runless(launcher.Failed, found[0].Error(), found[0].Next, found...)
	r.ExitStatus = exitFailed
	return r
}

func runless(state launcher.State, reason, next string, found ...finding.Finding) Run {
	return Run{Result: launcher.Result{
		Version: 1, State: state, Reason: reason, Next: next,
		Changed: []string{}, Checks: []launcher.Check{}, Findings: append([]finding.Finding{}, found...),
	}}
}
