package ciwatch

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"agentflow/internal/task"
	"agentflow/internal/testkit/githubtest"
)

type (
	checks    = []githubtest.Check
	workflows = []githubtest.Workflow
)

func proved(id, actor, run, commit string) task.Task {
	return task.Task{ID: id, Status: task.Closed, Assignee: actor + "/" + run, Evidence: task.Evidence{Run: run, Actor: actor, Role: task.RoleWriter, Work: task.Work{Commit: commit}}}
}

// A scene is a goal g with a writer w, its review r and the CI task c.
type scene struct {
	goal, writer, review, ci task.Task
	more                     []task.Task
	stored                   task.CI
}

func newScene() *scene {
	return &scene{
		goal: task.Task{ID: "g", Type: "epic", Status: task.Open}, writer: proved("w", "writer-a", "1", head),
		review: task.Task{ID: "r", Status: task.Closed, Labels: []string{"stage:review"}, After: []string{"w"}},
		ci:     task.Task{ID: "c", Status: task.Open, Labels: []string{"stage:ci"}, After: []string{"r"}, Parents: []string{"g"}},
	}
}

func (s *scene) graph() *task.Graph {
	return task.NewGraph(append([]task.Task{s.goal, s.writer, s.review, s.ci}, s.more...))
}

// assess is a look that writes nothing.
func (s *scene) assess(t *testing.T, g *GitHub, require ...string) task.CI {
	t.Helper()
	w := Watcher{Options: Options{Settle: 10 * time.Minute}, GitHub: g, WorkIn: noReviews}
	w.Descends = func(context.Context, string, string) (bool, bool, error) { return false, true, nil }
	task, err := findTask(s.graph(), "c", "w")
	must(t, err)
	task.stored = s.stored
	task.stored.Require = require
	var seen snapshot
	seen.pull, err = g.pull(t.Context(), 7)
	must(t, err)
	seen, err = g.snapshot(t.Context(), seen.pull)
	must(t, err)
	ci, err := w.assess(t.Context(), task, seen)
	must(t, err)
	return ci
}

// expect takes a state, a colon, and part of the reason.
func expect(t *testing.T, name string, ci task.CI, want string) {
	t.Helper()
	if state, reason, _ := strings.Cut(want, ": "); ci.State != state || !strings.Contains(ci.Reason, reason) {
		t.Errorf("%s: got %s: %s; want %s", name, ci.State, ci.Reason, want)
	}
}

