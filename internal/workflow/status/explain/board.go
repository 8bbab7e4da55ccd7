package explain

import (
	"slices"
	"time"

	"agentflow/internal/task"
	"agentflow/internal/workflow/holder"
)

// A Board explains the tasks of one graph at one moment.
type Board struct {
	graph *task.Graph
	now   time.Time
	// cycles holds, for one task on each dependency cycle, the wait that closes the cycle.
	cycles map[string]end
}

// NewBoard returns a board for explaining many tasks of g.
func NewBoard(g *task.Graph, now time.Time) *Board {
	b := &Board{graph: g, now: now, cycles: map[string]end{}}
	unfinished := slices.DeleteFunc(slices.Collect(g.All()), func(t task.Task) bool { return !t.Status.Blocking() })
	b.ends(unfinished, func(e end) {
		if e.cycle {
			b.cycles[e.On.ID] = e
		}
	})
	return b
}

// Standing returns t's own standing, and the ids of the tasks that t waits for. held is the run that
// has claimed t. While t waits, its Need is cleared unless a person can usefully act now.
func (b *Board) Standing(t task.Task, held holder.Run) (s Standing, waitsFor []string) {
	s = b.standing(t, held)
	if !t.Status.Blocking() {
		return s, nil
	}
	for _, w := range b.waits(t.ID) {
		waitsFor = append(waitsFor, w.On.ID)
	}
	if e, ok := b.cycles[t.ID]; ok {
		s = needs(Blocked, task.Blocked, "it waits, through other tasks, for itself", e.breakCycle())
	} else if len(waitsFor) > 0 && !s.despiteWaits && s.Need != Blocked {
		s.Need = ""
	}
	return s, waitsFor
}

// waits returns the blockers of a task that are other tasks of the graph. The
// task's own deferral and type are part of its standing.
func (b *Board) waits(id string) task.Blockers {
	return b.graph.Blockers(id, b.now).Without(task.UnknownDependency, task.OwnDeferral, task.NeverWork)
}

// An end is where a chain of waits stops: at a task that waits for no other, at a parent's deferral,
// or at the wait that closes a cycle. If a waits for b and b for c, the chain from a ends at c.
type end struct {
	task.Blocker
	cycle bool
}

// firstEnd returns the end with the lowest rank among all chains from start.
func (b *Board) firstEnd(start task.Task) (best end) {
	b.ends([]task.Task{start}, func(e end) {
		if best.On.ID == "" || b.rank(e) < b.rank(best) {
			best = e
		}
	})
	return best
}

// ends calls found for the end of each chain from starts. It visits each task once.
func (b *Board) ends(starts []task.Task, found func(end)) {
	const (
		entered = iota + 1
		left
	)
	state := map[string]int{}
	var visit func(w task.Blocker)
	visit = func(w task.Blocker) {
		switch {
		case w.Reason == task.DeferredParent:
			found(end{Blocker: w})
		case state[w.On.ID] == entered:
			found(end{w, true})
		case state[w.On.ID] != left:
			state[w.On.ID] = entered
			waits := b.waits(w.On.ID)
			// An undecided task counts as an end, because a person can decide it while it still waits.
			if len(waits) == 0 || w.On.Undecided() {
				found(end{Blocker: w})
			}
			for _, next := range waits {
				visit(next)
			}
			state[w.On.ID] = left
		}
	}
	for _, start := range starts {
		visit(task.Blocker{On: start})
	}
}

// rank orders ends: those that only a person can resolve come first, and those that
// only need time come last.
func (b *Board) rank(e end) int {
	switch {
	case e.cycle:
		return 0
	case e.Reason == task.DeferredParent:
		return 4
	case e.On.Undecided():
		return 1
	case b.deferred(e.On):
		return 4
	case e.On.Status == task.Blocked:
		return 1
	case e.On.Status == task.InProgress:
		return 3
	}
	return 2
}

// deferred reports whether t is deferred now. Once its date has passed it is not,
// even if its status still says so.
func (b *Board) deferred(t task.Task) bool {
	return t.DeferUntil.After(b.now) || t.Status == task.Deferred && t.DeferUntil.IsZero()
}
