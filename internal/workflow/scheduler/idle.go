package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// maxNamed is how many tasks an idle pull names.
const maxNamed = 4

// whyIdle returns a report of why the pull takes none of the stage's unfinished tasks, and the time at
// which the first back-off ends.
func (q *queue) whyIdle(v view) (idle Run, wake time.Time) {
	type held struct {
		hold
		task.Task
	}
	var all []held
	ready, tasks := task.NewGraph(q.offered(v)), q.ofStage(v.graph)
	for _, t := range slices.DeleteFunc(slices.Clone(tasks), func(t task.Task) bool { return !unfinished(t) }) {
		h := notReady(v, t)
		if offered, ok := ready.Get(t.ID); ok {
			h = q.hold(v, offered)
		}
		all = append(all, held{h, t})
		if !h.until.IsZero() && (wake.IsZero() || h.until.Before(wake)) {
			wake = h.until
		}
	}
	slices.SortStableFunc(all, func(a, b held) int { return cmp.Compare(a.kind, b.kind) })
	root, _ := v.graph.Get(q.filter.Root)
	idle = runless(Idle, fmt.Sprintf("every task of the stage %s under %s is closed", q.filter.Stage, name(root)), "", q.unusedCapabilities(v.graph)...)
	if len(tasks) == 0 {
		idle.Reason = fmt.Sprintf("no task under %s has the stage %s yet", name(root), q.filter.Stage)
	}
	if len(all) == 0 {
		return idle, wake
	}
	var texts []string
	for _, h := range all[:min(maxNamed, len(all))] {
		texts = append(texts, name(h.Task)+" "+h.text)
	}
	if len(all) > maxNamed {
		texts = append(texts, fmt.Sprintf("and %d more", len(all)-maxNamed))
	}
	idle.Reason, idle.Next = strings.Join(texts, "; "), q.advice(all[0].kind, all[0].Task)
	return idle, wake
}

// ofStage returns the tasks in scope that have the pull's stage, whatever their status.
func (q *queue) ofStage(g *task.Graph) []task.Task {
	return slices.DeleteFunc(q.scope(g), func(t task.Task) bool { return !q.inStage(t) })
}

// scope returns the tasks below the root, and the root itself if it is an epic with children. It
// leaves out findings, which are never launched.
func (q *queue) scope(g *task.Graph) []task.Task {
	tasks := g.Descendants(q.filter.Root)
	if root, _ := g.Get(q.filter.Root); root.Type == task.Epic && len(tasks) > 0 {
		tasks = append(tasks, root)
	}
	return slices.DeleteFunc(tasks, func(t task.Task) bool { return t.Link.Kind == task.Finding })
}

// notReady describes an unfinished task that bd does not offer.
func notReady(v view, t task.Task) hold {
	switch before := v.graph.Blockers(t.ID, v.now).Only(task.Dependency, task.AwaitedChild); {
	case t.Undecided():
		return hold{kind: undecided, text: "waits for a decision"}
	case t.Status == task.InProgress:
		return hold{kind: inProgress, text: "is claimed by " + cmp.Or(t.Owner(), "nobody")}
	case t.Status == task.Blocked:
		return hold{kind: parked, text: "is blocked, and needs a person"}
	case t.Status != task.Open:
		return hold{kind: waiting, text: "is " + string(t.Status)}
	case len(before) > 0:
		return hold{kind: waiting, text: "waits for " + name(before[0].On)}
	}
	return hold{kind: waiting, text: "is not ready"}
}

func (q *queue) advice(kind holdKind, t task.Task) string {
	switch kind {
	case backingOff, firstCall:
		return "pull again after that time"
	case lacksCapability:
		return "if this worker can do that, add: --capability " + ui.Word(strings.Join(q.missing(t), ","))
	case othersWork:
		return "leave it to them, or pull with: --actor " + ui.Word(t.Owner())
	case ownWork:
		return "pull reviews under another --actor"
	case undecided:
		return "run: agentflow review list"
	case passedOver:
		if past := q.tried[t.ID]; past != nil && past.advice != "" {
			return past.advice
		}
	case beyondLimit:
		return "pull again"
	}
	return "see more with: agentflow beads explain " + ui.Word(t.ID)
}

// name returns the task's id and the start of its title.
func name(t task.Task) string {
	const longest = 60
	title := []rune(t.Title)
	if len(title) > longest {
		title = append(title[:longest-1], '…')
	}
	return fmt.Sprintf("%s (%s)", t.ID, string(title))
}
