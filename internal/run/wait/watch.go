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
	// maxTick is the most silence that one tick counts. More time than that
	// passes only while this process is stopped, and so could see nothing.
	maxTick = time.Second
	// linger lets a command that is about to exit have its status counted.
	linger = 500 * time.Millisecond
)

// A watch is the state of one wait.
type watch struct {
	Job
	observations
	probes   []*probe
	scanners []*scanner
	// anyOutput and report are those progress predicates, if the contract has them.
	anyOutput, report *probe
	// writes counts the pieces of output.
	writes atomic.Int64
	over   atomic.Bool

	exited bool
	// quiet is the silence so far. It was counted when the rest was as noted.
	quiet   time.Duration
	counted struct {
		at                        time.Time
		writes, reports, progress int64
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
			p := &probe{Predicate: predicate, role: set.role}
			var err error
			w.probes = append(w.probes, p)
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
	s := &scanner{saw: w.saw, probes: slices.DeleteFunc(slices.Clone(w.probes), func(p *probe) bool { return p.pattern == nil })}
	if len(s.probes) == 0 {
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

// watch returns why the wait was cut short, or nil when it is for conclude to
// judge. done is closed when the command has ended.
func (w *watch) watch(ctx context.Context, done <-chan struct{}) error {
	defer w.closeOutput()
	defer w.poll(ctx)()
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
			w.count()
		}
		switch {
		case closed(done):
			return w.afterExit(ctx)
		case ended(ctx) != nil, w.failure() != nil:
			return ended(ctx)
		case w.mayEnd() && time.Now().After(retry):
			if w.confirm(ctx, done) {
				return ended(ctx)
			}
			retry = time.Now().Add(w.Interval)
		}
		silent := w.Silence > 0 && w.quiet >= w.Silence
		if silent && suspected {
			return Limit{Name: "silence", Value: w.Silence, Selective: w.anyOutput == nil}
		}
		suspected = silent
		if suspected {
			w.flush(ctx)
			w.lookAt(ctx, (*probe).polled)
			w.count()
			suspected = w.quiet >= w.Silence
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

// ended is context.Cause for a process that may have been stopped, and then
// finds the deadline passed before its timer has fired.
func ended(ctx context.Context) error {
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return context.Cause(ctx)
}

// poll keeps looking at each predicate by itself, so a slow one delays no other.
func (w *watch) poll(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var pollers sync.WaitGroup
	for _, p := range w.probes {
		if !p.polled() {
			continue
		}
		pollers.Go(func() {
			for ctx.Err() == nil && !p.held.Load() {
				w.look(ctx, p)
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

// lookAt takes a fresh look at the chosen predicates.
func (w *watch) lookAt(ctx context.Context, chosen func(*probe) bool) {
	var looks sync.WaitGroup
	for _, p := range w.probes {
		if p.polled() && chosen(p) {
			looks.Go(func() { w.look(ctx, p) })
		}
	}
	looks.Wait()
}

func inRole(role string) func(*probe) bool { return func(p *probe) bool { return p.role == role } }

// count adds the time since it last ran to the silence, or resets that.
func (w *watch) count() {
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
	w.counted.progress = w.progress.Load()
	switch {
	case w.counted.progress != was.progress:
		w.quiet = 0
		if w.Progressed != nil {
			w.Progressed()
		}
	// A command that a slow reader holds up is not silent.
	case w.Streams == nil || !w.Streams.Passing() || w.counted.writes != was.writes:
		w.quiet += min(w.counted.at.Sub(was.at), maxTick)
	}
	w.noteChange()
}

func (w *watch) flush(ctx context.Context) {
	if w.Streams != nil {
		w.Streams.Flush(ctx)
	}
}

// closeOutput keeps what a command says on being stopped out of the verdict.
func (w *watch) closeOutput() {
	w.over.Store(true)
	for _, s := range w.scanners {
		s.close()
	}
}

func (w *watch) mayEnd() bool {
	return !w.NeedsExit() && w.unmet() == nil && (w.MayStop == nil || w.MayStop())
}

// confirm takes the last look at failure, and reports whether it had an answer.
func (w *watch) confirm(ctx context.Context, done <-chan struct{}) bool {
	if done != nil {
		pause(ctx, done)
	}
	w.lookAt(ctx, inRole(contract.Failure))
	w.flush(ctx)
	return !closed(done) && w.doubt(inRole(contract.Failure)) == nil
}

func pause(ctx context.Context, until <-chan struct{}) {
	select {
	case <-until:
	case <-ctx.Done():
	case <-time.After(linger):
	}
}

// afterExit takes the last looks while the command's children still live.
func (w *watch) afterExit(ctx context.Context) error {
	if err := ended(ctx); err != nil {
		return err // The sandbox may have enforced the deadline by itself.
	}
	w.exited = true
	w.lookAt(ctx, inRole(contract.Success))
	w.lookAt(ctx, inRole(contract.Failure))
	if len(w.scanners) > 0 {
		pause(ctx, w.Streams.Drained())
	}
	if len(w.scanners)+len(w.Success)+len(w.Failure) > 0 {
		w.flush(ctx)
	}
	return ended(ctx)
}
