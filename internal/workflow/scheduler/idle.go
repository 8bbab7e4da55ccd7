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

// whyIdle says what keeps each unfinished task of the stage from this pull, and
// when the first back-off ends.
func (q *queue) whyIdle(v view) (idle Run, wake time.Time) {
	type held struct {
		hold
		task.Task
	}
	var all []held
	ready, tasks := task.NewGraph(q.offered(v)), q.ofStage(v.graph)
	for _, i := range slices.DeleteFunc(slices.Clone(tasks), func(i task.Task) bool { return !unfinished(i) }) {
		h := notReady(v, i)
		if offered, ok := ready.Get(i.ID); ok {
			h = q.hold(v, offered)
		}
		all = append(all, held{h, i})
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

// ofStage lists the tasks that the pull is about, whatever their state.
func (q *queue) ofStage(g *task.Graph) []task.Task {
	return slices.DeleteFunc(q.scope(g), func(i task.Task) bool { return i.PullStage() != q.filter.Stage })
}

// scope leaves out findings, which are never work and so have no stage.
func (q *queue) scope(g *task.Graph) []task.Task {
	items := g.Descendants(q.filter.Root)
	if root, _ := g.Get(q.filter.Root); root.Type == task.Epic && len(items) > 0 {
		items = append(items, root)
	}
	return slices.DeleteFunc(items, func(i task.Task) bool { return i.Link.Kind == task.Finding })
}

// notReady describes an unfinished task that bd does not offer.
func notReady(v view, i task.Task) hold {
	switch before := v.graph.Blockers(i.ID, v.now).Only(task.Dependency, task.AwaitedChild); {
	case i.Undecided():
		return hold{kind: undecided, text: "waits for a decision"}
	case i.Status == task.InProgress:
		return hold{kind: inProgress, text: "is claimed by " + cmp.Or(i.Owner(), "nobody")}
	case i.Status == task.Blocked:
		return hold{kind: parked, text: "is blocked, and needs a person"}
	case i.Status != task.Open:
		return hold{kind: waiting, text: "is " + string(i.Status)}
	case len(before) > 0:
		return hold{kind: waiting, text: "waits for " + name(before[0].On)}
	}
	return hold{kind: waiting, text: "is not ready"}
}

func (q *queue) advice(kind holdKind, i task.Task) string {
	switch kind {
	case backingOff, firstCall:
		return "pull again after that time"
	case lacksCapability:
		return "if this worker can do that, add: --capability " + ui.Word(strings.Join(q.missing(i), ","))
	case othersWork:
		return "leave it to them, or pull with: --actor " + ui.Word(i.Owner())
	case ownWork:
		return "pull reviews under another --actor"
	case undecided:
		return "run: agentflow review list"
	case passedOver:
		if t := q.tried[i.ID]; t != nil && t.advice != "" {
			return t.advice
		}
	case beyondLimit:
		return "pull again"
	}
	return "see more with: agentflow beads explain " + ui.Word(i.ID)
}

// name gives an id with the start of its title.
func name(i task.Task) string {
	const longest = 60
	title := []rune(i.Title)
	if len(title) > longest {
		title = append(title[:longest-1], '…')
	}
	return fmt.Sprintf("%s (%s)", i.ID, string(title))
}
