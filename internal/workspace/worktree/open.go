package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

func (t *Tree) open(ctx context.Context, o Order) (err error) {
	if t.checkout, err = t.repo.git(ctx); err != nil {
		return err
	}
	if err := t.load(); err != nil {
		return err
	}
	if err := t.findHead(ctx); err != nil {
		return err
	}
	// What amends a branch takes it as it is, whatever else the task waits for.
	if !o.amends() {
		if err := t.findDependencies(ctx, o); err != nil {
			return err
		}
	}
	tip, err := t.checkout.commitAt(ctx, t.ref())
	if err != nil {
		return err
	}
	if err := t.inTurn(ctx, func() error { return t.checkUnused(ctx) }); err != nil {
		return err
	}
	if t.record.Busy {
		// The launch that held the task's lock died, perhaps inside git.
		_ = os.Remove(filepath.Join(t.repo.CommonDir, t.ref()+".lock"))
	}
	if tip, err = t.takeUp(ctx, o, tip); err != nil {
		return err
	}
	if err := t.prepare(ctx, t.head, tip); err != nil {
		return err
	}
	if err := t.assign(ctx, o); err != nil {
		return err
	}
	return errors.Join(t.findInherited(ctx), t.describe(ctx))
}

func (t *Tree) findHead(ctx context.Context) (err error) {
	if t.head, err = t.checkout.commitAt(ctx, "HEAD"); err != nil || t.head != "" {
		return err
	}
	return finding.Finding{
		Code:    finding.GitNoCommit,
		Problem: "the repository has no commit to start the task's worktree from",
		Next:    "make a first commit, or launch with --in-place",
	}
}

// prepare makes the worktree, or takes up what there is of it.
func (t *Tree) prepare(ctx context.Context, head, tip string) error {
	merged, err := t.merged(ctx, head, tip)
	switch {
	case err != nil:
	case merged:
		err = t.start(ctx, head, tip)
	case tip != "" && t.record.Ready && t.registered():
		err = t.reuse(ctx, head, tip)
	case tip != "" && tip != t.record.Base && (t.record.Ready || t.record.Tip != t.record.Base):
		err = t.rebuild(ctx, head, tip)
	default:
		err = t.start(ctx, head, tip)
	}
	return err
}

// merged reports whether all the work of earlier attempts is in head, and so
// would be no change if the task went on from it.
func (t *Tree) merged(ctx context.Context, head, tip string) (bool, error) {
	if tip == "" || tip == t.record.Base || t.record.Tip == t.record.Base {
		return false, nil
	}
	shared, err := t.checkout.ask(ctx, "merge-base", tip, head)
	return shared == tip, err
}

// registered reports whether Top is a whole worktree of this repository.
func (t *Tree) registered() bool {
	r, err := verified(t.Top)
	return err == nil && r.CommonDir == t.repo.CommonDir && r.GitDir != r.CommonDir
}

// checkUnused refuses a branch that another checkout has, whose files would no
// longer match it after a commit.
func (t *Tree) checkUnused(ctx context.Context) error {
	if !t.record.Ready && t.record.Busy {
		// Git cannot list a worktree that a crash left half registered.
		if err := t.unregister(); err != nil {
			return err
		}
	}
	return t.checkNotCheckedOut(ctx)
}

func (t *Tree) checkNotCheckedOut(ctx context.Context) error {
	out, err := t.checkout.output(ctx, nil, "worktree", "list", "--porcelain")
	if err != nil {
		return err
	}
	for block := range strings.SplitSeq(out, "\n\n") {
		top, rest, _ := strings.Cut(strings.TrimPrefix(block, "worktree "), "\nHEAD ")
		if top != t.Top && strings.Contains(rest+"\n", "\nbranch "+t.ref()+"\n") {
			return finding.Finding{
				Code:    finding.BranchCheckedOut,
				Problem: fmt.Sprintf("the branch %s is checked out in %s", t.Branch, top),
				Next:    "switch that checkout to another branch, or run `git worktree prune` if it is gone",
			}
		}
	}
	return nil
}

// start begins the task anew. The branch, if there is one, is at tip.
func (t *Tree) start(ctx context.Context, head, tip string) error {
	if tip != "" && tip != t.record.Base {
		shared, err := t.checkout.ask(ctx, "merge-base", tip, head)
		if err != nil {
			return err
		}
		if shared != tip {
			return finding.Finding{
				Code:    finding.BranchExists,
				Problem: fmt.Sprintf("the branch %s has commits that are not in HEAD, and agentflow has no record of making it", t.Branch),
				Next:    "merge it, or rename it with: git branch -m " + ui.Word(t.Branch) + " NEW-NAME",
			}
		}
		t.formerTip = tip
	}
	from, err := t.startPoint(ctx)
	if err != nil {
		return err
	}
	if err := t.list(ctx, from.tip, from.tip); err != nil {
		return err
	}
	if err := t.clear(ctx); err != nil {
		return err
	}
	t.disposable = true
	t.record = (record{Base: from.tip, Tip: from.tip, Busy: true})
	if from.onBranch {
		t.record.From = from.branch()
	}
	if err := t.save(); err != nil {
		return err
	}
	if err := t.checkout.run(ctx, "update-ref", "-m", "agentflow: start", t.ref(), from.tip, tip); err != nil {
		return err
	}
	return t.populate(ctx)
}