func TestWhatChecksAmountTo(t *testing.T) {
	ok := githubtest.Check{Name: "ok", State: "success"}
	run := func(state string, suite int) githubtest.Check {
		return githubtest.Check{Name: "x", State: state, Suite: suite}
	}
	status := func(state string) githubtest.Check {
		return githubtest.Check{Name: "x", State: state, CommitStatus: true}
	}
	of := func(name, state string, suite int) githubtest.Workflow {
		return githubtest.Workflow{Name: name, State: state, Suite: suite}
	}
	for name, c := range map[string]struct {
		checks    checks
		workflows workflows
		require   string
		want      string
	}{
		"a run alone":          {checks: checks{ok}, want: "passed: 1 of 1"},
		"a status alone":       {checks: checks{status("success")}, want: "passed: 1 of 1"},
		"none":                 {want: "pending: no checks"},
		"a workflow alone":     {workflows: workflows{of("a", "success", 0)}, want: "pending: no checks"},
		"queued":               {checks: checks{ok, run("queued", 0)}, want: "pending: 1 of 2 checks are unfinished"},
		"a pending status":     {checks: checks{ok, status("pending")}, want: "pending: x (pending)"},
		"a failed status":      {checks: checks{run("success", 0), status("failure")}, want: "failed: x (failure)"},
		"an early failure":     {checks: checks{run("queued", 0), status("error")}, want: "failed: x (error)"},
		"cancelled":            {checks: checks{ok, run("cancelled", 0)}, want: "failed: x (cancelled)"},
		"some skipped":         {checks: checks{ok, run("skipped", 0)}, want: "passed: 1 of 2"},
		"only neutral":         {checks: checks{run("neutral", 0)}, want: "blocked: every check was skipped"},
		"a new conclusion":     {checks: checks{ok, run("splendid", 0)}, want: "blocked: x (splendid)"},
		"no conclusion":        {checks: checks{ok, run("", 0)}, want: "blocked: does not know"},
		"a new state":          {checks: checks{ok, status("splendid")}, want: "blocked: x (splendid)"},
		"required":             {checks: checks{ok}, require: "ok", want: "passed"},
		"required and absent":  {checks: checks{ok}, require: "x", want: "pending: have not reported"},
		"required and skipped": {checks: checks{ok, run("skipped", 0)}, require: "x", want: "blocked: required checks were skipped"},
		"just finished":        {checks: checks{ok, {Name: "x", State: "success", At: time.Now()}}, want: "pending: more may start"},

		"a re-run begins": {checks: checks{run("failure", 0), {Name: "x", State: "queued", Attempt: 1}}, want: "pending: x (queued)"},
		"a newer run of the workflow": {
			checks: checks{run("failure", 1), run("success", 2)}, workflows: workflows{of("a", "failure", 1), of("a", "success", 2)}, want: "passed: 1 of 1",
		},
		"one that has no jobs yet": {
			checks: checks{run("cancelled", 1)}, workflows: workflows{of("a", "cancelled", 1), of("a", "queued", 2)}, want: "pending: a (queued)",
		},
		"one that skips the job": {
			checks: checks{ok, run("failure", 1), run("skipped", 2)}, workflows: workflows{of("a", "failure", 1), of("a", "skipped", 2)}, want: "failed: x (failure)",
		},
		"another workflow": {
			checks: checks{run("failure", 1), run("success", 2)}, workflows: workflows{of("a", "failure", 1), of("b", "success", 2)}, want: "failed: x (failure) on",
		},
		"a namesake in one run": {
			// Spelling out the app gives the second job an id of its own.
			checks: checks{run("failure", 1), {Name: "x", State: "success", Suite: 1, App: actionsApp}}, workflows: workflows{of("a", "failure", 1)}, want: "failed: a (failure)",
		},
		"another event": {
			checks:    checks{run("failure", 1), run("success", 2)},
			workflows: workflows{of("a", "failure", 1), {Name: "a", Event: "push", State: "success", Suite: 2}}, want: "failed",
		},
		"unknown workflows":      {checks: checks{run("failure", 1), run("success", 2)}, want: "failed"},
		"another app":            {checks: checks{{Name: "x", State: "failure", App: "a"}, {Name: "x", State: "success", App: "b"}}, want: "failed"},
		"an app's newer suite":   {checks: checks{{Name: "x", State: "failure", App: "a"}, {Name: "x", State: "success", App: "a", Suite: 1}}, want: "passed"},
		"jobs still to come":     {checks: checks{ok}, workflows: workflows{of("a", "in_progress", 0)}, want: "pending: a (in_progress)"},
		"awaiting approval":      {checks: checks{ok}, workflows: workflows{of("a", "action_required", 1)}, want: "pending: awaiting approval"},
		"a broken workflow file": {checks: checks{ok}, workflows: workflows{of("a", "startup_failure", 1)}, want: "failed: a (startup_failure)"},
	} {
		server, g := serve(t)
		server.SetChecks(head, c.checks...)
		server.SetWorkflows(head, c.workflows...)
		expect(t, name, newScene().assess(t, g, strings.Fields(c.require)...), c.want)
	}
}

func TestWhatKeepsAPassFromClosing(t *testing.T) {
	fix := proved("f", "writer-a", "2", other)
	fix.Link = task.Link{Kind: task.Fix, Series: "w"}
	server, g := serve(t)
	server.SetChecks(head, githubtest.Check{Name: "ok", State: "success"})
	for want, change := range map[string]func(*scene){
		"passed":                      func(*scene) {},
		`pending: waits for r ""`:     func(s *scene) { s.review.Status = task.Blocked },
		`pending: waits for far ""`:   func(s *scene) { s.goal.After = []string{"far"} },
		`pending: waits for child ""`: func(s *scene) { s.more = []task.Task{{ID: "child", Status: task.Open, Parents: []string{"c"}}} },
		"blocked: status is deferred": func(s *scene) { s.ci.Status = task.Deferred },
		"blocked: no run has proved":  func(s *scene) { s.writer.Assignee = "by hand" },
		"blocked: does not contain":   func(s *scene) { s.more = []task.Task{fix} },
		"blocked: the proved work of w, 2222": func(s *scene) {
			s.more, s.stored = []task.Task{fix}, task.CI{State: task.CIPassed, Head: head, Work: head}
			s.ci.Status, s.ci.CloseReason = task.Closed, passedReason+head
		},
	} {
		s := newScene()
		change(s)
		expect(t, want, s.assess(t, g), want)
	}
}

func TestClosedPullRequests(t *testing.T) {
	server, g := serve(t)
	for _, c := range []struct {
		merged      bool
		state, want string
	}{
		{false, "success", "blocked: closed without a merge"},
		{true, "success", "passed"},
		{true, "failure", "blocked: merged without a pass: x (failure)"},
		{true, "queued", "blocked: merged without a pass"},
	} {
		server.SetPull(7, githubtest.Pull{Head: head, Closed: true, Merged: c.merged})
		server.SetChecks(head, githubtest.Check{Name: "x", State: c.state})
		expect(t, fmt.Sprint(c), newScene().assess(t, g), c.want)
	}
}

