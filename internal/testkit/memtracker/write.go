package memtracker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"agentflow/internal/task"
)

// Create makes the task and its edges, unless its id exists. If bd would refuse one edge, it makes nothing.
func (m *Tracker) Create(ctx context.Context, _ string, d task.Draft) (created bool, err error) {
	err = m.do("Create", func() error {
		if ctx.Err() != nil || m.find(d.ID) != nil {
			return ctx.Err()
		}
		m.addDraft(d)
		if err := m.addEdges(d); err != nil {
			m.tasks = m.tasks[:len(m.tasks)-1]
			return err
		}
		created = true
		return nil
	})
	return created, err
}

// Import creates the tasks that are missing. A draft's edges may point to later drafts.
// As bd does, it leaves out an edge that it would refuse, and reports no error.
func (m *Tracker) Import(_ context.Context, _ string, drafts []task.Draft) error {
	return m.do("Import", func() error {
		for _, d := range drafts {
			if m.find(d.ID) == nil {
				m.addDraft(d)
			}
		}
		for _, d := range drafts {
			if d.Parent != "" {
				_ = m.addEdge(d.ID, d.Parent, parents)
			}
			for _, id := range d.After {
				_ = m.addEdge(d.ID, id, blockers)
			}
		}
		return nil
	})
}

// addDraft stores a draft without its edges. No two tasks are created at the same time.
func (m *Tracker) addDraft(d task.Draft) {
	now := time.Now()
	if n := len(m.tasks); n > 0 && !now.After(m.tasks[n-1].Created) {
		now = m.tasks[n-1].Created.Add(time.Nanosecond)
	}
	t := task.Task{
		ID: d.ID, Title: d.Title, Description: d.Description, Acceptance: d.Acceptance, Type: d.Type, Status: d.Status,
		Assignee: d.Assignee, Priority: d.Priority, Labels: d.Labels, CloseReason: d.CloseReason, Created: now, Updated: now,
	}
	mergeMetadata(&t, d.Metadata)
	if d.Link.Kind != "" {
		t.Link = d.Link
	}
	m.add(t)
}

func (m *Tracker) addEdges(d task.Draft) error {
	if d.Parent != "" {
		if err := m.addEdge(d.ID, d.Parent, parents); err != nil {
			return err
		}
	}
	for _, id := range d.After {
		if err := m.addEdge(d.ID, id, blockers); err != nil {
			return err
		}
	}
	if origin := d.Link.Origin; origin != "" && origin != d.Parent && !slices.Contains(d.After, origin) {
		return m.addEdge(d.ID, origin, related)
	}
	return nil
}

// An edgeKind selects one of a task's lists of edges.
type edgeKind func(*task.Task) *[]string

func parents(t *task.Task) *[]string  { return &t.Parents }
func blockers(t *task.Task) *[]string { return &t.After }
func related(t *task.Task) *[]string  { return &t.Related }

// addEdge adds an edge, unless the task has it. These are the guards of bd:
//
//   - Both tasks must exist.
//   - A task may have only one edge to another.
//   - Parents and blockers together may form no cycle. So a parent cannot wait for its child.
//   - A task may not wait for one of its ancestors.
func (m *Tracker) addEdge(from, to string, kind edgeKind) error {
	t := m.find(from)
	if t == nil || m.find(to) == nil {
		return refused("%s or %s does not exist", from, to)
	}
	list := kind(t)
	switch {
	case slices.Contains(*list, to):
		return nil
	case slices.Contains(edges(*t), to):
		return refused("%s has an edge of another type to %s", from, to)
	case list != &t.Related && m.reaches(to, from, parents, blockers):
		return refused("an edge from %s to %s would make a cycle", from, to)
	case list == &t.After && m.reaches(from, to, parents):
		return refused("%s cannot wait for its ancestor %s", from, to)
	}
	*list = append(slices.Clip(*list), to)
	return nil
}

// reaches reports whether from is to, or a path of edges of these kinds leads there.
func (m *Tracker) reaches(from, to string, kinds ...edgeKind) bool {
	seen := map[string]bool{}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		t := m.find(queue[0])
		if t == nil || seen[t.ID] {
			continue
		}
		seen[t.ID] = true
		for _, kind := range kinds {
			queue = append(queue, *kind(t)...)
		}
	}
	return seen[to]
}

