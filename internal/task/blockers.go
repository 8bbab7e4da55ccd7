package task

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Reason is the way in which a Blocker makes a task wait.
type Reason int

// The reasons. Each comment says what Blocker.On is.
const (
	// Dependency: a task that must close first.
	Dependency Reason = iota
	// AwaitedChild: a child of a task in AfterChildren or AfterAnyChild.
	AwaitedChild
	// UnknownDependency: a task in After that the graph lacks, such as one in another
	// project. Only its ID is set, and only the tracker can tell whether it blocks.
	UnknownDependency
	// DeferredParent: a parent whose DeferUntil has not come.
	DeferredParent
	// OpenChild: a child that is not closed. The tracker still offers the parent as
	// ready, but refuses to close it.
	OpenChild
	// OwnDeferral: the task itself, whose DeferUntil has not come.
	OwnDeferral
	// NeverWork: the task itself, which can never be launched. See Task.NotWork.
	NeverWork
)

// A Blocker is one thing that a task waits for.
type Blocker struct {
	Reason Reason
	On     Task
	// From and To are the ends of the edge that causes the wait, if an edge does.
	From, To string
	// Through lists the ancestors that pass the blocker down, the task's parent
	// first. It is empty unless the blocker is inherited.
	Through []string
}

// Blockers is a list of what one task waits for.
type Blockers []Blocker

// Blockers returns everything, apart from its status, that keeps the task id from
// being started or closed at the time now. These are the rules of bd:
//
//   - A task waits for each task in After, unless that one is closed or has the status Pinned.
//   - A task waits for the children of each task in AfterChildren, even of a closed one.
//     For AfterAnyChild, one closed child ends the wait.
//   - A child inherits those two kinds of blocker from each parent that is not closed or Pinned.
//   - A task waits for its own deferral and for that of a parent, but not of a grandparent.
//   - A task waits for its children.
//
// Blockers does not follow chains: if a waits for b and b for c, a's only blocker is b.
func (g *Graph) Blockers(id string, now time.Time) Blockers {
	g = g.whole
	t, _ := g.Get(id)
	found := g.edgeBlockers(t, nil, map[string]bool{})
	for _, parentID := range t.Parents {
		if parent, _ := g.Get(parentID); parent.DeferUntil.After(now) {
			found = append(found, Blocker{Reason: DeferredParent, On: parent, From: id, To: parentID})
		}
	}
	found = append(found, g.OpenChildren(id)...)
	if t.DeferUntil.After(now) {
		found = append(found, Blocker{Reason: OwnDeferral, On: t})
	}
	if t.NotWork() != "" {
		found = append(found, Blocker{Reason: NeverWork, On: t})
	}
	return found
}

// OpenChildren returns the part of Blockers whose reason is OpenChild.
func (g *Graph) OpenChildren(id string) (found Blockers) {
	for child := range g.whole.eachChild(id) {
		if child.Status != Closed {
			found = append(found, Blocker{Reason: OpenChild, On: *child, From: child.ID, To: id})
		}
	}
	return found
}

// edgeBlockers returns the blockers that t has or inherits, and passes on to its children.
// The calls for t's parents append to through, so each Blocker gets a copy.
func (g *Graph) edgeBlockers(t Task, through []string, seen map[string]bool) (found Blockers) {
	seen[t.ID] = true
	for _, id := range t.After {
		switch on, known := g.Get(id); {
		case !known:
			found = append(found, Blocker{UnknownDependency, Task{ID: id}, t.ID, id, slices.Clone(through)})
		case on.Status.Blocking():
			found = append(found, Blocker{Dependency, on, t.ID, id, slices.Clone(through)})
		}
	}
	for _, id := range slices.Concat(t.AfterChildren, t.AfterAnyChild) {
		if slices.Contains(t.AfterAnyChild, id) && g.hasClosedChild(id) {
			continue
		}
		for child := range g.eachChild(id) {
			if child.Status.Blocking() {
				found = append(found, Blocker{AwaitedChild, *child, t.ID, id, slices.Clone(through)})
			}
		}
	}
	for _, id := range t.Parents {
		if parent, ok := g.Get(id); ok && parent.Status.Blocking() && !seen[id] {
			found = append(found, g.edgeBlockers(parent, append(through, id), seen)...)
		}
	}
	return found
}

func (g *Graph) hasClosedChild(id string) bool {
	return slices.ContainsFunc(g.children[id], func(at int) bool { return g.tasks[at].Status == Closed })
}

// eachChild yields a task's direct children without copying them.
func (g *Graph) eachChild(id string) iter.Seq[*Task] {
	return func(yield func(*Task) bool) {
		for _, at := range g.children[id] {
			if !yield(&g.tasks[at]) {
				return
			}
		}
	}
}

