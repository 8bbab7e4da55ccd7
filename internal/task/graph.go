package task

import (
	"iter"
	"slices"
)

// A Graph is every task at one moment. It is never changed.
type Graph struct {
	items                []Task
	index                map[string]int
	children, dependents map[string][]int
	// amendments and reviews are by line.
	amendments, reviews map[string][]int
	// whole is the graph that ProjectWork made this one from, or else this graph.
	whole *Graph
}

// NewGraph keeps the order of tasks.
func NewGraph(items []Task) *Graph {
	g := &Graph{items: items, index: map[string]int{}, children: map[string][]int{}, dependents: map[string][]int{}}
	g.amendments, g.reviews = map[string][]int{}, map[string][]int{}
	g.whole = g
	for at, i := range items {
		g.index[i.ID] = at
		if i.Amends() {
			g.amendments[i.Link.Series] = append(g.amendments[i.Link.Series], at)
		}
		for _, saw := range i.Evidence.Saw {
			g.reviews[saw.Series] = append(g.reviews[saw.Series], at)
		}
		for _, id := range i.Parents {
			g.children[id] = append(g.children[id], at)
		}
		for _, id := range i.After {
			g.dependents[id] = append(g.dependents[id], at)
		}
	}
	return g
}

// ProjectWork returns the graph without its ephemeral tasks and templates. Blockers
// still reports those, because they can make other tasks wait.
func (g *Graph) ProjectWork() *Graph {
	work := NewGraph(slices.DeleteFunc(slices.Clone(g.items), func(i Task) bool { return i.Ephemeral || i.Template }))
	work.whole = g.whole
	return work
}

// All yields every task.
func (g *Graph) All() iter.Seq[Task] { return slices.Values(g.items) }

// Get returns the task with exactly this id.
func (g *Graph) Get(id string) (Task, bool) {
	if at, ok := g.index[id]; ok {
		return g.items[at], true
	}
	return Task{}, false
}

// Children returns a task's direct children.
func (g *Graph) Children(id string) []Task { return g.at(g.children[id]) }

// Dependents returns the tasks that id blocks directly.
func (g *Graph) Dependents(id string) []Task { return g.at(g.dependents[id]) }

// ParentOf returns the parent of the first of ids that has one, or "". A pull that
// finds that task also finds a new task under the same parent.
func (g *Graph) ParentOf(ids ...string) string {
	for _, id := range ids {
		if i, _ := g.Get(id); len(i.Parents) > 0 {
			return slices.Min(i.Parents)
		}
	}
	return ""
}

// Descendants returns each task below id once, parents first.
func (g *Graph) Descendants(id string) (found []Task) {
	seen := map[string]bool{id: true}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		for _, child := range g.Children(queue[0]) {
			if !seen[child.ID] {
				seen[child.ID], found, queue = true, append(found, child), append(queue, child.ID)
			}
		}
	}
	return found
}

func (g *Graph) at(places []int) []Task {
	items := make([]Task, len(places))
	for n, at := range places {
		items[n] = g.items[at]
	}
	return items
}
