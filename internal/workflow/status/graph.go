package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"agentflow/internal/task"
	"agentflow/internal/workflow/holder"
	"agentflow/internal/workflow/status/explain"
)

// A survey holds what status has worked out about each task of one graph.
type survey struct {
	graph     *task.Graph
	now       time.Time
	standings map[string]explain.Standing
	// waits holds the ids that each task waits for.
	waits map[string][]string
	// scope holds the tasks that concern the root, or all tasks if there is no root.
	scope map[string]bool
}

func (v survey) get(id string) task.Task {
	i, _ := v.graph.Get(id)
	return i
}

// withoutStrayEphemerals drops each ephemeral task, unless it makes a lasting task wait.
func withoutStrayEphemerals(tasks []task.Task) []task.Task {
	g := task.NewGraph(tasks)
	lasting := func(i task.Task) bool { return !i.Ephemeral }
	return slices.DeleteFunc(slices.Clone(tasks), func(i task.Task) bool {
		if lasting(i) {
			return false
		}
		waiting := g.Dependents(i.ID)
		for _, id := range i.Parents {
			if parent, ok := g.Get(id); ok {
				waiting = append(waiting, parent)
			}
		}
		return !i.Status.Blocking() || !slices.ContainsFunc(waiting, lasting)
	})
}

// addGraph adds what the tasks need, which of them are running, and their tree.
func (s *Status) addGraph(ctx context.Context, tasks []task.Task, place workplace, now time.Time) error {
	tasks = withoutStrayEphemerals(tasks)
	slices.SortFunc(tasks, func(a, b task.Task) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), a.Created.Compare(b.Created), cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	})
	v := survey{task.NewGraph(tasks), now, map[string]explain.Standing{}, map[string][]string{}, map[string]bool{}}
	if _, ok := v.graph.Get(s.Root); s.Root != "" && !ok {
		return unknownRoot(s.Root)
	}
	board, holders := explain.NewBoard(v.graph, now), map[string]holder.Run{}
	for _, i := range tasks {
		held, err := place.holder(i)
		if err != nil {
			return err
		}
		v.standings[i.ID], v.waits[i.ID] = board.Standing(i, held)
		v.scope[i.ID], s.titles[i.ID], holders[i.ID] = s.Root == "", i.Title, held
	}
	if s.Root != "" {
		v.limitTo(s.Root)
	}
	for _, i := range tasks {
		switch standing, held := v.standings[i.ID], holders[i.ID]; {
		case !v.scope[i.ID]:
		case standing.Need != "":
			s.need(v.entry(standing.Need, i.ID, standing.Reason), standing.Next)
		case i.Status == task.InProgress && (held.ID != "" || len(v.graph.Children(i.ID)) == 0):
			s.Running = append(s.Running, Active{
				ID: i.ID, Title: i.Title, Owner: cmp.Or(owner(i), nobody), Run: held.ID, Here: held.Live, Lease: i.LeaseEnd(),
			})
		}
	}
	if err := s.addLines(ctx, v, place); err != nil {
		return err
	}
	s.addTree(v)
	return nil
}

// limitTo keeps what lies beneath root, what came of that, and what any of it waits for.
func (v survey) limitTo(root string) {
	arising := map[string][]string{}
	for i := range v.graph.All() {
		arising[i.Link.Origin] = append(arising[i.Link.Origin], i.ID)
	}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; !v.scope[id] {
			v.scope[id], queue = true, append(append(queue, v.waits[id]...), arising[id]...)
			for _, child := range v.graph.Children(id) {
				queue = append(queue, child.ID)
			}
		}
	}
}

const nobody = "unassigned"

func owner(i task.Task) string {
	if i.Undecided() {
		return cmp.Or(i.Owner(), i.Link.By)
	}
	return i.Owner()
}

// entry gives a task that was handed back to the actor who last worked on it.
func (v survey) entry(kind Kind, id, reason string) Entry {
	d := v.get(id)
	return Entry{Kind: kind, ID: id, Title: d.Title, Owner: cmp.Or(owner(d), d.LastAttempt().Actor, d.Evidence.Actor, nobody), Reason: reason}
}

// addTree gives a task with several parents to the first that is reached.
func (s *Status) addTree(v survey) {
	needed, seen := map[string]bool{}, map[string]bool{}
	for _, e := range s.Needs {
		needed[e.ID] = true
	}
	var add func(i task.Task, parent string, depth int) Task
	add = func(i task.Task, parent string, depth int) Task {
		at, t := len(s.Tasks), v.task(i)
		seen[i.ID], t.Parent, t.depth = true, parent, depth
		s.Tasks = append(s.Tasks, t)
		for _, child := range v.graph.Children(i.ID) {
			if seen[child.ID] {
				continue
			}
			below := add(child, i.ID, depth+1)
			t.Closed, t.Total = t.Closed+below.Closed, t.Total+below.Total+1
			if child.Status == task.Closed {
				t.Closed++
			}
		}
		if needed[i.ID] && i.Status != task.Closed {
			t.State = needsYou
		}
		s.Tasks[at] = t
		return t
	}
	if root, ok := v.graph.Get(s.Root); ok {
		add(root, "", 0)
		return
	}
	// The second round is for those whose parents are missing, or in a circle.
	for _, orphans := range []bool{false, true} {
		for i := range v.graph.All() {
			if !seen[i.ID] && (orphans || len(i.Parents) == 0) {
				add(i, "", 0)
			}
		}
	}
}

func (v survey) task(i task.Task) Task {
	t := Task{ID: i.ID, Title: i.Title, Stage: v.graph.Stage(i), State: v.standings[i.ID].State, Owner: owner(i), after: i.After}
	t.WaitsFor = slices.DeleteFunc(slices.Clone(v.waits[i.ID]), func(id string) bool { return slices.Contains(v.get(id).Parents, i.ID) })
	switch {
	case t.State == task.Closed, t.State == task.Deferred:
	case t.State == task.InProgress:
		t.State = Running
	case len(t.WaitsFor) > 0, t.State == task.Blocked, i.IsCI():
		t.State = waiting
	case len(v.waits[i.ID]) > 0:
		t.State = underway
	}
	return t
}
