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
	"agentflow/internal/git"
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
func (s Store) Retire(ctx context.Context, task string, o RetireOptions) (_ Retired, err error) {
	slot, err := s.slot(task)
	if err != nil {
		return Retired{}, err
	}
	if slot.inUse() {
		return Retired{}, finding.Finding{
			Code: finding.WorktreeInUse, Problem: "a launch is working on " + task,
			Next: "wait for it to end, or run: agentflow runs stop " + ui.Word(task),
		}
	}
	if !o.DryRun {
		if err := slot.lock(); err != nil {
			return Retired{}, err
		}
		defer func() { err = errors.Join(err, slot.release()) }()
	}
	checkout, err := s.Repo.Runner(ctx)
	if err != nil {
		return Retired{}, err
	}
	if err := slot.load(); err != nil {
		return Retired{}, err
	}
	in := &inspector{slot: slot, checkout: checkout}
	status, err := in.inspect(ctx, false)
	if err == nil {
		err = in.objections(ctx, status, o)
	}
	if err != nil {
		return Retired{}, err
	}
	done := Retired{Status: status, BranchDeleted: status.Tip != "" && !o.KeepBranch}
	if done.Ignored, err = slot.keepIgnored(in.files, o.DryRun); err != nil || o.DryRun {
		return done, err
	}
	if done.BranchDeleted && status.Merge == Merged {
		if err := keepReceipts(ctx, checkout, status.Tip, in.head); err != nil {
			return Retired{}, err
		}
	}
	return done, slot.retire(context.WithoutCancel(ctx), checkout, done)
}

// objections returns every reason not to retire the task, or nil.
func (in *inspector) objections(ctx context.Context, s Status, o RetireOptions) error {
	var found finding.List
	add := func(code, problem, next string) {
		found = append(found, finding.Finding{Code: code, Problem: problem, Next: next})
	}
	if !in.exists(s) {
		add(finding.WorktreeNotFound, s.Task+" has no worktree and no branch in this repository", "see those that exist with: agentflow worktree list")
	}
	if in.gitDir != "" && fsutil.Exists(filepath.Join(in.gitDir, "locked")) && in.slot.record.Ready {
		add(finding.WorktreeInUse, "the worktree of "+s.Task+" is locked", "if it is no longer needed, run: git worktree unlock "+ui.Word(in.slot.top))
	}
	settle := "commit or remove them in " + in.slot.top
	if in.slot.record.Busy && in.slot.record.Ready {
		settle = "its launcher died, so run no tool there before: agentflow runs recover; then " + settle
	}
	if len(s.Uncommitted) > 0 {
		add(finding.WorktreeDirty, "the worktree of "+s.Task+" has uncommitted changes: "+ui.Summarize(s.Uncommitted), settle)
	}
	if len(s.Untracked) > 0 {
		add(finding.WorktreeDirty, "the worktree of "+s.Task+" has untracked files: "+ui.Summarize(s.Untracked), settle)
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
		err = in.unmerged(ctx, s)
	}
	return errors.Join(found.Err(), err, in.slot.withRepoLock(ctx, func() error { return in.slot.checkNotCheckedOut(ctx, in.checkout) }))
}

// unmerged returns the finding for a branch whose work is not merged.
func (in *inspector) unmerged(ctx context.Context, s Status) error {
	keep := "to remove only the worktree, run: agentflow worktree retire " + ui.Word(s.Task) + " --keep-branch"
	if in.head == "" {
		return finding.Finding{
			Code: finding.WorktreeUnmerged, Problem: "your checkout is on no branch that " + s.Branch + " could be merged into",
			Next: "switch to the branch that you merge into; or, " + keep,
		}
	}
	commits, err := in.checkout.History().Log(ctx, s.Tip, "^"+in.head)
	if err != nil {
		return err
	}
	return finding.Finding{
		Code: finding.WorktreeUnmerged, Problem: fmt.Sprintf("%s has work that is not in %s: %s", s.Branch, s.Into, ui.Some(commits, 10)),
		Next: "merge it, or pull if it was merged elsewhere; or, " + keep,
	}
}

// keepIgnored moves the ignored files to a backup folder next to the worktree.
func (s *slot) keepIgnored(files comparison, dryRun bool) (*Ignored, error) {
	if len(files.ignored) == 0 {
		return nil, nil
	}
	folders := files.tracked.Folders()
	i := describeIgnored(files.ignored, func(dir string) bool { return folders[dir] })
	if dryRun {
		return &i, nil
	}
	err := i.moveTo(s.top, files.ignored, s.backupPath())
	return &i, err
}

// retire removes the worktree and, if done says so, the branch. It can be repeated after a crash
// at any step.
func (s *slot) retire(ctx context.Context, g git.Runner, done Retired) error {
	final := s.record
	if s.record.Version != 0 {
		s.record.Ready, s.record.Busy = false, true
		if err := s.save(); err != nil {
			return err
		}
	}
	if err := s.withRepoLock(ctx, s.unregister); err != nil {
		return err
	}
	if err := fsutil.RemoveAll(s.top); err != nil {
		return err
	}
	final.Busy, final.Injected = false, nil
	if done.BranchDeleted {
		if err := g.Run(ctx, "update-ref", "-d", s.ref(), done.Tip); err != nil {
			return err
		}
		// Tasks that depend on this one must still be started from a commit that holds its work.
		final = record{
			Version: recordVersion, Base: done.Tip, Tip: done.Tip,
			From: final.From, Join: join{Sides: final.Join.Sides}, Accepted: final.Accepted, Proved: final.Proved, Retired: true,
		}
	}
	if final.Version == 0 || done.Tip == "" || done.BranchDeleted && done.Merge == Empty {
		return os.RemoveAll(s.sideFile(".json"))
	}
	s.record = final
	return s.save()
}
