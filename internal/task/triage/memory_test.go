package triage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/run/report"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
)

// A memory is a store with bd's rules, quick enough to crash or interrupt at
// every call. The scripts in testdata run the same steps on bd itself.
type memory struct {
	t     *testing.T
	items []task.Task
	// before runs before each call, which its error prevents.
	before func() error
	// always is what must hold after every write.
	always func(g *task.Graph)
}

func (m *memory) graph() *task.Graph { return task.NewGraph(slices.Clone(m.items)) }

func (m *memory) item(id string) *task.Task {
	if at := slices.IndexFunc(m.items, func(i task.Task) bool { return i.ID == id }); at >= 0 {
		return &m.items[at]
	}
	return nil
}

func (m *memory) call(write func() error) error {
	if m.before != nil {
		if err := m.before(); err != nil {
			return err
		}
	}
	err := write()
	if m.always != nil {
		m.always(m.graph())
	}
	return err
}

func (m *memory) Graph(context.Context) (g *task.Graph, err error) {
	err = m.call(func() error { g = m.graph(); return nil })
	return g, err
}

func (m *memory) Create(_ context.Context, _ string, d task.Draft) (created bool, err error) {
	err = m.call(func() error {
		created = m.item(d.ID) == nil
		if !created {
			return nil
		}
		i := task.Task{
			ID: d.ID, Title: d.Title, Description: d.Description, Status: cmp.Or(d.Status, task.Open), Assignee: d.Assignee,
			Labels: d.Labels, Link: d.Link, Parents: strings.Fields(d.Parent), Created: time.Unix(int64(len(m.items)), 0),
		}
		merge(&i, d.Metadata)
		m.items = append(m.items, i)
		for _, id := range d.After {
			if err := m.edge(d.ID, id); err != nil {
				return err
			}
		}
		return nil
	})
	return created, err
}

func merge(i *task.Task, metadata map[string]any) {
	all := map[string]json.RawMessage{}
	maps.Copy(all, i.Metadata)
	for key, value := range metadata {
		all[key], _ = json.Marshal(value)
		if key == task.EvidenceKey {
			i.Evidence = value.(task.Evidence)
		}
	}
	i.Metadata = all
}

func (m *memory) edge(id, blocker string) error {
	if m.item(id) == nil || m.item(blocker) == nil || m.graph().OrderedAfter(blocker, id) {
		return fmt.Errorf("%s cannot wait for %s", id, blocker)
	}
	if i := m.item(id); !slices.Contains(i.After, blocker) {
		i.After = append(slices.Clip(i.After), blocker)
	}
	return nil
}

func (m *memory) Wait(_ context.Context, _, id, blocker string) error {
	return m.call(func() error { return m.edge(id, blocker) })
}

func (m *memory) Update(_ context.Context, _ string, read task.Task, c task.Change) error {
	return m.call(func() error {
		i := m.item(read.ID)
		if i.Status != read.Status || i.Assignee != read.Assignee {
			return task.ErrStale
		}
		i.Status, i.Type = cmp.Or(c.Status, i.Status), cmp.Or(c.Type, i.Type)
		merge(i, c.Metadata)
		return nil
	})
}

func (m *memory) CloseItem(_ context.Context, _, id, _ string) error {
	return m.call(func() error {
		for _, other := range m.items {
			if other.ID != id && other.Status != task.Closed && (slices.Contains(other.Parents, id) || slices.Contains(m.item(id).After, other.ID)) {
				return errors.New("it waits for " + other.ID)
			}
		}
		m.item(id).Status = task.Closed
		return nil
	})
}

func (m *memory) Dismiss(_ context.Context, _, id, _ string) error {
	return m.call(func() error { m.item(id).Status = task.Closed; return nil })
}

