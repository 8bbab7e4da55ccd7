package explain

import (
	"slices"
	"time"

	"agentflow/internal/task"
)

// A Board explains every task of one reading, without a further read.
type Board struct {
	Graph   *task.Graph
	graph   graph
	details map[string]Detail
	// circles holds the wait that closes each circle, by a task on it.
	circles map[string]end
}

// NewBoard keeps the order of details in its Graph.
func NewBoard(details []Detail, now time.Time) *Board {
	b := &Board{details: map[string]Detail{}, circles: map[string]end{}}
	nodes := make([]Node, len(details))
	for at, d := range details {
		nodes[at], b.details[d.ID] = d.Node, d
	}
	b.graph = newGraph(nodes, now)
	b.Graph = b.graph.flow
	b.graph.ends(slices.DeleteFunc(nodes, func(n Node) bool { return !n.pending() }), func(e end) {
		if e.circle {
			b.circles[e.on.ID] = e
		}
	})
	return b
}

// Detail returns the task with this id, which is zero if there is none.
func (b *Board) Detail(id string) Detail { return b.details[id] }

// Standing returns how a task itself stands, and the tasks that it waits for.
// What they make premature is no Need yet.
func (b *Board) Standing(id string) (s Standing, waitsFor []string) {
	d := b.details[id]
	s = b.graph.standing(d)
	if !d.pending() {
		return s, nil
	}
	for _, w := range b.graph.waits(d.Node) {
		waitsFor = append(waitsFor, w.on.ID)
	}
	if e, ok := b.circles[id]; ok {
		s = needs(Blocked, task.Blocked, "it waits, through other tasks, for itself", e.breakCircle())
	} else if len(waitsFor) > 0 && !s.despiteWaits && s.Need != Blocked {
		s.Need = ""
	}
	return s, waitsFor
}