// Wait makes id wait for blocker. It is safe to repeat.
func (m *Tracker) Wait(_ context.Context, _, id, blocker string) error {
	return m.do("Wait", func() error { return m.addEdge(id, blocker, blockers) })
}

// Adopt makes id a child of parent. It is safe to repeat.
func (m *Tracker) Adopt(_ context.Context, _, id, parent string) error {
	return m.do("Adopt", func() error { return m.addEdge(id, parent, parents) })
}

// Update makes a change, provided that the task's status and assignee are still
// those in read. Otherwise it returns task.ErrStale.
func (m *Tracker) Update(ctx context.Context, _ string, read task.Task, c task.Change) error {
	return m.do("Update", func() error {
		t := m.find(read.ID)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case t == nil:
			return refused("%s does not exist", read.ID)
		case c.Status == "" && c.Type == "" && c.Description == "" && c.Assignee == nil && c.Metadata == nil:
			return refused("a guarded update must change a field")
		case !stillHas(t, read.Status, read.Assignee):
			return task.ErrStale
		}
		apply(t, c)
		return nil
	})
}

// stillHas is the guard of a write: bd's --if-status and --if-assignee.
func stillHas(t *task.Task, status task.Status, assignee string) bool {
	return t.Status == status && task.SameActor(t.Assignee, assignee)
}

func apply(t *task.Task, c task.Change) {
	t.Status, t.Type, t.Description = cmp.Or(c.Status, t.Status), cmp.Or(c.Type, t.Type), cmp.Or(c.Description, t.Description)
	if c.Assignee != nil {
		t.Assignee = *c.Assignee
	}
	if t.Status != task.Closed {
		t.CloseReason = ""
	}
	if t.Status != task.InProgress {
		t.Lease = time.Time{}
	}
	mergeMetadata(t, c.Metadata)
	t.Updated = time.Now()
}

// Comment adds a comment, whoever holds the task.
func (m *Tracker) Comment(_ context.Context, actor, id, comment string) error {
	return m.do("Comment", func() error {
		t := m.find(id)
		if t == nil {
			return refused("%s does not exist", id)
		}
		addComment(t, actor, comment)
		return nil
	})
}

// CloseTask closes a task, and does nothing to a closed one. It refuses while the
// task has an open blocker or child, or another assignee than actor.
func (m *Tracker) CloseTask(_ context.Context, actor, id, reason string) error {
	return m.do("CloseTask", func() error {
		t := m.find(id)
		switch {
		case t == nil:
			return refused("%s does not exist", id)
		case t.Status == task.Closed:
			return nil
		case t.Assignee != "" && !task.SameActor(t.Assignee, actor):
			return refused("%s is assigned to %s", id, t.Assignee)
		}
		if open := closeBlockers(m.listing(), id); open != "" {
			return refused("%s waits for %s", id, open)
		}
		closeTask(t, reason)
		return nil
	})
}

// Dismiss closes a task whatever it waits for, and does nothing to a closed one.
func (m *Tracker) Dismiss(_ context.Context, _, id, reason string) error {
	return m.do("Dismiss", func() error {
		t := m.find(id)
		if t == nil {
			return refused("%s does not exist", id)
		}
		if t.Status != task.Closed {
			closeTask(t, reason)
		}
		return nil
	})
}

// closeBlockers describes what keeps the task id from closing, or returns "". bd looks
// only at the task's own edges and children, and not at what blocks its parent.
func closeBlockers(g *task.Graph, id string) string {
	all := g.Blockers(id, time.Now()).Only(task.Dependency, task.AwaitedChild, task.OpenChild)
	own := slices.DeleteFunc(all, func(b task.Blocker) bool { return len(b.Through) > 0 })
	return strings.Join(g.Describe(own), "; ")
}

func closeTask(t *task.Task, reason string) {
	apply(t, task.Change{Status: task.Closed})
	t.CloseReason = reason
}