// goal has a writer's finished task, its review, and a task that waits for that.
func goal(t *testing.T) *memory {
	under := []string{"t-goal"}
	code := task.Task{
		ID: "t-code", Title: "code", Status: task.Closed, Assignee: "writer/r0", Parents: under, Labels: []string{"needs:go", "urgent"},
		Evidence: task.Evidence{Run: "r0", Actor: "writer", Role: task.RoleWriter},
	}
	merge(&code, map[string]any{"owns": []string{"src"}})
	return &memory{t: t, items: []task.Task{
		{ID: "t-goal", Title: "goal", Type: "epic", Status: task.Open}, code,
		{ID: "t-review", Title: "review", Status: task.Open, Parents: under, After: []string{"t-code"}, Labels: []string{"stage:review"}},
		{ID: "t-ci", Title: "ci", Status: task.Open, Parents: under, After: []string{"t-review"}},
	}}
}

func defect(title string) report.Report {
	return report.Report{Kind: report.Finding, Defect: &report.Defect{Title: title, Location: "a:1", Reproduce: "run it"}}
}

func proposal(key string, after ...string) report.Report {
	return report.Report{Kind: report.Task, Proposal: &report.Proposal{Title: key, Key: key, After: after}}
}

func (m *memory) inbox(t, run string) *Inbox {
	return &Inbox{
		Task: t, Run: run, Reviewer: true, Saw: []task.Work{{Series: "t-code", Commit: "c0"}},
		Graph: func() (*task.Graph, error) { return m.graph(), nil }, Keep: func(report.Entry) error { return nil },
	}
}

// report files what a run of task reports, and returns the ids.
func (m *memory) report(task, run string, reports ...report.Report) (ids []string) {
	m.t.Helper()
	b := m.inbox(task, run)
	for _, r := range reports {
		check(m.t, b.Admit(r))
		ids = append(ids, b.Entries[len(b.Entries)-1].ID)
	}
	check(m.t, File(m.t.Context(), m, task, "reviewer", run, b.Entries))
	return ids
}

// findings leaves a review as a run that found these does.
func (m *memory) findings(review string, titles ...string) []string {
	var reports []report.Report
	for _, title := range titles {
		reports = append(reports, defect(title))
	}
	i := m.item(review)
	i.Status = task.Blocked
	i.Evidence = task.Evidence{Run: "r1", Actor: "reviewer", Role: task.RoleReviewer, Verdict: task.Findings, Saw: []task.Work{{Series: "t-code"}}}
	return m.report(review, "r1", reports...)
}

func (m *memory) decide(choice task.Choice, of string, ids ...string) error {
	_, err := Decide(m.t.Context(), m, ids, task.Decision{Choice: choice, By: "lead", Of: of, FirstCallUntil: time.Unix(99, 0)})
	return err
}

// picture describes every item by titles, in an order that no race changes.
func (m *memory) picture() string {
	titles := func(ids []string) (all []string) {
		for _, id := range ids {
			all = append(all, m.item(id).Title)
		}
		return slices.Sorted(slices.Values(all))
	}
	var lines []string
	for _, i := range m.items {
		lines = append(lines, fmt.Sprintf("%s: %s in %v after %v", i.Title, i.Status, titles(i.Parents), titles(i.After)))
	}
	return strings.Join(slices.Sorted(slices.Values(lines)), "\n")
}

func (m *memory) shows(lines ...string) {
	m.t.Helper()
	for _, line := range lines {
		if !slices.Contains(strings.Split(m.picture(), "\n"), line) {
			m.t.Fatalf("%q is not in:\n%s", line, m.picture())
		}
	}
}

func (m *memory) listed(root string) string {
	m.t.Helper()
	list, err := List(m.graph(), root)
	check(m.t, err)
	var titles []string
	for _, p := range list {
		titles = append(titles, p.Title)
	}
	return strings.Join(titles, " ")
}

// at runs event before the store's nth call from now, and reports whether it came to that.
func (m *memory) at(n int, event func() error) (reached *bool) {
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
