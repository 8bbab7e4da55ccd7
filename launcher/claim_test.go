package launcher_test

import (
	"reflect"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/internal/testkit/memtracker"
)

const oneFile = "write: out\nchecks: test -s out\n"

// Each case is a task that is refused, and the one change that lets it start.
func TestWhoMayTakeATask(t *testing.T) {
	const run = "/20260102t150405abcdefgh"
	retry := func(_ *task.Task, l *launch) { l.Retry = true }
	open := func(t *task.Task, _ *launch) { t.Status = task.Open }
	actor := func(name string) func(*task.Task, *launch) { return func(_ *task.Task, l *launch) { l.Actor = name } }
	accept := func(t *task.Task, _ *launch) {
		t.Status, t.Metadata[task.DecisionKey] = task.Open, []byte(`{"version":1,"choice":"accept"}`)
	}
	proposal := task.Link{Kind: task.Proposal}
	for name, c := range map[string]struct {
		task       task.Task
		launch     launch
		code, says string
		change     func(*task.Task, *launch)
	}{
		"part of an id": {task.Task{}, launch{Task: "t-"}, finding.TaskNotFound, `"t-"`, func(_ *task.Task, l *launch) { l.Task = "t-1" }},
		"a bad actor":   {task.Task{}, launch{Actor: "a\nb"}, finding.ActorInvalid, "not a usable actor", actor("a b")},
		"closed":        {task.Task{Status: task.Closed}, launch{Retry: true}, finding.TaskClosed, "is closed", open},
		"blocked":       {task.Task{Status: task.Blocked}, launch{}, finding.TaskBlocked, "is blocked", retry},
		"deferred":      {task.Task{Status: task.Deferred}, launch{Retry: true}, finding.TaskBlocked, "is deferred", open},
		"claimed": {
			task.Task{Status: task.InProgress, Assignee: "writer"}, launch{Retry: true}, finding.TaskTaken, `is claimed by "writer"`, open,
		},
		"assigned":         {task.Task{Assignee: "other"}, launch{}, finding.TaskTaken, `is assigned to "other", not to "writer"`, actor("other")},
		"closed by others": {task.Task{Assignee: "other" + run}, launch{}, finding.TaskTaken, `is assigned to "other"`, actor("other")},
		"waiting": {
			task.Task{After: []string{"t-open"}}, launch{Retry: true}, finding.TaskBlocked, "waits for t-open",
			func(t *task.Task, _ *launch) { t.After = []string{"t-closed"} },
		},
		"attempts used":         {task.Task{Metadata: attemptsUsed(1)}, launch{}, finding.AttemptsUsed, "1 of 1", retry},
		"an undecided proposal": {task.Task{Status: task.Deferred, Link: proposal}, launch{}, finding.TaskUndecided, "nobody has accepted", accept},
		"a rejected proposal": {
			task.Task{Link: proposal, Metadata: metadata(task.DecisionKey, `{"version":1,"choice":"reject"}`)}, launch{},
			finding.TaskUndecided, "nobody has accepted", accept,
		},
		"a finding": {
			task.Task{Link: task.Link{Kind: task.Finding}}, launch{}, finding.TaskUndecided, "is a finding",
			func(t *task.Task, _ *launch) { t.Link.Kind = task.Later },
		},
		"paths beyond the manifest's": {
			task.Task{Metadata: metadata(task.OwnsKey, `"docs"`)}, launch{}, finding.OwnsOutsideWrite, `"docs" is not among`,
			func(t *task.Task, _ *launch) { t.Metadata = metadata(task.OwnsKey, `"out"`) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.task.ID, c.launch.Script = "t-1", "echo STARTED; echo x > out"
			p := newProject(t, oneFile, "docs/a", "").with(c.task, task.Task{ID: "t-open"}, task.Task{ID: "t-closed", Status: task.Closed})
			before, r := p.tasks.Get("t-1"), p.start(c.launch)
			want(t, "findings", codes(r.ends(refused, c.says).Findings), c.code)
			r.neverPrinted("STARTED")
			want(t, "the task is unchanged", reflect.DeepEqual(p.tasks.Get("t-1"), before), true)

			p.tasks.Edit("t-1", func(t *task.Task) { c.change(t, &c.launch) })
			p.start(c.launch).ends(done, "")
		})
	}
}

