package wait

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"agentflow/internal/run/contract"
)

const (
	// tick is how often silence is counted and an unfinished line is matched.
	tick = 200 * time.Millisecond
	// maxTick is the maximum silence that one tick adds. A longer gap between ticks means that this
	// process was suspended, and could not have seen any progress.
	maxTick = time.Second
	// linger is a short wait for a command that may be about to exit, so that its status counts.
	linger = 500 * time.Millisecond
)

// A watch is the state of one wait.
type watch struct {
	Job
	observations
	conditions []*condition
	scanners   []*scanner
	// anyOutput and report are the progress predicates "output" and "report", or nil if the
	// contract lacks them.
	anyOutput, report *condition
	// writes counts the pieces of output.
	writes atomic.Int64
	over   atomic.Bool
	// oldServers is set while the success predicates hold only by servers from before the command.
	oldServers atomic.Bool

	exited bool
	// silentFor is the time since the last progress. counted holds the time and the counters as
	// they were when silentFor was last updated.
	silentFor time.Duration
	counted   struct {
		at                                 time.Time
		writes, reports, traffic, progress int64
	}
}

func newWatch(job Job) (*watch, error) {
	w := &watch{Job: job}
	w.wake = make(chan struct{}, 1)
	for _, set := range []struct {
		role       string
		predicates []contract.Predicate
	}{{contract.Failure, job.Failure}, {contract.Success, job.Success}, {contract.Progress, job.Progress}} {
		for _, predicate := range set.predicates {
			p := &condition{Predicate: predicate, role: set.role, needsChange: needsChange(predicate, set.role, len(job.Argv) > 0)}
			var err error
			w.conditions = append(w.conditions, p)
			switch {
			case p.Kind == contract.Report:
				w.report = p
			case p.Kind == contract.Output && p.Value == "":
				w.anyOutput = p
			case p.Kind == contract.Output:
				if p.pattern, err = compile(p.Value); err != nil {
					return nil, err
				}
			}
		}
	}
	return w, nil
}

// tap returns the writer for one stream of output.
func (w *watch) tap() io.Writer {
	s := &scanner{saw: w.saw, conditions: slices.DeleteFunc(slices.Clone(w.conditions), func(p *condition) bool { return p.pattern == nil })}
	if len(s.conditions) == 0 {
		return counter{w}
	}
	w.scanners = append(w.scanners, s)
	return io.MultiWriter(counter{w}, s)
}

type counter struct{ *watch }

func (c counter) Write(p []byte) (int, error) {
	c.writes.Add(1)
	if c.anyOutput != nil && !c.over.Load() {
		c.saw(c.anyOutput)
	}
	return len(p), nil
}