func TestSettlingAcrossRuns(t *testing.T) {
	server, g := serve(t)
	s, x := newScene(), githubtest.Check{Name: "x", State: "success"}
	server.SetChecks(head, x)
	server.SetPull(7, githubtest.Pull{Head: head, Updated: time.Now()})
	s.stored = s.assess(t, g)
	expect(t, "old checks on a fresh push", s.stored, "pending: more may start")
	expect(t, "at once again", s.assess(t, g), "pending: more may start")
	s.stored.Since = s.stored.Since.Add(-time.Hour)
	expect(t, "an hour later", s.assess(t, g), "passed")
	x.Attempt++
	server.SetChecks(head, x)
	expect(t, "an hour later, with another run", s.assess(t, g), "pending: more may start")
	s.stored = s.assess(t, g)
	s.stored.State = task.CIPassed
	expect(t, "a comment after the pass", s.assess(t, g), "passed")
}

func TestFindTask(t *testing.T) {
	second := func(actor string) func(*scene) {
		return func(s *scene) {
			s.more, s.review.After = []task.Task{proved("w2", actor, "2", other)}, []string{"w", "w2"}
		}
	}
	for _, c := range []struct {
		task, writer, want string
		change             func(*scene)
	}{
		{"c", "", "line w.", nil},
		{"c", "writer-a", "line w.", nil},
		{"c", "writer-b", `"writer-b" is no task, and as an actor it has 0`, nil},
		{"c", "writer-b", "line w.", func(s *scene) { s.writer = task.Task{ID: "w", Status: task.Open, Assignee: "writer-b"} }},
		{"c", "writer-b", "line w2.", second("writer-b")},
		{"c", "writer-a", "as an actor it has 2", second("writer-a")},
		{"c", "", "2 writers' tasks that c waits for", second("writer-b")},
		{"c", "w2", "line w2.", second("writer-a")},
		{"c", "f", "line w.", func(s *scene) { s.more = []task.Task{{ID: "f", Link: task.Link{Kind: task.Fix, Series: "w"}}} }},
		{"c", "w2", "does not wait for", func(s *scene) { s.more = []task.Task{{ID: "w2"}} }},
		{"c", "w", "line w.", func(s *scene) { s.ci.After = nil }},
		{"c", "writer-a", "line w.", func(s *scene) { s.ci.After, s.writer.Parents = nil, []string{"g"} }},
		{"c", "", "line w.", func(s *scene) { s.ci.After, s.ci.Parents = nil, nil }},
		{"c", "", "0 writers' tasks beside c", func(s *scene) { s.ci.After = nil }},
		{"c", "w", "line w.", func(s *scene) { s.review.Status, s.review.Labels = task.Open, []string{"stage:audit"} }},
		{"c", "w", "does not wait for", func(s *scene) { s.review.Status, s.review.Labels = task.Open, nil }},
		{"c", "w", "not a CI task", func(s *scene) { s.ci.Labels = nil }},
		{"c", "w", "not a CI task", func(s *scene) { s.ci.Labels = []string{"stage:ci", "stage:review"} }},
		{"c", "w", "not a CI task", func(s *scene) { s.ci.Labels = []string{"needs:go"} }},
		{"g", "w", "not a CI task", func(s *scene) { s.goal.Labels = []string{"stage:ci"} }},
		{"g", "w", "not a CI task", nil},
		{"c", "r", "not a writer's task", nil},
		{"c", "g", "not a writer's task", nil},
		{"c", "c", "not a writer's task", nil},
		{"r", "w", "not a CI task", nil},
		{"d", "w", "no task", nil},
		{"c", "w", "not by a pass", func(s *scene) { s.ci.Status = task.Closed }},
	} {
		s := newScene()
		if c.change != nil {
			c.change(s)
		}
		found, err := findTask(s.graph(), c.task, c.writer)
		if got := fmt.Sprintf("line %s. %v", found.series.ID, err); !strings.Contains(got, c.want) {
			t.Errorf("--bead %s --writer %q: got %s, want %s", c.task, c.writer, got, c.want)
		}
	}
}

func TestAfterFailure(t *testing.T) {
	fix := proved("f", "writer-a", "2", other)
	fix.Link = task.Link{Kind: task.Fix, Series: "w"}
	for want, c := range map[string]struct{ diagnosis, fix task.Status }{
		"worker pull --root g": {task.Open, ""}, "beads explain d": {task.Blocked, ""}, "led to no change": {task.Closed, ""},
		`after f ""`: {task.Closed, task.Open}, "which has a fix": {task.Closed, task.Closed},
	} {
		s := newScene()
		fix.Status = c.fix
		if c.fix != "" {
			s.more = []task.Task{fix}
		}
		found, err := findTask(s.graph(), "c", "")
		must(t, err)
		if got := afterFailure(found, task.Task{ID: "d", Status: c.diagnosis}, task.CI{Head: head}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