func TestATaskThatChangesBeforeItsClaimIsNotStarted(t *testing.T) {
	for code, change := range map[string]func(*task.Task){
		finding.TaskTaken:   func(t *task.Task) { t.Assignee = "other" },
		finding.TaskBlocked: func(t *task.Task) { t.After = []string{"t-2"} },
	} {
		p := newProject(t, oneFile).with(first(), task.Task{ID: "t-2"})
		p.tasks.Intercept(func(method string, call func() error) error {
			if method == "Claim" {
				p.tasks.Edit("t-1", change)
			}
			return call()
		})
		r := p.start(launch{Script: "echo STARTED"})
		want(t, "findings", codes(r.ends(refused, "").Findings), code)
		r.neverPrinted("STARTED")
		want(t, "the task", p.tasks.Get("t-1").Status, task.Open)
		want(t, "runs that need recovery", len(p.recover()), 0)
	}
}

// renewed returns a launch that has done passing work, once its claim has been renewed under the live worker.
func renewed(t *testing.T) (*project, *running) {
	p := newProject(t, oneFile).with(first())
	r := p.start(launch{Script: "echo x > out" + hold}).prints("READY")
	r.until("the claim is renewed", func() bool { return !p.tasks.Get("t-1").Lease.IsZero() })
	return p, r
}

func TestRenewedClaimCloses(t *testing.T) {
	p, r := renewed(t)
	r.goOn().ends(done, "every check passed")
	p.wantTask("t-1", `closed "writer" attempts=1 comments=1`)
}

func TestLostClaimStopsTheWorker(t *testing.T) {
	p, r := renewed(t)
	p.tasks.Edit("t-1", func(t *task.Task) { t.Assignee = "other" })
	r.ends(unclaimed, "the claim on the task was lost")
	p.wantTask("t-1", `in_progress "other" attempts=1 comments=0`)
}

func TestUnreachableStoreStopsTheWorker(t *testing.T) {
	p, r := renewed(t)
	p.tasks.Intercept(func(string, func() error) error { return memtracker.ErrDown })
	wantText(t, "the next step", r.ends(failed, "could not be renewed").Next, "agentflow runs recover")
}

func TestNewBlockerBlocksFinishedWork(t *testing.T) {
	p, r := renewed(t)
	p.with(task.Task{ID: "t-2"}).tasks.Edit("t-1", func(t *task.Task) { t.After = []string{"t-2"} })
	r.goOn().ends(blocked, "could not be closed")
	p.wantTask("t-1", `blocked "" attempts=0 comments=1`)
}

func TestThreeWorkersInAPlainFolder(t *testing.T) {
	owner := func(id, path string) task.Task {
		return task.Task{ID: id, Metadata: metadata(task.OwnsKey, `["`+path+`"]`)}
	}
	p := newProject(t, "write: [a, b]\nchecks: 'true'\n", "a/f", "", "b/f", "").with(owner("t-a", "a"), owner("t-b", "b"), owner("t-c", "a/f"))
	start := func(id, work string) *running {
		return p.start(launch{Task: id, Script: "echo STARTED; read go; " + work})
	}
	a := start("t-a", "echo a >> a/f").prints("STARTED")
	b := start("t-b", "echo b >> b/f").prints("STARTED")
	c := start("t-c", "true").prints("waiting for t-a (run ", "which also writes a/f")
	want(t, "the waiting task", p.tasks.Get("t-c").Status, task.Open)

	want(t, "t-b's changes", strings.Join(b.goOn().ends(done, "").Changed, " "), "b/f")
	c.neverPrinted("STARTED")
	want(t, "t-a's changes", strings.Join(a.goOn().ends(done, "").Changed, " "), "a/f")

	// What t-a wrote while t-c waited is not t-c's work.
	want(t, "t-c's end", c.prints("STARTED").goOn().ends(failed, "").Reason, "the worker exited 0 but changed nothing")
}
