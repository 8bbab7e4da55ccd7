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

// choose finds the tasks that ids mean, each before those that it waits for. It
// refuses them all if d cannot be made of one.
func choose(g *task.Graph, ids []string, d task.Decision) (items []task.Task, err error) {
	for _, id := range ids {
		meant, err := meantBy(g, id, d)
		if err != nil {
			return nil, err
		}
		for _, i := range meant {
			if !has(items, i.ID) {
				items = append(items, i)
			}
		}
	}
	for _, i := range items {
		err = errors.Join(err, decidable(g, i, d, items))
	}
	items = inOrder(items)
	if d.Choice != task.Accept {
		slices.Reverse(items)
	}
	return items, err
}

func has(items []task.Task, id string) bool {
	return slices.ContainsFunc(items, func(i task.Task) bool { return i.ID == id })
}

// inOrder puts each task after those of them that it waits for.
func inOrder(items []task.Task) (sorted []task.Task) {
	seen, at := map[string]bool{}, map[string]int{}
	for n, i := range items {
		at[i.ID] = n
	}
	var add func(i task.Task)
	add = func(i task.Task) {
		if seen[i.ID] {
			return
		}
		seen[i.ID] = true
		for _, id := range slices.SortedFunc(slices.Values(i.After), func(a, b string) int { return at[a] - at[b] }) {
			if n, among := at[id]; among {
				add(items[n])
			}
		}
		sorted = append(sorted, i)
	}
	for _, i := range items {
		add(i)
	}
	return sorted
}

func notFound(id string) error {
	return finding.Finding{Code: finding.TaskNotFound, Problem: fmt.Sprintf("no task has the id %.255q", id), Next: "give a whole id; `agentflow review list` shows what there is to decide"}
}

func meantBy(g *task.Graph, id string, d task.Decision) ([]task.Task, error) {
	i, ok := g.Get(id)
	switch {
	case !ok:
		return nil, notFound(id)
	case i.Invalid != nil, i.Decidable():
		return []task.Task{i}, i.Invalid
	}
	all := proposalsOf(g, id)
	// Those that were decided otherwise are no longer listed, and stay as they are.
	meant := slices.DeleteFunc(slices.Clone(all), func(p task.Task) bool {
		stored, _ := p.Decision()
		return !p.Undecided() && stored.Choice != d.Choice
	})
	f := finding.Finding{Code: finding.NothingToDecide, Next: "name the findings or proposals, as shown by: agentflow review list " + ui.Word(id)}
	switch {
	case len(meant) == 0:
		f.Problem = fmt.Sprintf("%v is no finding or proposal, and has no undecided proposals", ref(i))
	case !oneBatch(i, all):
		f.Code, f.Problem = finding.DecisionRefused, fmt.Sprintf("more than one run of %v has proposed tasks, or still may, so some may be new to you", ref(i))
	default:
		return meant, nil
	}
	return nil, f
}

func proposalsOf(g *task.Graph, origin string) (found []task.Task) {
	for i := range g.All() {
		if i.Link.Kind == task.Proposal && i.Link.Origin == origin {
			found = append(found, i)
		}
	}
	slices.SortFunc(found, byAge)
	return found
}

// oneBatch reports whether origin's id can stand for its proposals: they all
// appeared in the list at once, so whoever saw one saw the rest.
func oneBatch(origin task.Task, proposals []task.Task) bool {
	return !origin.Decidable() && origin.Status != task.InProgress &&
		!slices.ContainsFunc(proposals, func(p task.Task) bool { return p.Link.Run != proposals[0].Link.Run })
}

func decidable(g *task.Graph, i task.Task, d task.Decision, together []task.Task) error {
	refuse := func(problem, next string) error {
		return finding.Finding{Code: finding.DecisionRefused, Problem: fmt.Sprintf("%s %v %s", i.Link.Kind, ref(i), problem), Next: next}
	}
	switch stored, err := i.Decision(); {
	case err != nil, stored.Choice != "":
		return errors.Join(err, conflict(i, stored, d))
	case !i.Undecided():
		return refuse("was set to "+string(i.Status)+" by hand", "to decide it here, first run: bd update "+ui.Word(i.ID)+" --status deferred")
	case g.BeingFiled(i):
		return refuse("comes from run "+i.Link.Run+", which has not ended", "wait for it or, if it died, run: agentflow runs recover")
	}
	if d.Of != "" {
		original, ok := g.Get(d.Of)
		was, _ := original.Decision()
		switch {
		case !ok:
			return notFound(d.Of)
		case has(together, d.Of), was.Choice == task.Duplicate:
			return refuse("cannot repeat "+d.Of+", which is or would be a duplicate itself", "give the original to --of")
		case i.Link.Kind == task.Proposal && was.Choice != task.Reject && was.Choice != task.Defer:
			// Its dependents will wait for the original.
			together = slices.Concat(together, slices.DeleteFunc(g.Dependents(i.ID), func(w task.Task) bool { return g.OrderedAfter(d.Of, w.ID) }))
		}
	}
	var stranded []string
	for _, w := range g.Dependents(i.ID) {
		if i.Link.Kind == task.Proposal && d.Choice != task.Accept && w.Status != task.Closed && !has(together, w.ID) {
			stranded = append(stranded, ref(w).String())
		}
	}
	if len(stranded) > 0 {
		return refuse("is waited for by "+strings.Join(stranded, ", ")+", which would then start without it",
			"decide those together with it, or free each with: bd dep remove ID "+ui.Word(i.ID))
	}
	return nil
}

func conflict(i task.Task, stored, d task.Decision) error {
	if stored.Choice == "" || stored.Choice == d.Choice && (stored.Of == d.Of || d.Of == "") {
		return nil
	}
	return finding.Finding{
		Code: finding.DecidedAlready, Problem: fmt.Sprintf("%s %v has been decided: %s", i.Link.Kind, ref(i), Describe(stored)),
		Next: "a decision is final; if there is more to do, create a task for it with: bd create",
	}
}