func isClosed(t Task) bool { return t.Status == Closed }

// Only returns the blockers that have one of these reasons.
func (all Blockers) Only(reasons ...Reason) Blockers {
	return slices.DeleteFunc(slices.Clone(all), func(b Blocker) bool { return !slices.Contains(reasons, b.Reason) })
}

// Without returns the blockers that have none of these reasons.
func (all Blockers) Without(reasons ...Reason) Blockers {
	return slices.DeleteFunc(slices.Clone(all), func(b Blocker) bool { return slices.Contains(reasons, b.Reason) })
}

// Describe returns phrases that can each follow the words "it waits for". All that
// is inherited from one parent makes one phrase. Unknown dependencies are left out.
func (g *Graph) Describe(all Blockers) (phrases []string) {
	inherited := map[string][]string{}
	for _, b := range all.Without(UnknownDependency) {
		if len(b.Through) == 0 {
			phrases = append(phrases, b.describe())
			continue
		}
		parent, cause := b.Through[0], b.To
		if len(b.Through) > 1 {
			cause = b.Through[1]
		}
		if !slices.Contains(inherited[parent], cause) {
			inherited[parent] = append(inherited[parent], cause)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(inherited)) {
		parent, _ := g.whole.Get(id)
		phrases = append(phrases, fmt.Sprintf("its parent %v, which is blocked by %s", parent, strings.Join(inherited[id], ", ")))
	}
	return phrases
}

func (b Blocker) describe() string {
	switch until := b.On.DeferUntil.Format(time.RFC3339); {
	case b.Reason == AwaitedChild:
		return fmt.Sprintf("%v, a child of %s", b.On, b.To)
	case b.Reason == DeferredParent:
		return fmt.Sprintf("its parent %v, which is deferred until %s", b.On, until)
	case b.Reason == OpenChild:
		return fmt.Sprintf("its child %v", b.On)
	case b.Reason == OwnDeferral:
		return "the end of its deferral, at " + until
	case b.Reason == NeverWork:
		return "a person, since bd does not offer " + b.On.NotWork() + " as work"
	case b.On.Type == Gate:
		return fmt.Sprintf("the gate %v", b.On)
	}
	return b.On.String()
}

// Ancestry returns the task id and each task above it once, nearest first. An
// ancestor that the graph lacks is a zero Task.
func (g *Graph) Ancestry(id string) (found []Task) {
	seen := map[string]bool{}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]] = true
			t, _ := g.whole.Get(queue[0])
			found, queue = append(found, t), append(queue, t.Parents...)
		}
	}
	return found
}

// DependsOn returns the sorted ids of the tasks whose work the task id builds on.
// Unlike Blockers, it follows chains and includes closed tasks: if a comes after b,
// then a depends on b, on b's closed children, and on all that those depend on.
func (g *Graph) DependsOn(id string) []string {
	found := g.whole.upstream(id, func(t Task) []string {
		after := slices.DeleteFunc(slices.Clone(t.After), func(id string) bool { return slices.Contains(t.Conditional, id) })
		return slices.Concat(after, t.AfterChildren, t.AfterAnyChild)
	}, isClosed)
	delete(found, id)
	return slices.Sorted(maps.Keys(found))
}

// OrderedAfter reports whether id is other, or the edges keep id from closing before
// other. Unlike Blockers, it follows chains and ignores statuses. Use it before adding
// an edge: if a is ordered after b, "a after b" is redundant and "b after a" is a cycle.
func (g *Graph) OrderedAfter(id, other string) bool {
	return g.upstream(id, func(t Task) []string { return t.After }, func(Task) bool { return true })[other]
}

// upstream returns the set of id and all that it reaches through edges, through the
// edges of its ancestors, and through the children for which keep is true.
func (g *Graph) upstream(id string, edges func(Task) []string, keep func(child Task) bool) map[string]bool {
	// followed holds the tasks whose edges, and whose ancestors' edges, are in the queue or past it.
	reached, followed := map[string]bool{}, map[string]bool{}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		if reached[queue[0]] {
			continue
		}
		reached[queue[0]] = true
		for above := []string{queue[0]}; len(above) > 0; above = above[1:] {
			if !followed[above[0]] {
				followed[above[0]] = true
				t, _ := g.whole.Get(above[0])
				queue, above = append(queue, edges(t)...), append(above, t.Parents...)
			}
		}
		for _, child := range g.Children(queue[0]) {
			if keep(child) {
				queue = append(queue, child.ID)
			}
		}
	}
	return reached
}
