package status

import (
	"cmp"
	"fmt"
	"slices"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
)

// These limits keep the text and the Markdown readable. The JSON has everything.
const (
	// With more than maxEntries, each kind shows only maxOfAKind.
	maxEntries, maxOfAKind   = 20, 5
	maxRunning               = 20
	maxRows, deepest         = 50, 6
	longestTitle, longestWhy = 100, 600
)

// A group is the entries of one kind. more counts those that were left out.
type group struct {
	heading string
	entries []Entry
	more    int
}

func groups(needs []Entry) (all []group) {
	for _, h := range headings {
		g := group{heading: h.text, entries: slices.DeleteFunc(slices.Clone(needs), func(e Entry) bool { return e.Kind != h.kind })}
		if len(needs) > maxEntries && len(g.entries) > maxOfAKind {
			g.entries, g.more = g.entries[:maxOfAKind], len(g.entries)-maxOfAKind
		}
		if len(g.entries) > 0 {
			all = append(all, g)
		}
	}
	return all
}

func (t Task) finished() bool { return t.State == task.Closed && t.Closed == t.Total }

func (t Task) urgency() int {
	if at := slices.Index([]task.Status{needsYou, Running, underway, explain.Ready, waiting}, t.State); at >= 0 {
		return at
	}
	return 5
}

// outline chooses the rows to show, and describes what it left out. From a large tree it drops the
// finished tasks, and prefers those that are nearest the top and most urgent among their siblings.
func outline(tasks []Task) (shown []Task, leftOut string) {
	var open []Task
	for _, t := range tasks {
		if t.depth <= deepest && (len(tasks) <= maxRows || !t.finished()) {
			open = append(open, t)
		}
	}
	ranked := slices.Clone(open)
	slices.SortStableFunc(ranked, func(a, b Task) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.urgency(), b.urgency()))
	})
	// The rows with the lowest cost are shown. A child always costs more than its parent, so no child
	// is shown without its parent.
	cost, siblings := map[string]int{}, map[string]int{}
	for _, t := range ranked {
		cost[t.ID] = siblings[t.Parent]
		if t.depth > 0 && (t.depth > 1 || siblings[""] > 1) {
			cost[t.ID] = 10 * (siblings[t.Parent] + 1)
		}
		cost[t.ID] += cost[t.Parent] + 1
		siblings[t.Parent]++
	}
	slices.SortStableFunc(ranked, func(a, b Task) int { return cmp.Compare(cost[a.ID], cost[b.ID]) })
	for _, t := range ranked[min(maxRows, len(ranked)):] {
		delete(cost, t.ID)
	}
	shown = slices.DeleteFunc(open, func(t Task) bool { return cost[t.ID] == 0 })
	if len(shown) < len(tasks) {
		closed := countClosed(tasks) - countClosed(shown)
		leftOut = fmt.Sprintf("Not shown: %d closed and %d unfinished tasks.", closed, len(tasks)-len(shown)-closed)
	}
	return shown, leftOut
}

func countClosed(tasks []Task) (n int) {
	for _, t := range tasks {
		if t.State == task.Closed {
			n++
		}
	}
	return n
}

// outsideRoot counts the entries that the root leaves out.
func (s *Status) outsideRoot() string {
	return fmt.Sprintf("Elsewhere in the project, entries that need you: %d. See `agentflow status`.", s.Outside)
}

// progress sums up the tree.
func (s *Status) progress() string {
	return fmt.Sprintf("%d of %d closed", countClosed(s.Tasks), len(s.Tasks))
}

// stateText is a row's state and progress.
func (t Task) stateText() string {
	text := string(t.State)
	if t.State == needsYou {
		text = "needs you"
	}
	if t.State == explain.Ready && t.Total > 0 && t.Stage == task.StageReview {
		text = "due a review"
	}
	if t.Total > 0 {
		text += fmt.Sprintf(", %d of %d closed", t.Closed, t.Total)
	}
	return text
}

// remarks is what follows a row's title.
func (s *Status) remarks(t Task) string {
	text := t.stateText()
	if t.Owner != "" && t.State != task.Closed {
		text += ", " + cut(t.Owner, longestTitle)
	}
	if t.State != waiting || len(t.WaitsFor) == 0 {
		return text
	}
	text += ", after \"" + cut(s.titles[t.WaitsFor[0]], longestTitle/2) + `"`
	if len(t.WaitsFor) > 1 {
		text += fmt.Sprintf(" and %d more", len(t.WaitsFor)-1)
	}
	return text
}

func (a Active) where() string {
	switch {
	case a.Here:
		return "running here"
	case a.Run != "":
		return "running on another machine"
	}
	return "claimed by hand; no run is known"
}

// cut returns s as one escaped line of at most limit characters.
func cut(s string, limit int) string {
	if runes := []rune(ui.Line(s)); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return ui.Line(s)
}
