package worktree

import "errors"

// These methods complete the record of a worktree whose launcher died. They run
// no git, and do nothing for a task that has no worktree.

// KeepEdits ends the loans of files that a worker edited, which the next Open
// would otherwise put back.
func (r *Repo) KeepEdits(stateDir, workspace, task string, rels []string) error {
	return r.amend(stateDir, workspace, task, func(t *Tree) error {
		names := make([]string, len(rels))
		for i, rel := range rels {
			names[i] = t.fromTop(rel)
		}
		return t.adopt(names)
	})
}

// AcceptAt is Accept for a task that was closed on commit.
func (r *Repo) AcceptAt(stateDir, workspace, task, commit string) error {
	return r.amend(stateDir, workspace, task, func(t *Tree) error { return t.accept(commit) })
}

func (r *Repo) amend(stateDir, workspace, task string, change func(*Tree) error) error {
	t, err := r.place(stateDir, workspace, task)
	if err == nil {
		err = t.lockTask()
	}
	if err != nil {
		return err
	}
	if err = t.load(); err == nil && t.record.Version != 0 {
		err = change(t)
	}
	return errors.Join(err, t.unlockTask())
}
