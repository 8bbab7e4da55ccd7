package task

import (
	"slices"
	"strings"
)

// The stages that agentflow gives to tasks, or treats specially.
const (
	StageCode      = "code"
	StagePlan      = "plan"
	StageReview    = "review"
	StageDiagnosis = "diagnosis"
	StageCI        = "ci"
)

// The prefixes of the labels that route a task.
const (
	StagePrefix = "stage:"
	NeedsPrefix = "needs:"
)

// Stage returns the name in the task's stage label, or StageCode if it has none.
// Validate refuses a task with several.
func (t Task) Stage() string {
	if stages := t.Stages(); len(stages) > 0 {
		return stages[0]
	}
	return StageCode
}

// Stages lists the names in all of the task's stage labels.
func (t Task) Stages() []string { return withPrefix(t.Labels, StagePrefix) }

// Needs lists the capabilities that a pull must have to take the task.
func (t Task) Needs() []string { return withPrefix(t.Labels, NeedsPrefix) }

func withPrefix(labels []string, prefix string) (names []string) {
	for _, label := range labels {
		if name, ok := strings.CutPrefix(label, prefix); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NormalizeStage spells a stage as a manifest does, so that "stage: Review" is a review too.
func NormalizeStage(stage string) string { return strings.ToLower(strings.TrimSpace(stage)) }

// PullStages returns the stages whose pulls take the task once it is ready. For an epic that is
// StageReview, because an epic is ready only when its children are closed. A task that CheckStage refuses
// has each stage that it could be meant for, so that the pull which expects it says what is wrong.
func (t Task) PullStages() (stages []string) {
	if t.Type == Epic {
		return []string{StageReview}
	}
	for _, stage := range t.Stages() {
		stages = append(stages, NormalizeStage(stage))
	}
	if len(stages) == 0 || t.StageInDoubt {
		stages = append(stages, StageCode)
	}
	return stages
}

func (t Task) inStage(stage string) bool {
	return slices.ContainsFunc(t.Stages(), func(name string) bool { return NormalizeStage(name) == stage })
}

// IsCI reports whether `ci watch`, and no worker, closes the task. One that has
// another stage too does not count, so that passing checks close no review. Nor does an epic.
func (t Task) IsCI() bool { return t.inStage(StageCI) && len(t.Stages()) == 1 && t.Type != Epic }

// IsGoal reports whether what a planner proposes in t belongs below it.
func (t Task) IsGoal() bool { return t.Type == Epic || len(t.Parents) == 0 }

// finished reports whether t is an epic that has children, all of them closed.
func (g *Graph) finished(t Task) bool {
	children := g.Children(t.ID)
	return t.Type == Epic && len(children) > 0 && !slices.ContainsFunc(children, func(c Task) bool { return c.Status != Closed })
}

// Stage returns t.Stage(), except that an epic whose children are all closed is a review.
func (g *Graph) Stage(t Task) string {
	if g.finished(t) {
		return StageReview
	}
	return t.Stage()
}

// Role returns the role that the graph imposes on t, or "" if the manifest may choose.
func (g *Graph) Role(t Task) Role {
	switch {
	case t.Link.Kind == Diagnosis:
		return RoleDiagnosis
	case t.Link.Kind == Recheck, t.inStage(StageReview), g.finished(t):
		return RoleReviewer
	case t.inStage(StageDiagnosis):
		return RoleDiagnosis
	}
	return ""
}

// StageRole is Role for a task that has this stage and nothing else.
func StageRole(stage string) Role {
	return new(Graph).Role(Task{Labels: []string{StagePrefix + stage}})
}

// Amends reports whether t is a correction or a fix, which commits to the branch of Link.Series.
func (t Task) Amends() bool {
	return (t.Link.Kind == Correction || t.Link.Kind == Fix) && t.Link.Series != ""
}

// WritesTo returns the id of the series that t's changes belong to.
func (t Task) WritesTo() string {
	if t.Amends() {
		return t.Link.Series
	}
	return t.ID
}

// Writes reports whether t ran as a writer. For a task without evidence, it reports whether t could
// run as one.
func (g *Graph) Writes(t Task) bool {
	if t.Evidence.Role != "" {
		return t.Evidence.Role.Traits().Writes
	}
	if t.Approval() == ApprovalRefused {
		return false
	}
	return g.Role(t) == "" && t.Link.Kind != Finding && t.Type != Epic && t.Type != Gate && !t.inStage(StageCI)
}
