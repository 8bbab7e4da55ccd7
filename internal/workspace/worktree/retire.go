package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// RetireOptions change what Retire does.
type RetireOptions struct {
	// DryRun makes every check, and removes nothing.
	DryRun bool
	// KeepBranch removes only the worktree, and so accepts an unmerged branch.
	KeepBranch bool
}

// Retired says what was removed.
type Retired struct {
	Status
	BranchDeleted bool     `json:"branch_deleted"`
	Ignored       *Ignored `json:"ignored,omitempty"`
}

// Retire removes a task's worktree and branch, unless that would lose work.
func (r *Repo) Retire(ctx context.Context, stateDir, task string, o RetireOptions) (_ Retired, err error) {
	t, err := r.place(stateDir, r.Top, task)
	if err != nil {
		return Retired{}, err
	}
	if t.inUse() {
		return Retired{}, finding.Finding{
			Code: finding.WorktreeInUse, Problem: "a launch is working on " + task,
			Next: "wait for it to end, or run: agentflow runs stop " + ui.Word(task),
		}
	}
	if !o.DryRun {
		if err := t.lockTask(); err != nil {
			return Retired{}, err
		}
		defer func() { err = errors.Join(err, t.release()) }()
	}
	if t.checkout, err = r.git(ctx); err != nil {
		return Retired{}, err
	}
	if err := t.load(); err != nil {
		return Retired{}, err
	}
	s, err := t.inspect(ctx, false)
	if err == nil {
		err = t.objections(ctx, s, o)
	}
	if err != nil {
		return Retired{}, err
	}
	done := Retired{Status: s, BranchDeleted: s.Tip != "" && !o.KeepBranch}
	if done.Ignored, err = t.keepIgnored(s.ignored, o.DryRun); err != nil || o.DryRun {
		return done, err
	}
	return done, t.retire(context.WithoutCancel(ctx), done)
}

// objections names all that stands in the way.
func (t *Tree) objections(ctx context.Context, s Status, o RetireOptions) error {
	var found finding.List
	add := func(code, problem, next string) {
		found = append(found, finding.Finding{Code: code, Problem: problem, Next: next})
	}
	if s.Tip+s.Path+t.GitDir == "" {
		add(finding.WorktreeNotFound, s.Task+" has no worktree and no branch in this repository", "see those that exist with: agentflow worktree list")
	}
	if t.GitDir != "" && fsutil.Exists(filepath.Join(t.GitDir, "locked")) && t.record.Ready {
		add(finding.WorktreeInUse, "the worktree of "+s.Task+" is locked", "if it is no longer needed, run: git worktree unlock "+ui.Word(t.Top))
	}
	settle := "commit or remove them in " + t.Top
	if t.record.Busy && t.record.Ready {
		settle = "its launcher died, so run no tool there before: agentflow runs recover; then " + settle
	}
	if len(s.Uncommitted) > 0 {
		add(finding.WorktreeDirty, "the worktree of "+s.Task+" has uncommitted changes: "+ui.Some(s.Uncommitted, 20), settle)
	}
	if len(s.Untracked) > 0 {
		add(finding.WorktreeDirty, "the worktree of "+s.Task+" has untracked files: "+ui.Some(s.Untracked, 20), settle)
	}
	if len(s.Detached) > 0 {
		add(finding.WorktreeUnmerged, "the worktree of "+s.Task+" has commits that are on no branch: "+ui.Some(s.Detached, 10),
			"keep them with: git branch NEW-NAME "+strings.Fields(s.Detached[0])[0])
	}
	if o.KeepBranch {
		return found.Err()
	}
	var err error
	if s.Merge == Unmerged {
		err = t.unmerged(ctx, s)
	}
	return errors.Join(found.Err(), err, t.inTurn(ctx, func() error { return t.checkNotCheckedOut(ctx) }))
}

func (t *Tree) unmerged(ctx context.Context, s Status) error {
	keep := "to remove only the worktree, run: agentflow worktree retire " + ui.Word(s.Task) + " --keep-branch"
	if t.head == "" {
		return finding.Finding{
			Code: finding.WorktreeUnmerged, Problem: "your checkout is on no branch that " + s.Branch + " could be merged into",
			Next: "switch to the branch that you merge into; or, " + keep,
		}
	}
	commits, err := t.checkout.commits(ctx, s.Tip, "^"+t.head)
	if err != nil {
		return err
	}
	return finding.Finding{
		Code: finding.WorktreeUnmerged, Problem: fmt.Sprintf("%s has work that is not in %s: %s", s.Branch, s.Into, ui.Some(commits, 10)),
		Next: "merge it, or pull if it was merged elsewhere; or, " + keep,
	}
}

// keepIgnored copies ignored files to a folder beside the worktree.
func (t *Tree) keepIgnored(names []string, dryRun bool) (*Ignored, error) {
	if len(names) == 0 {
		return nil, nil
	}
	root, err := os.OpenRoot(t.Top)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	folders := t.tip.folders()
	i := planDiscard(root, names, func(dir string) bool { return folders[dir] })
	if !dryRun {
		err = i.copyTo(root, t.aside())
	}
	return &i, err
}

// retire can be repeated after a crash at any step.
func (t *Tree) retire(ctx context.Context, done Retired) error {
	final := t.record
	if t.record.Version != 0 {
		t.record.Ready, t.record.Busy = false, true
		if err := t.save(); err != nil {
			return err
		}
	}
	if err := t.inTurn(ctx, t.unregister); err != nil {
		return err
	}
	if err := fsutil.RemoveAll(t.Top); err != nil {
		return err
	}
	final.Busy, final.Lent = false, nil
	if done.BranchDeleted {
		if err := t.checkout.run(ctx, "update-ref", "-d", t.ref(), done.Tip); err != nil {
			return err
		}
		// Tasks that depend on this one must still be started from a commit that holds its work.
		final = record{Version: recordVersion, Base: done.Tip, Tip: done.Tip, From: final.From, Accepted: final.Accepted, Proved: final.Proved, Retired: true}
	}
	if final.Version == 0 || done.Tip == "" || done.BranchDeleted && done.Merge == Empty {
		return os.RemoveAll(t.beside(".json"))
	}
	t.record = final
	return t.save()
}
