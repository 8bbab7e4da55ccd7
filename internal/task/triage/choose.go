package triage

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// choose returns the tasks that ids stand for, in the order in which to decide them. To accept,
// blockers come first. For any other choice, dependents come first. It returns an error if d cannot be
// applied to one of the tasks.
func choose(g *task.Graph, ids []string, d task.Decision) (tasks []task.Task, err error) {
	for _, id := range ids {
		meant, err := meantBy(g, id, d)
		if err != nil {
			return nil, err
		}
		for _, t := range meant {
			if !has(tasks, t.ID) {
				tasks = append(tasks, t)
			}
		}
	}
	for _, t := range tasks {
		err = errors.Join(err, decidable(g, t, d, tasks))
	}
	tasks = inOrder(tasks)
	if d.Choice != task.Accept {
		slices.Reverse(tasks)
	}
	return tasks, err
}

func has(tasks []task.Task, id string) bool {
	return slices.ContainsFunc(tasks, func(t task.Task) bool { return t.ID == id })
}

// inOrder sorts tasks so that each comes after the ones that it waits for.
func inOrder(tasks []task.Task) (sorted []task.Task) {
	seen, at := map[string]bool{}, map[string]int{}
	for n, t := range tasks {
		at[t.ID] = n
	}
	var add func(t task.Task)
	add = func(t task.Task) {
		if seen[t.ID] {
			return
		}
		seen[t.ID] = true
		for _, id := range slices.SortedFunc(slices.Values(t.After), func(a, b string) int { return at[a] - at[b] }) {
			if n, among := at[id]; among {
				add(tasks[n])
			}
		}
		sorted = append(sorted, t)
	}
	for _, t := range tasks {
		add(t)
	}
	return sorted
}

func notFound(id string) error {
	return finding.Finding{Code: finding.TaskNotFound, Problem: fmt.Sprintf("no task has the id %.255q", id), Next: "give a whole id; `agentflow review list` shows what there is to decide"}
}

func meantBy(g *task.Graph, id string, d task.Decision) ([]task.Task, error) {
	t, ok := g.Get(id)
	switch {
	case !ok:
		return nil, notFound(id)
	case t.Invalid != nil, t.Decidable():
		return []task.Task{t}, t.Invalid
	}
	all := proposalsOf(g, id)
	// Proposals that already have a different decision are left as they are.
	meant := slices.DeleteFunc(slices.Clone(all), func(p task.Task) bool {
		stored, _ := p.Decision()
		return !p.Undecided() && stored.Choice != d.Choice
	})
	f := finding.Finding{Code: finding.NothingToDecide, Next: "name the findings or proposals, as shown by: agentflow review list " + ui.Word(id)}
	switch {
	case len(meant) == 0:
		f.Problem = fmt.Sprintf("%v is no finding or proposal, and has no undecided proposals", ref(t))
	case !oneBatch(t, all):
		f.Code = finding.DecisionRefused
		f.Problem = fmt.Sprintf("more than one run of %v has proposed tasks, or still may, so some may be new to you", ref(t))
	default:
		return meant, nil
	}
	return nil, f
}

func proposalsOf(g *task.Graph, origin string) (found []task.Task) {
	for t := range g.All() {
		if t.Link.Kind == task.Proposal && t.Link.Origin == origin {
			found = append(found, t)
		}
	}
	slices.SortFunc(found, byAge)
	return found
}

// oneBatch reports whether origin's id may stand for all of its proposals. It may if one finished run
// made them all, because a person who saw one in the list then saw the rest.
func oneBatch(origin task.Task, proposals []task.Task) bool {
	return !origin.Decidable() && origin.Status != task.InProgress &&
		!slices.ContainsFunc(proposals, func(p task.Task) bool { return p.Link.Run != proposals[0].Link.Run })
}

func decidable(g *task.Graph, t task.Task, d task.Decision, together []task.Task) error {
	refuse := func(problem, next string) error {
		return finding.Finding{Code: finding.DecisionRefused, Problem: fmt.Sprintf("%s %v %s", t.Link.Kind, ref(t), problem), Next: next}
	}
	switch stored, err := t.Decision(); {
	case err != nil, stored.Choice != "":
		return errors.Join(err, conflict(t, stored, d))
	case !t.Undecided():
		return refuse("was set to "+string(t.Status)+" by hand", "to decide it here, first run: bd update "+ui.Word(t.ID)+" --status deferred")
	case g.BeingFiled(t):
		return refuse("comes from run "+t.Link.Run+", which has not ended", "wait for it or, if it died, run: agentflow runs recover")
	}
	if d.Of != "" {
		original, ok := g.Get(d.Of)
		was, _ := original.Decision()
		switch {
		case !ok:
			return notFound(d.Of)
		case has(together, d.Of), was.Choice == task.Duplicate:
			return refuse("cannot repeat "+d.Of+", which is or would be a duplicate itself", "give the original to --of")
		case t.Link.Kind == task.Proposal && was.Choice != task.Reject && was.Choice != task.Defer:
			// The dependents will wait for the original instead, so they are not stranded.
			together = slices.Concat(together, slices.DeleteFunc(g.Dependents(t.ID), func(w task.Task) bool { return g.OrderedAfter(d.Of, w.ID) }))
		}
	}
	var stranded []string
	for _, w := range g.Dependents(t.ID) {
		if t.Link.Kind == task.Proposal && d.Choice != task.Accept && w.Status != task.Closed && !has(together, w.ID) {
			stranded = append(stranded, ref(w).String())
		}
	}
	if len(stranded) > 0 {
		return refuse("is waited for by "+strings.Join(stranded, ", ")+", which would then start without it",
			"decide those together with it, or free each with: bd dep remove ID "+ui.Word(t.ID))
	}
	return nil
}

func conflict(t task.Task, stored, d task.Decision) error {
	if stored.Choice == "" || stored.Choice == d.Choice && (stored.Of == d.Of || d.Of == "") {
		return nil
	}
	return finding.Finding{
		Code: finding.DecidedAlready, Problem: fmt.Sprintf("%s %v has been decided: %s", t.Link.Kind, ref(t), Describe(stored)),
		Next: "a decision is final; if there is more to do, create a task for it with: bd create",
	}
}
