package task

import (
	"slices"
	"strings"
)

// inStage compares as a manifest does, so that "stage: Review" is a review too.
func (i Task) inStage(stage string) bool {
	return slices.ContainsFunc(i.Stages(), func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), stage) })
}

// IsCI reports whether `ci watch`, and no worker, closes the item. One that has
// another stage too does not count, so that passing checks close no review.
func (i Task) IsCI() bool { return i.inStage(StageCI) && len(i.Stages()) == 1 }

// IsGoal reports whether what a planner proposes in i belongs below it.
func (i Task) IsGoal() bool { return i.Type == Epic || len(i.Parents) == 0 }

// finished reports whether i is an epic that has children, all of them closed.
func (g *Graph) finished(i Task) bool {
	children := g.Children(i.ID)
	return i.Type == Epic && len(children) > 0 && !slices.ContainsFunc(children, func(c Task) bool { return c.Status != Closed })
}

// Stage is i.Stage, except that an epic whose children are all closed is a review.
func (g *Graph) Stage(i Task) string {
	if g.finished(i) {
		return StageReview
	}
	return i.Stage()
}

// Role is the role that i runs in whatever a manifest says, or "".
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
func StageRole(stage string) Role { return new(Graph).Role(Task{Labels: []string{"stage:" + stage}}) }

// Amends reports whether i is committed to the branch of Link.Line.
func (i Task) Amends() bool {
	return (i.Link.Kind == Correction || i.Link.Kind == Fix) && i.Link.Line != ""
}

// WritesTo is the line that gets i's work, if it has any.
func (i Task) WritesTo() string {
	if i.Amends() {
		return i.Link.Line
	}
	return i.ID
}

// writes reports whether i has left work, or is a task that may have.
func (g *Graph) writes(i Task) bool {
	if i.Evidence.Role != "" {
		return i.Evidence.Role == RoleWriter
	}
	if d, _ := i.Decision(); d.Choice != "" && d.Choice != Accept {
		return false
	}
	return g.Role(i) == "" && i.Link.Kind != Finding && i.Type != Epic && i.Type != "gate" && !i.inStage(StageCI)
}
