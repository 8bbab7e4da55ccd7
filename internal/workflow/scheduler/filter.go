package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// checkFilter returns an error if the pull's root, stage or capabilities look mistaken. It tells a
// pull that can never find a task from one that is only idle.
func (q *queue) checkFilter(g *task.Graph) error {
	f := q.filter
	root, ok := g.Get(f.Root)
	if !ok {
		return unknownRoot(g, f.Root)
	}
	var stages []string
	for _, t := range q.scope(g) {
		stages = append(stages, t.PullStages()...)
	}
	stages = distinct(stages)
	switch {
	case len(stages) == 0:
		return finding.Finding{
			Code: finding.RootEmpty, Problem: name(root) + " has no tasks under it",
			Next: "give the epic that holds the tasks; to run this one task: agentflow launch " + ui.Word(root.ID),
		}
	// Reviews and diagnoses are created as work goes on, so those stages may have no task yet.
	case !slices.Contains(stages, f.Stage) && f.Stage != task.StageReview && f.Stage != task.StageDiagnosis:
		return finding.Finding{
			Code: finding.StageUnknown, Problem: fmt.Sprintf("no task under %s has the stage %q", name(root), f.Stage),
			Next: guess(nearest(f.Stage, append(slices.Clip(stages), task.StageDiagnosis))) + "the stages there are: " + ui.Some(stages, 10),
		}
	}
	return q.misspeltCapabilities(g).Err()
}

func unknownRoot(g *task.Graph, id string) error {
	var parents []string
	meant := ""
	for t := range g.All() {
		if len(g.Children(t.ID)) == 0 {
			continue
		}
		parents = append(parents, t.ID)
		if strings.HasSuffix(t.ID, "-"+id) || strings.EqualFold(t.Title, id) {
			meant = t.ID
		}
	}
	if meant == "" {
		meant = nearest(id, parents)
	}
	f := finding.Finding{Code: finding.RootUnknown, Problem: fmt.Sprintf("no task has the id %.255q", id), Next: "give a whole id; `bd list --type epic` lists the epics"}
	if t, ok := g.Get(meant); ok {
		f.Next = fmt.Sprintf("did you mean %s? Otherwise %s", name(t), f.Next)
	}
	return f
}

// misspeltCapabilities reports each capability of the pull that no task needs, and that resembles one
// which an unfinished task needs and the pull lacks.
func (q *queue) misspeltCapabilities(g *task.Graph) (found finding.List) {
	var wanted []string
	for _, t := range q.ofStage(g) {
		if unfinished(t) {
			wanted = append(wanted, q.missing(t)...)
		}
	}
	unused, _ := q.unused(g)
	for _, capability := range unused {
		if meant := nearest(capability, distinct(wanted)); meant != "" {
			found = append(found, q.unknownCapability(capability, guess(meant)+"an unfinished task needs that capability"))
		}
	}
	return found
}

// unusedCapabilities reports each capability of the pull that no task needs. These are only warnings,
// because a worker may offer more than this root needs.
func (q *queue) unusedCapabilities(g *task.Graph) (found finding.List) {
	unused, needs := q.unused(g)
	for _, capability := range unused {
		next := "none has a needs: label, so it can be left out"
		if len(needs) > 0 {
			next = guess(nearest(capability, needs)) + "the tasks there need: " + ui.Some(needs, 10)
		}
		found = append(found, q.unknownCapability(capability, next))
	}
	return found
}

func (q *queue) unknownCapability(capability, next string) finding.Finding {
	return finding.Finding{Code: finding.CapabilityUnknown, Problem: fmt.Sprintf("no task under %s needs the capability %q", q.filter.Root, capability), Next: next}
}

func (q *queue) unused(g *task.Graph) (unused, needs []string) {
	for _, t := range q.scope(g) {
		needs = append(needs, t.Needs()...)
	}
	needs = distinct(needs)
	return slices.DeleteFunc(distinct(q.filter.Capabilities), func(c string) bool { return slices.Contains(needs, c) }), needs
}

// nearest returns the name that word is probably a misspelling of, or "".
func nearest(word string, names []string) (meant string) {
	word = strings.ToLower(word)
	word = strings.TrimPrefix(strings.TrimPrefix(word, task.NeedsPrefix), task.StagePrefix)
	least := min(3, (len(word)+2)/2)
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(name)); distance < least {
			meant, least = name, distance
		}
	}
	return meant
}

func guess(meant string) string {
	if meant == "" {
		return ""
	}
	return fmt.Sprintf("did you mean %q? ", meant)
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
