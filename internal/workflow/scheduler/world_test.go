package scheduler

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/internal/testkit/memtracker"
	"agentflow/launcher"
)

// A world is a tracker, a machine and an observer in memory, for the rules that
// are about time and order. The tests in cmd/agentflow run the real ones.
type world struct {
	tracker *memtracker.Tracker
	// launch, if set, replaces a launch that closes its task after a minute.
	launch func(ctx context.Context, task string) launcher.Result
	// broken is the error of Check.
	broken error
	// expiring is the warning of CheckLoginLasts.
	expiring finding.List

	mu                        sync.Mutex
	traces                    map[string]Trace
	start                     time.Time
	stateDir                  string
	launched, alerts, notices []string
}

type option func(*task.Task)

func newTask(id string, options ...option) task.Task {
	i := task.Task{ID: id, Title: "T" + id, Type: "task", Status: task.Open, Priority: 2, Parents: []string{"g"}, Metadata: map[string]json.RawMessage{}}
	for _, o := range options {
		o(&i)
	}
	return i
}

func label(l string) option       { return func(i *task.Task) { i.Labels = append(i.Labels, l) } }
func status(s task.Status) option { return func(i *task.Task) { i.Status = s } }
func owner(a string) option       { return func(i *task.Task) { i.Assignee = a } }
func priority(n int) option       { return func(i *task.Task) { i.Priority = n } }
func under(id string) option      { return func(i *task.Task) { i.Parents = []string{id} } }
func after(id string) option      { return func(i *task.Task) { i.After = []string{id} } }
func link(l task.Link) option     { return func(i *task.Task) { i.Link = l } }
func isEpic(i *task.Task)         { i.Type = task.Epic }

func stored(key, value string) option {
	return func(i *task.Task) { i.Metadata[key] = json.RawMessage(value) }
}

func ran(run string, attempts int) option {
	return stored(task.StateKey, fmt.Sprintf(`{"version":1,"run":%q,"attempts":%d}`, run, attempts))
}

// abandoned leaves the task claimed by a run on another machine, which died an hour ago.
func abandoned(i *task.Task) {
	const run = "20000101t000000abcdefgh"
	ran(run, 1)(i)
	i.Status, i.Assignee, i.Updated = task.InProgress, "them/"+run, time.Now().Add(-time.Hour)
}

func writtenBy(actor string) option {
	return func(i *task.Task) {
		i.Status, i.Assignee, i.Evidence = task.Closed, actor+"/r", task.Evidence{Run: "r", Actor: actor, Role: task.RoleWriter}
	}
}

func newWorld(t *testing.T, items ...task.Task) *world {
	root := task.Task{ID: "g", Title: "Goal", Type: task.Epic, Status: task.Open}
	return &world{tracker: memtracker.New(append(items, root)...), traces: map[string]Trace{}, start: time.Now(), stateDir: t.TempDir()}
}

func (w *world) pull(ctx context.Context, change func(*Options)) Summary {
	o := Options{
		Filter: Filter{Root: "g", Stage: task.StageCode, Actor: "me"}, Jobs: 1, Backoff: time.Minute, Outage: time.Minute,
		Tracker: w.tracker, Machine: w, Observer: w, StateDir: w.stateDir,
	}
	if change != nil {
		change(&o)
	}
	return Pull(ctx, o)
}

func once(o *Options) { o.Once = true }

// edit changes a task, and returns it as it is then.
func (w *world) edit(id string, options ...option) task.Task {
	for _, o := range options {
		w.tracker.Edit(id, o)
	}
	return w.tracker.Get(id)
}

// work takes a minute, and leaves the task as a launch with this many attempts would.
func (w *world) work(id string, state launcher.State, attempts int) launcher.Result {
	used := stateOf(w.edit(id, status(task.InProgress))).Attempts + 1
	time.Sleep(time.Minute)
	r, left := launcher.Result{Task: id, Run: id + time.Since(w.start).String(), State: state, ExitStatus: exitFailed}, task.Open
	switch {
	case state == launcher.Done:
		left, r.ExitStatus = task.Closed, 0
	case state == launcher.Stopped:
		used, r.ExitStatus = used-1, 124
	case used >= attempts:
		left, used = task.Blocked, 0
	}
	w.edit(id, status(left), ran(r.Run, used))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traces[r.Run] = Trace{Actor: "me", TaskStatus: string(left)}
	return r
}

func refusal(code string) launcher.Result {
	return launcher.Result{State: launcher.Refused, Reason: code, ExitStatus: 125, Findings: finding.List{{Code: code}}}
}

// downFor makes every call of the tracker fail for a while.
func (w *world) downFor(outage time.Duration) {
	until := time.Now().Add(outage)
	w.tracker.Intercept(func(_ string, call func() error) error {
		if time.Now().Before(until) {
			return memtracker.ErrDown
		}
		return call()
	})
}

// comments returns the text of every comment on every task.
func (w *world) comments() (texts []string) {
	for i := range w.tracker.Snapshot().All() {
		for _, c := range i.Comments {
			texts = append(texts, c.Text)
		}
	}
	return texts
}

func (w *world) note(list *[]string, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, text)
}

func (w *world) Launch(ctx context.Context, id string, _ func(string)) launcher.Result {
	w.note(&w.launched, id+"@"+strings.TrimSuffix(time.Since(w.start).String(), "0s"))
	if w.launch != nil {
		return w.launch(ctx, id)
	}
	return w.work(id, launcher.Done, 1)
}

func (w *world) Recover(context.Context, ...string) ([]launcher.Recovery, error) { return nil, nil }

func (w *world) Trace(run string) Trace {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.traces[run]
}

func (w *world) Check(context.Context, string) error { return w.broken }

func (w *world) Provider(stage string) (string, error) {
	return map[string]string{task.StageCode: "claude", task.StageReview: "codex"}[stage], nil
}

func (w *world) CheckLoginLasts(context.Context, string) finding.List { return w.expiring }

func (w *world) Began(task.Task)     {}
func (w *world) Step(string, string) {}
func (w *world) Ended(string, *Run)  {}
func (w *world) Notice(text string)  { w.note(&w.notices, text) }

func (w *world) Alert(_ context.Context, a Alert) { w.note(&w.alerts, a.Event+":"+a.Task) }

// order lists the launches without their times.
func (w *world) order() (ids string) {
	for _, launch := range w.launched {
		id, _, _ := strings.Cut(launch, "@")
		ids += id + " "
	}
	return strings.TrimSpace(ids)
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %#v, want %#v", what, got, wanted)
	}
}

func wantList(t *testing.T, what string, got []string, wanted string) {
	t.Helper()
	want(t, what, strings.Join(got, " "), wanted)
}

func wantText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%q lacks %q", got, part)
	}
}
