package worktree

import "strings"

// TaskOfBranch returns the id of the task after which a local branch is named. ok is false for any
// other branch.
func TaskOfBranch(name string) (id string, ok bool) {
	id, ok = strings.CutPrefix(name, branchPrefix)
	return id, ok && validTask(id)
}

// TaskOfCommit returns the id of the task whose run made the commit with this message. It returns
// "" for a commit that no run made.
func TaskOfCommit(message string) string {
	if id, _, ok := strings.Cut(message, ": "); ok && strings.Contains(message, "\n"+RunTrailer) {
		return id
	}
	return ""
}
