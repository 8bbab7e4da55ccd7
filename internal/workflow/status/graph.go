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
	// scope holds the tasks that concern the root. It is empty if there is no root.
	scope map[string]bool
}

// newSurvey returns a survey whose graph has the most urgent task first.
func newSurvey(tasks []task.Task, now time.Time) survey {
	tasks = withoutStrayEphemerals(tasks)
	slices.SortFunc(tasks, func(a, b task.Task) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), a.Created.Compare(b.Created), cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	})
	return survey{task.NewGraph(tasks), now, map[string]explain.Standing{}, map[string][]string{}, map[string]bool{}}
}

func (v survey) inScope(id string) bool { return len(v.scope) == 0 || v.scope[id] }

func (v survey) get(id string) task.Task {
	t, _ := v.graph.Get(id)
	return t
}

// withoutStrayEphemerals drops each ephemeral task, unless it makes a lasting task wait.
func withoutStrayEphemerals(tasks []task.Task) []task.Task {
	g := task.NewGraph(tasks)
	lasting := func(t task.Task) bool { return !t.Ephemeral }
	return slices.DeleteFunc(slices.Clone(tasks), func(t task.Task) bool {
		if lasting(t) {
			return false
		}
		waiting := g.Dependents(t.ID)
		for _, id := range t.Parents {
			if parent, ok := g.Get(id); ok {
				waiting = append(waiting, parent)
			}
		}
		return !t.Status.Blocking() || !slices.ContainsFunc(waiting, lasting)
	})
}

// addGraph adds what the tasks need, which of them are running, and their tree.
func (s *Status) addGraph(ctx context.Context, tasks []task.Task, place workplace, now time.Time) error {
	v := newSurvey(tasks, now)
	if _, ok := v.graph.Get(s.Root); s.Root != "" && !ok {
		return unknownRoot(s.Root)
	}
	board, holders := explain.NewBoard(v.graph, now), map[string]holder.Run{}
	for t := range v.graph.All() {
		held, err := place.holder(t)
		if err != nil {
			return err
		}
		v.standings[t.ID], v.waits[t.ID] = board.Standing(t, held)
		s.titles[t.ID], holders[t.ID] = t.Title, held
	}
	if s.Root != "" {
		v.limitTo(s.Root)
	}
	for t := range v.graph.All() {
		switch standing, held := v.standings[t.ID], holders[t.ID]; {
		case !v.inScope(t.ID):
			if standing.Need != "" {
				s.Outside++
			}
		case standing.Need != "":
			s.need(v.entry(standing.Need, t.ID, standing.Reason), standing.Next)
		case t.Status == task.InProgress && (held.ID != "" || len(v.graph.Children(t.ID)) == 0):
			s.Running = append(s.Running, Active{
				ID: t.ID, Title: t.Title, Owner: cmp.Or(owner(t), nobody), Run: held.ID, Here: held.Live, Lease: t.LeaseEnd(),
			})
		}
	}
	s.dropRepeatedLaunches()
	if err := s.addSeries(ctx, v, place); err != nil {
		return err
	}
	s.addTree(v)
	s.addResults(ctx, v, place)
	return nil
}

// dropRepeatedLaunches drops the entry of a task without a parent if a CI task's entry already asks
// for the task's launch.
func (s *Status) dropRepeatedLaunches() {
	asked := map[string]bool{}
	for _, e := range s.Needs {
		if e.Kind == explain.CI {
			asked[e.Command] = true
		}
	}
	s.Needs = slices.DeleteFunc(s.Needs, func(e Entry) bool { return e.Kind == explain.NoParent && asked[e.Command] })
}

// limitTo puts root in scope. It then adds, repeatedly, the children and blockers of each task in
// scope, and the tasks that originate from it.
func (v survey) limitTo(root string) {
	arising := map[string][]string{}
	for t := range v.graph.All() {
		arising[t.Link.Origin] = append(arising[t.Link.Origin], t.ID)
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

func owner(t task.Task) string {
	if t.Undecided() {
		return cmp.Or(t.Owner(), t.Link.By)
	}
	return t.Owner()
}

// entry returns an Entry for the task id. The owner of an unassigned task is the actor who last worked
// on it.
func (v survey) entry(kind Kind, id, reason string) Entry {
	d := v.get(id)
	return Entry{Kind: kind, ID: id, Title: d.Title, Owner: cmp.Or(owner(d), d.LastAttempt().Actor, d.Evidence.Actor, nobody), Reason: reason}
}

// addTree fills s.Tasks in tree order. A task with several parents appears under the first that is
// reached.
func (s *Status) addTree(v survey) {
	needed, seen := map[string]bool{}, map[string]bool{}
	for _, e := range s.Needs {
		needed[e.ID] = true
	}
	var add func(t task.Task, parent string, depth int) Task
	add = func(t task.Task, parent string, depth int) Task {
		at, row := len(s.Tasks), v.task(t)
		seen[t.ID], row.Parent, row.depth = true, parent, depth
		s.Tasks = append(s.Tasks, row)
		for _, child := range v.graph.Children(t.ID) {
			if seen[child.ID] {
				continue
			}
			below := add(child, t.ID, depth+1)
			row.Closed, row.Total = row.Closed+below.Closed, row.Total+below.Total+1
			if child.Status == task.Closed {
				row.Closed++
			}
		}
		if needed[t.ID] && t.Status != task.Closed {
			row.State = needsYou
		}
		s.Tasks[at] = row
		return row
	}
	if root, ok := v.graph.Get(s.Root); ok {
		add(root, "", 0)
		return
	}
	// The second round adds the tasks whose parents are missing, or form a cycle.
	for _, orphans := range []bool{false, true} {
		for t := range v.graph.All() {
			if !seen[t.ID] && (orphans || len(t.Parents) == 0) {
				add(t, "", 0)
			}
		}
	}
}

func (v survey) task(t task.Task) Task {
	row := Task{ID: t.ID, Title: t.Title, Stage: v.graph.Stage(t), State: v.standings[t.ID].State, Owner: owner(t), after: t.After}
	row.WaitsFor = slices.DeleteFunc(slices.Clone(v.waits[t.ID]), func(id string) bool { return slices.Contains(v.get(id).Parents, t.ID) })
	switch {
	case row.State == task.Closed, row.State == task.Deferred:
	case row.State == task.InProgress:
		row.State = Running
	case len(row.WaitsFor) > 0, row.State == task.Blocked, t.IsCI():
		row.State = waiting
	case len(v.waits[t.ID]) > 0:
		row.State = underway
	}
	return row
}
