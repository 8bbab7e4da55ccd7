package beads

import (
	"context"
	"slices"

	"agentflow/internal/task"
)

// Ready lists the descendants of root that bd offers as work, and gives the graph.
// The list is empty for a root that does not exist, and includes items with open
// children. The next Task for each of them comes from the same listing, since a
// claim checks it again.
func (t *Tracker) Ready(ctx context.Context, root string) ([]task.Task, *task.Graph, error) {
	l, err := t.list(ctx)
	if err != nil {
		return nil, nil, err
	}
	t.latest.Store(l)
	t.offered.Clear()
	g := l.graph()
	below := g.Descendants(root)
	items, sure := l.ready(below)
	if !sure {
		// bd also offers what only has an id like ROOT.1, though it was taken out of the root.
		inside := task.NewGraph(below)
		items, err = t.items(ctx, "ready", "--limit=0", "--brief", "--parent="+root)
		return slices.DeleteFunc(items, func(i task.Task) bool { _, ok := inside.Get(i.ID); return !ok }), g, err
	}
	for _, i := range items {
		t.offered.Store(i.ID, l)
	}
	return items, g, nil
}

// ready is what `bd ready` would offer of these items, if that is sure.
func (l *listing) ready(among []task.Task) (items []task.Task, sure bool) {
	for _, i := range among {
		r, _ := l.get(i.ID)
		// Asking bd also ends a deferral that has run out.
		if i.Status != task.Open && (i.Status != task.Deferred || i.DeferUntil.IsZero()) || r.neverReady() != "" {
			continue
		}
		switch l.way(i.ID) {
		case doubtful:
			return nil, false
		case open:
			items = append(items, i)
		case barred:
		}
	}
	return items, true
}

// takeOffered returns an issue from the listing that offered it, once, and only
// if a read would add nothing.
func (t *Tracker) takeOffered(id string) (issue, *listing, bool) {
	stored, _ := t.offered.LoadAndDelete(id)
	l, ok := stored.(*listing)
	if !ok {
		return issue{}, nil, false
	}
	r, _ := l.get(id)
	i, free := l.free(id)
	return i, l, free && r.CommentCount != nil && *r.CommentCount == 0
}
