package triage_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/run/report"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
	"agentflow/internal/testkit/memtracker"
	"agentflow/internal/testkit/testenv"
)

// A project is a tracker in memory, which is quick enough to crash or interrupt at
// every call. The scripts in testdata run the same steps on bd itself.
type project struct {
	*memtracker.Tracker
	t *testing.T
	// before runs before each call, which its error prevents.
	before func() error
	// always is what must hold after every call.
	always func(g *task.Graph)
}

func (m *project) intercept(_ string, call func() error) error {
	if m.before != nil {
		if err := m.before(); err != nil {
			return err
		}
	}
	err := call()
	if m.always != nil {
		m.always(m.Snapshot())
	}
	return err
}

// all returns every task, oldest first.
func (m *project) all() []task.Task { return slices.Collect(m.Snapshot().All()) }

func (m *project) newest() task.Task { return m.all()[len(m.all())-1] }

func (m *project) setStatus(id string, status task.Status) {
	m.Edit(id, func(i *task.Task) { i.Status = status })
}

// goal has a writer's finished task, its review, and a task that waits for that.
func goal(t *testing.T) *project {
	under := []string{"t-goal"}
	code := task.Task{
		ID: "t-code", Title: "code", Status: task.Closed, Assignee: "writer/r0", Parents: under, Labels: []string{"needs:go", "urgent"},
		Evidence: task.Evidence{Run: "r0", Actor: "writer", Role: task.RoleWriter},
		Metadata: map[string]json.RawMessage{task.OwnsKey: []byte(`["src"]`)},
	}
	m := &project{t: t, Tracker: memtracker.New([]task.Task{
		{ID: "t-goal", Title: "goal", Type: "epic", Status: task.Open}, code,
		{ID: "t-review", Title: "review", Status: task.Open, Parents: under, After: []string{"t-code"}, Labels: []string{"stage:review"}},
		{ID: "t-ci", Title: "ci", Status: task.Open, Parents: under, After: []string{"t-review"}},
	}...)}
	m.Intercept(m.intercept)
	return m
}

func defect(title string) report.Report {
	return report.Report{Kind: report.Finding, Defect: &report.Defect{Title: title, Location: "a:1", Reproduce: "run it"}}
}

func proposal(key string, after ...string) report.Report {
	return report.Report{Kind: report.Task, Proposal: &report.Proposal{Title: key, Key: key, After: after}}
}

func (m *project) inbox(t, run string) *triage.Inbox {
	return &triage.Inbox{
		Task: t, Run: run, Reviewer: true, Saw: []task.Work{{Series: "t-code", Commit: "c0"}},
		Graph: func() (*task.Graph, error) { return m.Snapshot(), nil }, Keep: func(report.Entry) error { return nil },
	}
}

// report files what a run of task reports, and returns the ids.
func (m *project) report(task, run string, reports ...report.Report) (ids []string) {
	m.t.Helper()
	b := m.inbox(task, run)
	for _, r := range reports {
		check(m.t, b.Admit(r))
		ids = append(ids, b.Entries[len(b.Entries)-1].ID)
	}
	check(m.t, triage.File(m.t.Context(), m, task, "reviewer", run, b.Entries))
	return ids
}

// findings leaves a review as a run that found these does.
func (m *project) findings(review string, titles ...string) []string {
	var reports []report.Report
	for _, title := range titles {
		reports = append(reports, defect(title))
	}
	m.Edit(review, func(i *task.Task) {
		i.Status = task.Blocked
		i.Evidence = task.Evidence{Run: "r1", Actor: "reviewer", Role: task.RoleReviewer, Verdict: task.Findings, Saw: []task.Work{{Series: "t-code"}}}
	})
	return m.report(review, "r1", reports...)
}

func (m *project) decide(choice task.Choice, of string, ids ...string) error {
	_, err := triage.Decide(m.t.Context(), m, ids, task.Decision{Choice: choice, By: "lead", Of: of, FirstCallUntil: time.Unix(99, 0)})
	return err
}

// picture describes every item by titles, in an order that no race changes.
func (m *project) picture() string {
	titles := func(ids []string) (all []string) {
		for _, id := range ids {
			all = append(all, m.Get(id).Title)
		}
		return slices.Sorted(slices.Values(all))
	}
	var lines []string
	for _, i := range m.all() {
		lines = append(lines, fmt.Sprintf("%s: %s in %v after %v", i.Title, i.Status, titles(i.Parents), titles(i.After)))
	}
	return strings.Join(slices.Sorted(slices.Values(lines)), "\n")
}

func (m *project) shows(lines ...string) {
	m.t.Helper()
	for _, line := range lines {
		if !slices.Contains(strings.Split(m.picture(), "\n"), line) {
			m.t.Fatalf("%q is not in:\n%s", line, m.picture())
		}
	}
}

func (m *project) listed(root string) string {
	m.t.Helper()
	list, err := triage.List(m.Snapshot(), root)
	check(m.t, err)
	var titles []string
	for _, p := range list {
		titles = append(titles, p.Title)
	}
	return strings.Join(titles, " ")
}

// at runs event before the store's nth call from now, and reports whether it came to that.
func (m *project) at(n int, event func() error) (reached *bool) {
	reached = new(bool)
	m.before = func() error {
		n--
		if n >= 0 {
			return nil
		}
		m.before, *reached = nil, true
		return event()
	}
	return reached
}

var check = testenv.Check

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

var refused = testenv.Refused
