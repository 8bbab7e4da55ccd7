package scheduler

import (
	"context"
	"fmt"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/launcher"
)

// lookEvery is the longest time between reads of the graph while a pull could start another run.
const lookEvery = time.Minute

// A puller is the state of one pull. Only the loop's goroutine uses its fields, except that jobs read
// Options.
type puller struct {
	Options
	queue   queue
	results chan jobResult
	// last holds each task's last run, and latest is the last of all.
	last   map[string]Run
	latest *Run
	// stopped is set once no further job may start. failure is the error that stopped the pull, if one
	// did.
	stopped bool
	failure error
	idle    *Run
	// unknownFaults counts consecutive unknownFault results, limits counts consecutive pauses, and
	// unanswered counts consecutive runs with no answer from the model.
	unknownFaults, limits, unanswered int
	// pausedAt is when this pull last began a pause.
	pausedAt time.Time
	// hasRun is set once a worker has run.
	hasRun bool
	// loginLost is the run that met an expired login, while the pull waits for a renewal.
	loginLost     *Run
	loginDeadline time.Time
	noticed       map[string]bool
}

// Pull launches matching tasks until none is left. Ending ctx stops the workers
// and releases their tasks.
func Pull(ctx context.Context, o Options) Summary {
	p := &puller{Options: o, results: make(chan jobResult), last: map[string]Run{}, noticed: map[string]bool{}}
	p.queue = queue{filter: o.Filter, backoff: o.Backoff, maxTasks: o.MaxTasks, tried: map[string]*tried{}, trace: o.Machine.Trace}
	p.warnOfExpiry(ctx)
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

// fill starts tasks until all job slots are in use or no task can start. It returns the time at which
// a back-off or a pause ends, or zero if there is none to wait for.
func (p *puller) fill(ctx context.Context) (wake time.Time, err error) {
	if wake, err := p.checkLogin(ctx); !wake.IsZero() || err != nil {
		return wake, err
	}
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
			return p.noteIdle(v)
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

// look returns the current graph, after releasing the tasks of dead runs.
func (p *puller) look(ctx context.Context) (view, error) {
	if err := p.recover(ctx); err != nil {
		return view{}, err
	}
	v, err := p.read(ctx)
	if err != nil {
		return v, err
	}
	released, err := p.Tracker.ReleaseExpired(ctx, p.StateDir, p.Actor, p.Root)
	for _, t := range released {
		p.Observer.Notice(fmt.Sprintf("released %s, since the lease of %s has run out", name(t), t.Assignee))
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

// noteIdle records why no task can start, and returns when to look again. It reports a mistaken filter
// only when the pull is about to end, so that matching work is done first.
func (p *puller) noteIdle(v view) (wake time.Time, err error) {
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

// end records a finished job, sends its alerts, and decides whether the pull stops.
func (p *puller) end(ctx context.Context, e jobResult) {
	if e.kind == machineFault && ctx.Err() == nil && p.awaitsLogin(ctx, e) {
		e.kind = loginExpired
	}
	p.hasRun = p.hasRun || e.kind == worked
	p.queue.finish(e)
	if e.kind == skipped {
		p.Observer.Ended(e.task.ID, nil)
		return
	}
	p.last[e.task.ID], p.latest = e.run, &e.run
	p.Observer.Ended(e.task.ID, &e.run)
	p.unknownFaults++
	if e.kind != unknownFault {
		p.unknownFaults = 0
	}
	switch {
	case ctx.Err() != nil:
	case e.kind == machineFault || p.unknownFaults >= maxUnknownFaults:
		if !p.stopped {
			p.alert(ctx, Stuck, e.run)
		}
		p.stopped, p.failure = true, halt(e.run.ExitStatus)
	case e.run.State == launcher.Done:
		p.alert(ctx, Done, e.run)
	case e.run.Parked:
		p.alert(ctx, Stuck, e.run)
	}
	p.noteAnswer(e)
	p.noteLimit(ctx, e)
	p.stopped = p.stopped || p.Once && e.kind != unknownFault
}

// A halt is the failure of a pull that a run has stopped. Its value is the run's exit status. The run
// has already reported the cause.
type halt int

func (halt) Error() string { return "a run has ended the pull" }

func (p *puller) alert(ctx context.Context, event string, r Run) {
	p.Observer.Alert(ctx, Alert{
		Version: 1, Event: event, Root: p.Root, Stage: p.Stage, Actor: p.Actor,
		Task: r.Task, Title: r.Title, Run: r.Run, Reason: r.Reason, Next: r.Next,
	})
}

// once shows a notice, unless this pull has shown the same text before.
func (p *puller) once(text string) {
	if !p.noticed[text] {
		p.noticed[text] = true
		p.Observer.Notice(text)
	}
}

func (p *puller) warn(f finding.Finding) {
	p.once(fmt.Sprintf("%s [%s]; next: %s", f.Error(), f.Code, f.Next))
}

// summary counts the tasks and chooses the exit status. An interruption or a failure of the pull comes
// first, then a parked task, and then the status of a task that is left open.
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
	status, isHalt := p.failure.(halt) //nolint:errorlint // It is never wrapped.
	switch {
	case ctx.Err() != nil:
		stopped := runless(launcher.Stopped, "interrupted", "pull again to go on")
		s.Last, s.ExitStatus = &stopped, exitInterrupted
	case isHalt:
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

// Failure returns the report for an error that ends a pull.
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
