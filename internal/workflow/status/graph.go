package status

import (
	"cmp"
	"context"
	"slices"
	"time"

	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
)

// A survey is one reading of the graph.
type survey struct {
	*explain.Board
	now       time.Time
	standings map[string]explain.Standing
	waits     map[string][]string
	// scope holds the tasks that bear on the root, or all.
	scope map[string]bool
}

func (s *Status) addGraph(ctx context.Context, details []explain.Detail, place workplace, now time.Time) error {
	slices.SortFunc(details, func(a, b explain.Detail) int {
		return cmp.Or(cmp.Compare(a.Item.Priority, b.Item.Priority), a.Item.Created.Compare(b.Item.Created), cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	})
	v := survey{explain.NewBoard(details, now), now, map[string]explain.Standing{}, map[string][]string{}, map[string]bool{}}
	if _, ok := v.Graph.Get(s.Root); s.Root != "" && !ok {
		return unknownRoot(s.Root)
	}
	for _, d := range details {
		v.standings[d.ID], v.waits[d.ID] = v.Standing(d.ID)
		v.scope[d.ID], s.titles[d.ID] = s.Root == "", d.Title
	}
	if s.Root != "" {
		v.limitTo(s.Root)
	}
	for _, d := range details {
		switch standing := v.standings[d.ID]; {
		case !v.scope[d.ID]:
		case standing.Need != "":
			s.need(v.entry(standing.Need, d.ID, standing.Reason), standing.Next)
		case d.Status == task.InProgress && (d.Run != "" || len(v.Graph.Children(d.ID)) == 0):
			s.Running = append(s.Running, Active{ID: d.ID, Title: d.Title, Owner: cmp.Or(owner(d.Item), nobody), Run: d.Run, Here: d.Live, Lease: d.Lease})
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
	for i := range v.Graph.All() {
		arising[i.Link.Origin] = append(arising[i.Link.Origin], i.ID)
	}
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; !v.scope[id] {
			v.scope[id], queue = true, append(append(queue, v.waits[id]...), arising[id]...)
			for _, child := range v.Graph.Children(id) {
				queue = append(queue, child.ID)
			}
		}
	}
}

const nobody = "unassigned"

func owner(i task.Task) string {
	actor, _ := runid.SplitActor(i.Assignee)
	if i.Undecided() {
		return cmp.Or(actor, i.Link.By)
	}
	return actor
}

// entry gives a task that was handed back to the actor who last worked on it.
func (v survey) entry(kind Kind, id, reason string) Entry {
	d := v.Detail(id)
	return Entry{Kind: kind, ID: id, Title: d.Title, Owner: cmp.Or(owner(d.Item), d.Last.Actor, d.Item.Evidence.Actor, nobody), Reason: reason}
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
		for _, child := range v.Graph.Children(i.ID) {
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
	if root, ok := v.Graph.Get(s.Root); ok {
		add(root, "", 0)
		return
	}
	// The second round is for those whose parents are missing, or in a circle.
	for _, orphans := range []bool{false, true} {
		for i := range v.Graph.All() {
			if !seen[i.ID] && (orphans || len(i.Parents) == 0) {
				add(i, "", 0)
			}
		}
	}
}

func (v survey) task(i task.Task) Task {
	t := Task{ID: i.ID, Title: i.Title, Stage: v.Graph.Stage(i), State: v.standings[i.ID].State, Owner: owner(i), after: i.After}
	t.WaitsFor = slices.DeleteFunc(slices.Clone(v.waits[i.ID]), func(id string) bool { return slices.Contains(v.Detail(id).Parents, i.ID) })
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