// watch is the main loop. It returns the cause if a time limit or the context ends the wait. It
// returns nil if the command exited or the predicates decided, and conclude then judges the
// outcome. done is closed when the command has ended.
func (w *watch) watch(ctx context.Context, done <-chan struct{}) error {
	defer w.closeOutput()
	defer w.startPolling(ctx)()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	w.counted.at = time.Now()
	var retry time.Time
	for suspected := false; ; {
		select {
		case <-ctx.Done():
		case <-done:
		case <-w.wake:
		case <-ticker.C:
			w.countSilence()
		}
		switch {
		case closed(done):
			return w.afterExit(ctx)
		case ended(ctx) != nil, w.failure() != nil:
			return ended(ctx)
		case w.mayEnd() && time.Now().After(retry):
			if w.confirmSuccess(ctx, done) {
				return ended(ctx)
			}
			retry = time.Now().Add(w.Interval)
		}
		silent := w.Silence > 0 && w.silentFor >= w.Silence
		if silent && suspected {
			return Limit{Name: "silence", Value: w.Silence, Selective: w.anyOutput == nil}
		}
		suspected = silent
		if suspected {
			w.flush(ctx)
			w.pollNow(ctx, (*condition).polled)
			w.countSilence()
			suspected = w.silentFor >= w.Silence
		}
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// ended is context.Cause, except that it first waits for ctx if the deadline has passed. A process
// that was suspended can see the deadline pass before the context's timer has fired.
func ended(ctx context.Context) error {
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return context.Cause(ctx)
}

// startPolling polls each predicate in a goroutine of its own, so that a slow one delays no other.
func (w *watch) startPolling(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var pollers sync.WaitGroup
	for _, p := range w.conditions {
		if !p.polled() {
			continue
		}
		pollers.Go(func() {
			for ctx.Err() == nil && !p.held.Load() {
				w.pollOnce(ctx, p)
				select {
				case <-ctx.Done():
				case <-time.After(w.Interval):
				}
			}
		})
	}
	return func() {
		cancel()
		pollers.Wait()
	}
}

// pollNow polls the chosen predicates once, and waits for the results.
func (w *watch) pollNow(ctx context.Context, chosen func(*condition) bool) {
	var looks sync.WaitGroup
	for _, p := range w.conditions {
		if p.polled() && chosen(p) {
			looks.Go(func() { w.pollOnce(ctx, p) })
		}
	}
	looks.Wait()
}

func inRole(role string) func(*condition) bool {
	return func(p *condition) bool { return p.role == role }
}

// countSilence adds the time since its last call to silentFor, or resets silentFor if there has
// been progress.
func (w *watch) countSilence() {
	for _, s := range w.scanners {
		s.peek()
	}
	was := w.counted
	w.counted.at, w.counted.writes = time.Now(), w.writes.Load()
	if w.Reports != nil {
		w.counted.reports = w.Reports()
	}
	if w.report != nil && w.counted.reports != was.reports {
		w.saw(w.report)
	}
	if w.Traffic != nil {
		w.counted.traffic = w.Traffic()
	}
	if w.anyOutput != nil && w.counted.traffic != was.traffic {
		w.saw(w.anyOutput)
	}
	w.counted.progress = w.progress.Load()
	switch {
	case w.counted.progress != was.progress:
		w.silentFor = 0
		if w.Progressed != nil {
			w.Progressed()
		}
	// Time during which a slow reader blocks the command does not count as silence.
	case w.Streams == nil || !w.Streams.Passing() || w.counted.writes != was.writes:
		w.silentFor += min(w.counted.at.Sub(was.at), maxTick)
	}
	w.noteChange()
}

func (w *watch) flush(ctx context.Context) {
	if w.Streams != nil {
		w.Streams.Flush(ctx)
	}
}

// closeOutput stops matching output, so that what a command prints while it is being stopped cannot
// affect the verdict.
func (w *watch) closeOutput() {
	w.over.Store(true)
	for _, s := range w.scanners {
		s.close()
	}
}

func (w *watch) mayEnd() bool {
	return !w.NeedsExit() && w.unmet() == nil && (w.MayStop == nil || w.MayStop())
}

// confirmSuccess polls the failure predicates once more before success ends the wait. It reports
// whether each of them gave an answer, and the command has not exited meanwhile.
func (w *watch) confirmSuccess(ctx context.Context, done <-chan struct{}) bool {
	if done != nil {
		pause(ctx, done)
	}
	w.pollNow(ctx, inRole(contract.Failure))
	w.flush(ctx)
	return !closed(done) && w.evaluationFailure(inRole(contract.Failure)) == nil
}

func pause(ctx context.Context, until <-chan struct{}) {
	select {
	case <-until:
	case <-ctx.Done():
	case <-time.After(linger):
	}
}

// afterExit evaluates the predicates one last time after the command has exited, while its child
// processes are still running.
func (w *watch) afterExit(ctx context.Context) error {
	if err := ended(ctx); err != nil {
		return err // The sandbox may have enforced the deadline by itself.
	}
	w.exited = true
	// A command that ends by itself may have had nothing to do, like a second `docker start`.
	w.oldServers.Store(false)
	w.pollNow(ctx, inRole(contract.Success))
	w.pollNow(ctx, inRole(contract.Failure))
	if len(w.scanners) > 0 {
		pause(ctx, w.Streams.Drained())
	}
	if len(w.scanners)+len(w.Success)+len(w.Failure) > 0 {
		w.flush(ctx)
	}
	return ended(ctx)
}
