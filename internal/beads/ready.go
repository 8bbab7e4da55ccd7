package beads

import (
	"context"

	"agentflow/internal/flow"
)

// Ready lists the descendants of root that bd offers as work. It is empty for a
// root that does not exist, and includes items with open children. The next Task
// for each of them comes from the same listing, since a claim checks it again.
func (t *Tracker) Ready(ctx context.Context, root string) ([]flow.Item, error) {
	l, err := t.list(ctx)
	if err != nil {
		return nil, err
	}
	t.latest.Store(l)
	t.offered.Clear()
	items, sure := l.ready(root)
	if !sure {
		return t.items(ctx, "ready", "--limit=0", "--brief", "--parent="+root)
	}
	for _, i := range items {
		t.offered.Store(i.ID, l)
	}
	return items, nil
}

// ready is what `bd ready` would offer below root, if that is sure.
func (l *listing) ready(root string) (items []flow.Item, sure bool) {
	for _, i := range l.graph().Descendants(root) {
		r, _ := l.get(i.ID)
		// Asking bd also ends a deferral that has run out.
		if i.Status != flow.Open && (i.Status != flow.Deferred || i.DeferUntil.IsZero()) || r.neverReady() != "" {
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
