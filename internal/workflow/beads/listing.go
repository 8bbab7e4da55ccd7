package beads

import (
	"context"
	"slices"
	"time"

	"agentflow/internal/task"
)

// A listing is every issue at one moment, the ephemeral ones too. A call of bd
// costs more than hundreds of rows do, so one listing stands in for several
// calls wherever its edges leave no doubt.
type listing struct {
	rows  []row
	index map[string]int
	taken time.Time
}

func newListing(rows []row) *listing {
	l := &listing{rows: rows, index: make(map[string]int, len(rows)), taken: time.Now()}
	for at, r := range rows {
		l.index[r.ID] = at
	}
	return l
}

// list uses a query that every issue matches. Unlike `bd list`, that hides no
// kind of issue, and so takes half the time: it has no settings to read first.
func (t *Tracker) list(ctx context.Context) (*listing, error) {
	rows, err := t.rows(ctx, "query", "--all", "--limit=0", "priority>=0")
	return newListing(rows), err
}

func (l *listing) get(id string) (row, bool) {
	if at, ok := l.index[id]; ok {
		return l.rows[at], true
	}
	return row{}, false
}

// graph leaves out what is no part of the project's work.
func (l *listing) graph() *task.Graph {
	var items []task.Task
	for _, r := range l.rows {
		if !r.Ephemeral && !r.Template {
			items = append(items, r.item())
		}
	}
	return task.NewGraph(items)
}

// shown returns the issue as `bd show` would, less its comments.
func (l *listing) shown(r row) issue {
	i := r.issue
	for _, edge := range r.Edges {
		if d, ok := l.get(edge.On); ok {
			d.Relation = edge.Type
			i.Dependencies = append(i.Dependencies, d.issue)
		}
	}
	for _, d := range l.rows {
		for _, edge := range d.Edges {
			if edge.On == r.ID {
				d.Relation = edge.Type
				i.Dependents = append(i.Dependents, d.issue)
			}
		}
	}
	return i
}

// holdsUp reports whether r is a child or a blocker of an issue that is not ephemeral.
func (l *listing) holdsUp(r row) bool {
	i := l.shown(r)
	return slices.ContainsFunc(i.Dependencies, func(d issue) bool { return !d.Ephemeral && d.Relation == parentChild }) ||
		slices.ContainsFunc(i.Dependents, func(d issue) bool { return !d.Ephemeral && (d.Relation == blocks || d.Relation == conditional) })
}

// A way is what a listing says of the edges and deferrals of an issue and of all above it.
type way int

const (
	open way = iota
	// doubtful is for bd to work out: a fan-out, a deferral, an edge to another store.
	doubtful
	barred
)

func (l *listing) way(id string) (w way) {
	seen := map[string]bool{id: true}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		r, ok := l.get(queue[0])
		// A parent that is closed passes on none of its blockers.
		if !ok || !r.DeferUntil.IsZero() || !r.pending() && len(r.Edges) > 0 {
			w = doubtful
			continue
		}
		for _, edge := range r.Edges {
			blocking := edge.Type == blocks || edge.Type == conditional
			switch d, known := l.get(edge.On); {
			case blocking && known && d.pending():
				return barred
			case blocking && !known, edge.Type == waitsFor:
				w = doubtful
			case edge.Type == parentChild && !seen[edge.On]:
				seen[edge.On], queue = true, append(queue, edge.On)
			}
		}
	}
	return w
}

// free returns the issue if the listing proves that nothing holds it up.
func (l *listing) free(id string) (issue, bool) {
	r, ok := l.get(id)
	if !ok || l.way(id) != open {
		return issue{}, false
	}
	i := l.shown(r)
	return i, len(i.ownBlockers()) == 0
}

// linked reports whether i's standing depends on more than `bd show` gives.
func (i issue) linked() bool {
	return len(i.Dependencies) > 0 || slices.ContainsFunc(i.Dependents, func(d issue) bool { return d.Relation == parentChild })
}
