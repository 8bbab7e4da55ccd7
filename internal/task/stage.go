package task

import (
	"slices"
	"strings"
)

// The stages that agentflow gives to tasks, or treats specially.
const (
	StageCode      = "code"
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
func (i Task) Stage() string {
	if stages := i.Stages(); len(stages) > 0 {
		return stages[0]
	}
	return StageCode
}

// Stages lists the names in all of the task's stage labels.
func (i Task) Stages() []string { return withPrefix(i.Labels, StagePrefix) }

// Needs lists the capabilities that a pull must have to take the task.
func (i Task) Needs() []string { return withPrefix(i.Labels, NeedsPrefix) }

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

// PullStage returns the stage whose pulls take the task once it is ready. For an epic
// that is StageReview, because an epic is ready only when its children are closed.
func (i Task) PullStage() string {
	if i.Type == Epic {
		return StageReview
	}
	return NormalizeStage(i.Stage())
}

func (i Task) inStage(stage string) bool {
	return slices.ContainsFunc(i.Stages(), func(name string) bool { return NormalizeStage(name) == stage })
}

// IsCI reports whether `ci watch`, and no worker, closes the task. One that has
// another stage too does not count, so that passing checks close no review.
func (i Task) IsCI() bool { return i.inStage(StageCI) && len(i.Stages()) == 1 }

// IsGoal reports whether what a planner proposes in i belongs below it.
func (i Task) IsGoal() bool { return i.Type == Epic || len(i.Parents) == 0 }

// finished reports whether i is an epic that has children, all of them closed.
func (g *Graph) finished(i Task) bool {
	children := g.Children(i.ID)
	return i.Type == Epic && len(children) > 0 && !slices.ContainsFunc(children, func(c Task) bool { return c.Status != Closed })
}

// Stage returns i.Stage(), except that an epic whose children are all closed is a review.
func (g *Graph) Stage(i Task) string {
	if g.finished(i) {
		return StageReview
	}
	return i.Stage()
}

// Role returns the role that the graph imposes on i, or "" if the manifest may choose.
func (g *Graph) Role(i Task) Role {
	switch {
	case i.Link.Kind == Diagnosis:
		return RoleDiagnosis
	case i.Link.Kind == Recheck, i.inStage(StageReview), g.finished(i):
		return RoleReviewer
	case i.inStage(StageDiagnosis):
		return RoleDiagnosis
	}
	return ""
}

// StageRole is Role for a task that has this stage and nothing else.
func StageRole(stage string) Role {
	return new(Graph).Role(Task{Labels: []string{StagePrefix + stage}})
}

// Amends reports whether i is committed to the branch of Link.Line.
func (i Task) Amends() bool {
	return (i.Link.Kind == Correction || i.Link.Kind == Fix) && i.Link.Series != ""
}

// WritesTo returns the line that gets any work that i does.
func (i Task) WritesTo() string {
	if i.Amends() {
		return i.Link.Series
	}
	return i.ID
}

// writes reports whether i has left work, or is a task that may have.
func (g *Graph) writes(i Task) bool {
	if i.Evidence.Role != "" {
		return i.Evidence.Role.Traits().Writes
	}
	if i.Approval() == ApprovalRefused {
		return false
	}
	return g.Role(i) == "" && i.Link.Kind != Finding && i.Type != Epic && i.Type != Gate && !i.inStage(StageCI)
}
