package task

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

// StageKey is the metadata key in which a person confirms that a stage label is the task's own. bd
// copies labels to a child, and never metadata.
const StageKey = "stage"

// StageRoles returns the role that the manifest gives to a stage.
type StageRoles func(stage string) (Role, error)

// CreatedUnder returns the task that `bd create --parent` made t under, or "". Only that flag copies
// labels, and it always gives the id PARENT.N. The id stays if the task gets another parent.
func (t Task) CreatedUnder() string {
	at := strings.LastIndexByte(t.ID, '.')
	if number := t.ID[at+1:]; at < 0 || number == "" || strings.Trim(number, "0123456789") != "" {
		return ""
	}
	return t.ID[:at]
}

// MayInheritStage reports whether t has a stage label that bd may have copied.
func (t Task) MayInheritStage() bool { return t.CreatedUnder() != "" && len(t.Stages()) > 0 }

// DropInheritedStages removes from the tasks each stage label that bd copied from a parent and that
// does not apply to the child. A tracker calls it on all that it lists, so no other code sees such a
// label. roles may be nil.
//
// A label counts as copied if the task in CreatedUnder has it too. The first of these rules that fits
// decides:
//
//   - A task that a writer closed keeps only a writer's stage, even if the parent has since lost the other
//     label. Its corrections take their stage from it.
//   - A task with a stage label of its own loses the copied ones.
//   - A writer's stage applies. It may narrow what the task can write.
//   - A planner's stage applies only to an epic.
//   - Any other stage, such as review, examines the work that its task waits for. It does not apply to an
//     epic, or to a task that comes after no other, by itself or through an ancestor.
//   - What remains may be a review, or code that builds on other code. The task keeps the label, and
//     CheckStage refuses it.
func DropInheritedStages(tasks []Task, roles StageRoles) error {
	if !slices.ContainsFunc(tasks, Task.MayInheritStage) {
		return nil
	}
	asListed := NewGraph(slices.Clone(tasks))
	for at := range tasks {
		t := &tasks[at]
		if !t.MayInheritStage() {
			continue
		}
		keep, err := t.stagesThatApply(asListed, roles)
		if err != nil {
			return err
		}
		t.Labels = slices.DeleteFunc(slices.Clone(t.Labels), func(label string) bool {
			stage, isStage := strings.CutPrefix(label, StagePrefix)
			return isStage && !slices.Contains(keep, stage)
		})
	}
	return nil
}

// WithStage returns a task that was read by itself, with the labels that it has in g.
func (g *Graph) WithStage(t Task) Task {
	if listed, ok := g.Get(t.ID); ok && t.MayInheritStage() {
		t.Labels, t.StageInDoubt = listed.Labels, listed.StageInDoubt
	}
	return t
}

// stagesThatApply applies the rules of DropInheritedStages to one task, and sets its StageInDoubt.
func (t *Task) stagesThatApply(g *Graph, roles StageRoles) (keep []string, err error) {
	if stage, ok := t.confirmedStage(); ok {
		return []string{stage}, nil
	}
	parent, _ := g.Get(t.CreatedUnder())
	ofParent := parent.Stages()
	stages := t.Stages()
	own := slices.DeleteFunc(t.Stages(), func(stage string) bool { return slices.Contains(ofParent, stage) })
	wrote := t.Status == Closed && t.Evidence.Role.Traits().Writes
	if len(own) > 0 {
		if !wrote {
			return own, nil
		}
		stages = own
	}
	for _, stage := range stages {
		traits, err := roles.traits(stage)
		switch {
		case err != nil:
			return nil, err
		case traits.Writes, traits.Plans && t.Type == Epic:
			keep = append(keep, stage)
		case !wrote && !traits.Plans && t.Type != Epic && slices.ContainsFunc(g.Ancestry(t.ID), func(a Task) bool { return len(a.After) > 0 }):
			keep, t.StageInDoubt = append(keep, stage), true
		}
	}
	return keep, nil
}

// confirmedStage returns the stage that is known to be the task's own: the one that a person named in
// StageKey, or else StageCI if a watcher has accepted the task.
func (t Task) confirmedStage() (string, bool) {
	var named string
	if json.Unmarshal(t.Metadata[StageKey], &named) != nil {
		if t.Metadata[CIKey] == nil {
			return "", false
		}
		named = StageCI
	}
	for _, stage := range t.Stages() {
		if NormalizeStage(stage) == NormalizeStage(named) {
			return stage, true
		}
	}
	return "", false
}

// traits returns the traits of a stage's tasks. StagePlan counts as a planner's stage in any manifest,
// because the planner may have a manifest of its own.
func (roles StageRoles) traits(stage string) (Traits, error) {
	switch name := NormalizeStage(stage); {
	case name == StageCI:
		return Traits{SeesWork: true}, nil
	case name == StagePlan:
		return RolePlanner.Traits(), nil
	case StageRole(stage) != "":
		return StageRole(stage).Traits(), nil
	case roles == nil:
		return RoleWriter.Traits(), nil
	}
	role, err := roles(stage)
	return role.Traits(), err
}

// NeedsLabelHistory reports whether t could close without a change because of a label that only seems
// to be its own. The parent may have lost that label since bd copied it, which no listing shows. If the
// tracker's history shows that, the tracker sets StageInDoubt.
func (t Task) NeedsLabelHistory(roles StageRoles) (bool, error) {
	if _, confirmed := t.confirmedStage(); confirmed || !t.MayInheritStage() || t.StageInDoubt || t.Type == Epic || t.Status == Closed {
		return false, nil
	}
	traits, err := roles.traits(t.Stage())
	return err == nil && !traits.Writes, err
}

// inheritedStageError returns the finding for a task whose StageInDoubt is set.
func (t Task) inheritedStageError() error {
	label, update := StagePrefix+t.Stage(), "bd update "+ui.Word(t.ID)
	return finding.WithRemedy(finding.TaskStageInvalid,
		fmt.Sprintf("task %s has the label %s, which bd may have copied from %s", t.ID, label, t.CreatedUnder()),
		finding.Remedy{
			Advice:  fmt.Sprintf("if the label is meant, run `%s --set-metadata %s`; otherwise run", update, StageKey+"="+ui.Word(t.Stage())),
			Command: update + " --remove-label " + ui.Word(label),
		})
}
