package worktree

import (
	"strings"

	"agentflow/internal/base/commitmsg"
)

const (
	// RunTrailer goes before a run's id in its commit's message. It survives most squashes, and so shows
	// that the run's work was merged.
	RunTrailer = "Agentflow-Run: "
	// taskTrailer goes before the task's id, in a message that does not start with that id.
	taskTrailer = "Agentflow-Task: "
)

// RunMessage returns the message of a run's commit, from which TaskOfCommit can tell the task.
func RunMessage(template string, f commitmsg.Fields, run string) string {
	if message := commitmsg.Render(template, f, RunTrailer+run); TaskOfCommit(message) == f.Task {
		return message
	}
	return commitmsg.Render(template, f, taskTrailer+f.Task, RunTrailer+run)
}

// Template returns what SetTemplate stored, in this launch or in an earlier one.
func (t *Task) Template() string { return t.slot.record.Template }

// SetTemplate records the template of the branch's commit messages.
func (t *Task) SetTemplate(template string) error {
	if t.slot.record.Template == template {
		return nil
	}
	t.slot.record.Template = template
	return t.slot.save()
}

// TaskOfBranch returns the id of the task after which a local branch is named. ok is false for any
// other branch.
func TaskOfBranch(name string) (id string, ok bool) {
	id, ok = strings.CutPrefix(name, branchPrefix)
	return id, ok && validTask(id)
}

// TaskOfCommit returns the id of the task whose run made the commit with this message. It returns
// "" for a commit that no run made.
func TaskOfCommit(message string) string {
	if !strings.Contains(message, "\n"+RunTrailer) {
		return ""
	}
	if _, rest, ok := strings.Cut(message, "\n"+taskTrailer); ok {
		id, _, _ := strings.Cut(rest, "\n")
		return id
	}
	id, _, _ := strings.Cut(message, ": ")
	return id
}