// rebuild makes the worktree again for a branch that holds work.
func (t *Tree) rebuild(ctx context.Context, head, tip string) error {
	if err := t.resume(ctx, head, tip); err != nil {
		return err
	}
	if err := t.clear(ctx); err != nil {
		return err
	}
	r := &t.record
	r.Base, r.Tip, r.Busy, r.Ready, r.Retired, r.Lent = t.Base, tip, true, false, false, nil
	if err := t.save(); err != nil {
		return err
	}
	return t.populate(ctx)
}

// reuse takes up the worktree as the last attempt left it.
func (t *Tree) reuse(ctx context.Context, head, tip string) error {
	if err := t.attach(ctx); err != nil {
		return err
	}
	if on, err := t.git.ask(ctx, "symbolic-ref", "--quiet", "HEAD"); err != nil {
		return err
	} else if on != t.ref() {
		return t.diverged("is no longer on the branch " + t.Branch)
	}
	if err := t.resume(ctx, head, tip); err != nil {
		return err
	}
	crashed, moved := t.record.Busy, tip != t.record.Tip
	if crashed {
		_ = os.Remove(filepath.Join(t.GitDir, "index.lock"))
		_ = os.Remove(filepath.Join(t.GitDir, "HEAD.lock"))
	}
	t.record.Busy = true
	if err := t.save(); err != nil {
		return err
	}
	if err := t.putBack(ctx); err != nil {
		return err
	}
	// Stale files would be committed as if the worker had undone the new work.
	if moved {
		if err := t.git.run(ctx, "read-tree", "-m", "-u", t.record.Tip, tip); err != nil {
			return t.diverged(fmt.Sprintf("cannot follow the branch %s, which has moved (%v)", t.Branch, err))
		}
	}
	if err := t.syncIndex(ctx, tip); err != nil {
		return err
	}
	if err := t.fillSubmodules(ctx, func(name string) bool { return crashed || moved || t.empty(name) }); err != nil {
		return err
	}
	t.record.Base, t.record.Tip = t.Base, tip
	return t.save()
}

func (t *Tree) diverged(problem string) error {
	return finding.Finding{
		Code: finding.WorktreeDiverged, Path: t.Top,
		Problem: "the task's worktree " + problem,
		Next:    "save what you need from it and delete the folder; the next launch makes it again from the branch",
	}
}

// resume reads an earlier attempt's branch. If a person has rebased it or
// merged into it, the base moves up, so that their commits are not the task's.
func (t *Tree) resume(ctx context.Context, head, tip string) error {
	t.Reused = true
	base := t.record.Base
	if tip != t.record.Tip {
		others := []string{"merge-base", tip, head, base}
		for _, w := range t.dependencies {
			others = append(others, w.tip)
		}
		shared, err := t.checkout.ask(ctx, others...)
		if err != nil {
			return err
		}
		if shared != "" {
			base = shared
		}
	}
	return t.list(ctx, base, tip)
}

func (t *Tree) list(ctx context.Context, base, tip string) (err error) {
	if t.base, err = t.checkout.listing(ctx, base); err != nil {
		return err
	}
	t.Base, t.baseFolders, t.tip = base, t.base.folders(), t.base
	if t.prefix != "." && !t.baseFolders[t.prefix] {
		return finding.Finding{
			Code:    finding.WorkspaceNotCommitted,
			Problem: fmt.Sprintf("the folder %s has no file in commit %.12s, so the task's worktree would lack it", t.prefix, base),
			Next:    "commit the folder, or launch with --in-place",
		}
	}
	if tip != base {
		t.tip, err = t.checkout.listing(ctx, tip)
	}
	return err
}

// describe fills in the rest of the exported fields.
func (t *Tree) describe(ctx context.Context) error {
	// An earlier attempt may have removed every file in the workspace.
	if t.obstacle(t.fromTop("file")) != "" {
		return t.diverged("has no folder at " + t.prefix)
	}
	if err := t.root.MkdirAll(t.prefix, 0o777); err != nil {
		return err
	}
	for _, name := range t.tip.submodules() {
		if fsutil.Within(t.prefix, name) {
			t.Submodules = append(t.Submodules, t.fromDir(name))
		}
	}
	// Looking inside a submodule would start a git with filters of its own.
	status, err := t.checkout.output(ctx, nil, "status", "--porcelain", "--no-renames",
		"--untracked-files=normal", "--ignore-submodules=dirty", "--", ":(literal)"+t.prefix,
		":(exclude,literal)"+path.Join(t.prefix, "agentflow.yaml"), ":(exclude,literal)"+path.Join(t.prefix, "agentflow.lock"))
	t.CheckoutDirty = status != ""
	return err
}
