package task

import (
	"iter"
	"slices"
)

// A Graph is every task at one moment. It is never changed.
type Graph struct {
	tasks                []Task
	index                map[string]int
	children, dependents map[string][]int
	// amendments (corrections and fixes) and reviews are keyed by series id.
	amendments, reviews map[string][]int
	// whole is the graph that ProjectWork made this one from, or else this graph.
	whole *Graph
}

// NewGraph returns the graph of these tasks, and keeps their order.
func NewGraph(tasks []Task) *Graph {
	g := &Graph{tasks: tasks, index: map[string]int{}, children: map[string][]int{}, dependents: map[string][]int{}}
	g.amendments, g.reviews = map[string][]int{}, map[string][]int{}
	g.whole = g
	for at, t := range tasks {
		g.index[t.ID] = at
		if t.Amends() {
			g.amendments[t.Link.Series] = append(g.amendments[t.Link.Series], at)
		}
		for _, saw := range t.Evidence.Saw {
			g.reviews[saw.Series] = append(g.reviews[saw.Series], at)
		}
		for _, id := range t.Parents {
			g.children[id] = append(g.children[id], at)
		}
		for _, id := range t.After {
			g.dependents[id] = append(g.dependents[id], at)
		}
	}
	return g
}

// ProjectWork returns the graph without its ephemeral tasks and templates. Blockers
// still reports those, because they can make other tasks wait.
func (g *Graph) ProjectWork() *Graph {
	work := NewGraph(slices.DeleteFunc(slices.Clone(g.tasks), func(t Task) bool { return t.Ephemeral || t.Template }))
	work.whole = g.whole
	return work
}

// All yields every task.
func (g *Graph) All() iter.Seq[Task] { return slices.Values(g.tasks) }

// Get returns the task with exactly this id.
func (g *Graph) Get(id string) (Task, bool) {
	if at, ok := g.index[id]; ok {
		return g.tasks[at], true
	}
	return Task{}, false
}

// Children returns a task's direct children.
func (g *Graph) Children(id string) []Task { return g.at(g.children[id]) }

// Dependents returns the tasks that id blocks directly.
func (g *Graph) Dependents(id string) []Task { return g.at(g.dependents[id]) }

// ParentOf returns the parent of the first of ids that has one, or "". Callers file a new task under
// that parent, so that the same pulls find it.
func (g *Graph) ParentOf(ids ...string) string {
	for _, id := range ids {
		if t, _ := g.Get(id); len(t.Parents) > 0 {
			return slices.Min(t.Parents)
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
				seen[child.ID] = true
				found = append(found, child)
				queue = append(queue, child.ID)
			}
		}
	}
	return found
}

func (g *Graph) at(places []int) []Task {
	tasks := make([]Task, len(places))
	for n, at := range places {
		tasks[n] = g.tasks[at]
	}
	return tasks
}
