package beads

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/launcher"
)

// The kinds of dependency that can hold a task up.
const (
	blocks      = "blocks"
	conditional = "conditional-blocks"
	parentChild = "parent-child"
	waitsFor    = "waits-for"
)

func (i issue) String() string { return fmt.Sprintf("%s %q", i.ID, i.Title) }

// pending is bd's test of a blocker, which a pinned issue is not.
func (i issue) pending() bool { return i.Status != launcher.StatusClosed && i.Status != "pinned" }

func (i issue) deferred() bool { return i.DeferUntil.After(time.Now()) }

func (i issue) openChildren() []issue {
	return slices.DeleteFunc(slices.Clone(i.Dependents), func(d issue) bool {
		return d.Relation != parentChild || d.Status == launcher.StatusClosed
	})
}

// blockers describes all, other than its status, that keeps i out of `bd ready`
// or would stop `bd close`. Each entry can follow the words "it waits for".
func (t *Tracker) blockers(ctx context.Context, i issue) ([]string, error) {
	found := i.ownBlockers()
	// What lies beyond a parent or a fan-out is for bd to work out.
	var blocked []issue
	if slices.ContainsFunc(i.Dependencies, func(d issue) bool { return d.Relation == parentChild || d.Relation == waitsFor }) {
		if err := t.call(ctx, &blocked, "", "blocked"); err != nil {
			return nil, err
		}
	}
	self, isBlocked := exactly(i.ID, blocked)
	for _, d := range i.Dependencies {
		switch parent, ok := exactly(d.ID, blocked); {
		case d.Relation == parentChild && ok:
			found = append(found, fmt.Sprintf("its parent %v, which is blocked by %s", d, strings.Join(parent.BlockedBy, ", ")))
		case d.Relation == waitsFor:
			children, err := t.awaited(ctx, d, slices.Contains(self.BlockedBy, d.ID))
			if err != nil {
				return nil, err
			}
			found = append(found, children...)
		}
	}
	if isBlocked && len(found) == 0 {
		found = self.BlockedBy
	}
	return found, nil
}

// awaited describes the unfinished children of a waits-for dependency. `bd
// blocked` leaves out a task that waits on the children of a closed issue.
func (t *Tracker) awaited(ctx context.Context, spawner issue, listed bool) (found []string, err error) {
	if spawner.pending() && !listed {
		return nil, nil
	}
	if spawner, err = t.read(ctx, spawner.ID); err != nil {
		return nil, err
	}
	for _, child := range spawner.openChildren() {
		if child.pending() {
			found = append(found, fmt.Sprintf("%v, a child of %s", child, spawner.ID))
		}
	}
	return found, nil
}

// ownBlockers are those that one `bd show` reveals.
func (i issue) ownBlockers() (found []string) {
	for _, d := range i.Dependencies {
		blocking := (d.Relation == blocks || d.Relation == conditional) && d.pending()
		switch {
		case blocking && d.Type == "gate":
			found = append(found, fmt.Sprintf("the gate %v", d))
		case blocking:
			found = append(found, d.String())
		case d.Relation == parentChild && d.deferred():
			found = append(found, fmt.Sprintf("its parent %v, which is deferred until %s", d, d.DeferUntil.Format(time.RFC3339)))
		}
	}
	for _, child := range i.openChildren() {
		found = append(found, fmt.Sprintf("its child %v", child))
	}
	if i.deferred() {
		found = append(found, "the end of its deferral, at "+i.DeferUntil.Format(time.RFC3339))
	}
	if kind := i.neverReady(); kind != "" {
		found = append(found, "a person, since bd does not offer "+kind+" as work")
	}
	return found
}

func (i issue) neverReady() string {
	switch {
	case i.Pinned:
		return "a pinned issue"
	case i.Ephemeral:
		return "an ephemeral issue"
	case i.Template:
		return "a template"
	case slices.Contains([]string{"gate", "molecule", "merge-request", "rig", "agent", "role", "message"}, i.Type):
		return "an issue of type " + i.Type
	}
	return ""
}
