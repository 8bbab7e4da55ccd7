package task

import (
	"runtime"
	"strconv"
	"testing"
	"time"
)

// allocated returns how many bytes f allocates, which stands in for its work and does not depend on the machine's load.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestWorkGrowsNoFasterThanTheGraph(t *testing.T) {
	// wide has an epic with n children that waits for n tasks, and for n closed children of another.
	wide := func(n int) *Graph {
		tasks := []Task{{ID: "epic", Status: Open, AfterChildren: []string{"other"}}, {ID: "other", Status: Open}}
		for i := range n {
			id := strconv.Itoa(i)
			tasks[0].After = append(tasks[0].After, "before"+id)
			tasks = append(tasks, Task{ID: "before" + id, Status: Closed},
				Task{ID: "child" + id, Status: Closed, Parents: []string{"epic"}}, Task{ID: "done" + id, Status: Closed, Parents: []string{"other"}})
		}
		return NewGraph(tasks)
	}
	// deep has n tasks, each a child of the next.
	deep := func(n int) *Graph {
		var tasks []Task
		for i := range n {
			tasks = append(tasks, Task{ID: strconv.Itoa(i), Status: Open, Parents: []string{strconv.Itoa(i + 1)}})
		}
		return NewGraph(tasks)
	}
	for name, c := range map[string]struct {
		graph func(n int) *Graph
		ask   func(g *Graph)
	}{
		"what a wide epic depends on": {wide, func(g *Graph) { g.DependsOn("epic") }},
		"the order in a deep tree":    {deep, func(g *Graph) { g.OrderedAfter(g.tasks[len(g.tasks)-1].ID, "none") }},
		"the blockers of a deep leaf": {deep, func(g *Graph) { g.Blockers("0", time.Time{}) }},
		"the blockers of every child": {wide, func(g *Graph) {
			for _, child := range g.Children("epic") {
				g.Blockers(child.ID, time.Time{})
			}
		}},
	} {
		small, large := c.graph(100), c.graph(800)
		if a, b := allocated(func() { c.ask(small) }), allocated(func() { c.ask(large) }); b > 24*a {
			t.Errorf("%s: %d bytes, and %d for a graph 8 times as large", name, a, b)
		}
	}
}
