package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/task"
)

// A Request says which branch a task writes to, and which work it must build on. That work may have
// been done on another machine.
type Request struct {
	// Task writes to the branch of Series. It is the series' first task, or amends that task's work.
	Task   string
	Series task.Series
	// DependsOn names the tasks that come first, and Builds gives their series.
	DependsOn []string
	BuildsOn  []task.Series
	// Hides reports whether a version of a file in the workspace is hidden from the worker. It must be
	// set if there are dependencies.
	Hides func(rel string, content func() ([]byte, error)) bool
}

func (r Request) amends() bool { return r.Task != r.Series.ID }

// Open locks and returns a task's worktree. If an earlier attempt left one, Open returns that, with
// any uncommitted files in it. Otherwise Open makes one, at the checkout's HEAD, at the unmerged
// work that the task depends on, or at the merge of such works. Recovery reopens a dead launcher's worktree in the same way.
func (s Store) Open(ctx context.Context, req Request) (*Task, error) {
	slot, err := s.slot(req.Series.ID)
	if err != nil {
		return nil, err
	}
	prefix, err := s.Repo.Prefix(s.Workspace)
	if err != nil {
		return nil, err
	}
	if _, err := s.findDir(true); err != nil {
		return nil, err
	}
	if err := slot.lock(); err != nil {
		return nil, err
	}
	o, err := newOpener(ctx, slot, prefix)
	if err != nil {
		return nil, errors.Join(err, slot.release())
	}
	t, err := o.open(ctx, req)
	if err != nil {
		return nil, errors.Join(err, o.abandon(context.WithoutCancel(ctx)), slot.release())
	}
	return t, nil
}

// An opener brings a locked slot to the point where a worker can start in it.
type opener struct {
	slot *slot
	// prefix is the workspace's path from the top.
	prefix string
	// checkout runs git in the user's checkout, and head is the commit there.
	checkout     git.Runner
	head         string
	dependencies *dependencies
	screen       screen

	// start, rebuild or reuse sets the rest.
	folder *folder
	base   *version
	fresh  *freshBranch
	// joined holds the works that start has merged.
	joined []work
}

func newOpener(ctx context.Context, s *slot, prefix string) (*opener, error) {
	checkout, err := s.repo.Runner(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		return nil, err
	}
	head, err := headCommit(ctx, checkout)
	if err != nil {
		return nil, err
	}
	work := &locator{branches: branches{checkout, s}, head: head}
	return &opener{slot: s, prefix: prefix, checkout: checkout, head: head, dependencies: &dependencies{locator: work}}, nil
}

// headCommit returns the commit of HEAD, and fails if the repository has none yet.
func headCommit(ctx context.Context, g git.Runner) (string, error) {
	if head, err := g.Resolve(ctx, "HEAD"); err != nil || head != "" {
		return head, err
	}
	return "", finding.Finding{
		Code:    finding.GitNoCommit,
		Problem: "the repository has no commit to start the task's worktree from",
		Next:    "make a first commit, or launch with --in-place",
	}
}

func (o *opener) open(ctx context.Context, req Request) (*Task, error) {
	o.screen = screen{git: o.checkout, prefix: o.prefix, hides: req.Hides}
	// A task that amends a branch takes the branch as it is, whatever else the task waits for.
	if !req.amends() {
		if err := o.dependencies.find(ctx, req); err != nil {
			return nil, err
		}
	}
	tip, err := o.checkout.Resolve(ctx, o.slot.ref())
	if err != nil {
		return nil, err
	}
	if err := o.slot.withRepoLock(ctx, func() error { return o.checkUnused(ctx) }); err != nil {
		return nil, err
	}
	if o.slot.record.Busy {
		// The launch that held the slot's lock died, perhaps inside git.
		_ = os.Remove(filepath.Join(o.slot.repo.CommonDir, o.slot.ref()+".lock"))
	}
	if tip, err = o.dependencies.locator.catchUp(ctx, req, tip); err != nil {
		return nil, err
	}
	if tip, err = o.takeUpReviews(ctx, tip); err != nil {
		return nil, err
	}
	if tip, err = o.rejoin(ctx, tip); err != nil {
		return nil, err
	}
	if err := o.prepare(ctx, tip); err != nil {
		return nil, err
	}
	origin, err := o.assign(ctx, req)
	if err != nil {
		return nil, err
	}
	fork, err := o.fork(ctx)
	if err != nil {
		return nil, err
	}
	tree, err := newTree(ctx, o.slot, o.folder, o.base, fork)
	if err != nil {
		return nil, err
	}
	dirty, err := o.checkoutDirty(ctx)
	if err != nil {
		return nil, err
	}
	return &Task{
		Tree: tree, Branch: o.slot.branch(), From: o.slot.record.From, Reused: o.fresh == nil, CheckoutDirty: dirty,
		slot: o.slot, checkout: o.checkout, dependencies: o.dependencies, origin: origin, fresh: o.fresh, screen: o.screen, joined: o.joined,
	}, nil
}

// abandon cleans up after open has failed.
func (o *opener) abandon(ctx context.Context) error {
	if o.folder != nil {
		o.folder.close()
	}
	if o.fresh == nil {
		return nil
	}
	return o.fresh.undo(ctx, o.slot, o.checkout)
}

// checkUnused fails if another checkout is on the branch.
func (o *opener) checkUnused(ctx context.Context) error {
	if r := o.slot.record; !r.Ready && r.Busy {
		// Git cannot list a worktree that a crash left half registered.
		if err := o.slot.unregister(); err != nil {
			return err
		}
	}
	return o.slot.checkNotCheckedOut(ctx, o.checkout)
}

// prepare starts, reuses or rebuilds the worktree. tip is the branch's commit, or "" if there is no branch.
func (o *opener) prepare(ctx context.Context, tip string) error {
	r := o.slot.record
	if tip != "" && tip != r.Base && r.Tip != r.Base {
		// Once HEAD has all the work of earlier attempts, the task starts again.
		if merged, err := holdsWork(ctx, o.checkout, o.head, tip); err != nil {
			return err
		} else if merged {
			return o.start(ctx, tip)
		}
	}
	switch {
	case tip != "" && r.Ready && o.slot.registered():
		return o.reuse(ctx, tip)
	case tip != "" && tip != r.Base && (r.Ready || r.Tip != r.Base):
		return o.rebuild(ctx, tip)
	}
	return o.start(ctx, tip)
}

// start makes a new worktree, and points the branch at the commit that the dependencies call for.
func (o *opener) start(ctx context.Context, tip string) error {
	s, fresh := o.slot, &freshBranch{}
	if tip != "" && tip != s.record.Base {
		merged, err := holdsWork(ctx, o.checkout, o.head, tip)
		if err != nil {
			return err
		}
		if !merged {
			return finding.Finding{
				Code:    finding.BranchExists,
				Problem: fmt.Sprintf("the branch %s has commits that are not in HEAD, and agentflow has no record of making it", s.branch()),
				Next:    "merge it, or rename it with: git branch -m " + ui.Word(s.branch()) + " NEW-NAME",
			}
		}
		fresh.formerTip = tip
	}
	first, err := o.firstRecord(ctx)
	if err != nil {
		return err
	}
	if o.base, err = readBase(ctx, o.checkout, o.prefix, first.Base); err != nil {
		return err
	}
	if err := s.clear(ctx); err != nil {
		return err
	}
	o.fresh, s.record = fresh, first
	if err := s.save(); err != nil {
		return err
	}
	if err := o.checkout.SetRef(ctx, "agentflow: start", s.ref(), first.Base, tip); err != nil {
		return err
	}
	o.folder, err = createFolder(ctx, s, o.checkout, o.prefix, s.branch(), o.base)
	return err
}

// firstRecord chooses or makes the base of a new branch, and returns the branch's record.
func (o *opener) firstRecord(ctx context.Context) (record, error) {
	points, err := o.dependencies.startPoints(ctx)
	if err != nil {
		return record{}, err
	}
	r := record{Base: points[0].tip, Busy: true}
	if len(points) > 1 {
		if r.Join, err = (joiner{slot: o.slot, checkout: o.checkout, screen: o.screen, works: points}).join(ctx); err != nil {
			return record{}, err
		}
		if err := o.slot.checkJoinSigned(); err != nil {
			return record{}, err
		}
		o.joined, r.Base = points, r.Join.Merges[len(r.Join.Merges)-1]
	} else if points[0].onBranch {
		r.From = points[0].branch()
	}
	r.Tip = r.Base
	return r, nil
}

// rebuild makes the worktree again for a branch that holds work.
func (o *opener) rebuild(ctx context.Context, tip string) error {
	latest, err := o.readBranch(ctx, tip)
	if err != nil {
		return err
	}
	if err := o.slot.clear(ctx); err != nil {
		return err
	}
	r := &o.slot.record
	o.follow(tip)
	r.Busy, r.Ready, r.Retired, r.Injected = true, false, false, nil
	if err := o.slot.save(); err != nil {
		return err
	}
	o.folder, err = createFolder(ctx, o.slot, o.checkout, o.prefix, o.slot.branch(), latest)
	return err
}

// reuse opens the worktree that the last attempt left, and updates it if the branch has moved.
func (o *opener) reuse(ctx context.Context, tip string) error {
	s, r := o.slot, &o.slot.record
	f, err := openFolder(ctx, s, o.checkout, o.prefix)
	if err != nil {
		return err
	}
	o.folder, f.rescuer.dir = f, s.backupPath()
	if on, err := f.git.Query(ctx, "symbolic-ref", "--quiet", "HEAD"); err != nil {
		return err
	} else if on != s.ref() {
		return diverged(s.top, "is no longer on the branch "+s.branch())
	}
	if f.tip, err = o.readBranch(ctx, tip); err != nil {
		return err
	}
	crashed, moved := r.Busy, tip != r.Tip
	if crashed {
		_ = os.Remove(filepath.Join(f.gitDir, "index.lock"))
		_ = os.Remove(filepath.Join(f.gitDir, "HEAD.lock"))
	}
	r.Busy = true
	if err := s.save(); err != nil {
		return err
	}
	if err := newInjections(s, f).restore(ctx); err != nil {
		return err
	}
	// Stale files would be committed as if the worker had undone the new work.
	if err := f.checkOut(ctx, o.checkout, r.Tip); moved && finding.Has(err, finding.GitFailed) {
		return diverged(s.top, fmt.Sprintf("cannot follow the branch %s, which has moved (%v)", s.branch(), err))
	} else if err != nil {
		return err
	}
	if err := f.syncIndex(ctx, tip); err != nil {
		return err
	}
	if err := f.fillSubmodules(ctx, func(name string) bool { return crashed || moved || f.empty(name) }); err != nil {
		return err
	}
	o.follow(tip)
	return s.save()
}

// follow puts the branch's tip, and the base that readBranch found, in the record.
func (o *opener) follow(tip string) {
	r := &o.slot.record
	r.BaseStale = o.recovering() && r.baseInDoubt(tip)
	r.Base, r.Tip = o.base.id, tip
}

// recovering reports whether the request is recovery's, which has no dependencies and no hide rules.
func (o *opener) recovering() bool { return o.screen.hides == nil }

// readBranch sets the base of an earlier attempt's branch, and lists its tip. If a person has rebased
// the branch or merged into it, the base moves forward, so that their commits are not the task's work.
func (o *opener) readBranch(ctx context.Context, tip string) (_ *version, err error) {
	r := o.slot.record
	base := r.Base
	// Recovery cannot rejoin, and any other base could lack a side of the join.
	awaitsRejoin := o.recovering() && len(r.Join.Merges) > 0
	if r.baseInDoubt(tip) && !awaitsRejoin {
		shared, err := o.checkout.History().MergeBase(ctx, o.baseCandidates(tip)...)
		if err != nil {
			return nil, err
		}
		base = cmp.Or(shared, base)
	}
	o.base, err = readBase(ctx, o.checkout, o.prefix, base)
	if err != nil || tip == base {
		return o.base, err
	}
	files, err := o.checkout.Files(ctx, tip)
	return &version{id: tip, files: files}, o.checkout.ExplainCheckout(ctx, tip, err)
}

// baseCandidates returns the arguments with which `git merge-base` finds the base of the branch at tip.
func (o *opener) baseCandidates(tip string) []string {
	commits := []string{tip, o.head, o.slot.record.Base}
	for _, w := range o.dependencies.works {
		commits = append(commits, w.tip)
	}
	return commits
}

// assign records which task now writes to the branch, and lists the files as that task found them.
// When the branch passes to another task, the list of written paths starts again. The new task must
// get neither credit nor blame for earlier work.
func (o *opener) assign(ctx context.Context, req Request) (git.Listing, error) {
	r, proved, amender := &o.slot.record, req.Series.Last.Commit, ""
	if req.amends() {
		amender = req.Task
	}
	stale := r.Task != amender || proved != "" && r.Proved != proved
	if r.Task != amender {
		r.Task, r.Start, r.Written = amender, r.Tip, nil
	}
	if stale {
		r.Proved = proved
		if err := o.slot.save(); err != nil {
			return nil, err
		}
	}
	switch {
	case amender == "":
		return o.base.files, nil
	case r.Start == r.Tip:
		return o.folder.tip.files, nil
	}
	return o.checkout.Files(ctx, r.Start)
}

// fork lists the files as they were before the unmerged work that the base holds.
func (o *opener) fork(ctx context.Context) (git.Listing, error) {
	if r := o.slot.record; !r.onOtherWork() && len(o.dependencies.works) == 0 && r.Proved == "" {
		return o.base.files, nil
	}
	return forkFiles(ctx, o.checkout, o.base, o.base.id, o.head)
}

// checkoutDirty returns the value of [Task.CheckoutDirty].
func (o *opener) checkoutDirty(ctx context.Context) (bool, error) {
	// Looking inside a submodule would start a git with filters of its own.
	status, err := o.checkout.Output(ctx, nil, "status", "--porcelain", "--no-renames",
		"--untracked-files=normal", "--ignore-submodules=dirty", "--", ":(literal)"+o.prefix,
		":(exclude,literal)"+path.Join(o.prefix, "agentflow.yaml"), ":(exclude,literal)"+path.Join(o.prefix, "agentflow.yml"),
		":(exclude,literal)"+path.Join(o.prefix, "agentflow.lock"))
	return status != "", err
}

// A freshBranch is a branch that start has just pointed at its base, with a worktree that holds no work.
type freshBranch struct {
	// formerTip is where the branch was before, if it existed and was merged.
	formerTip string
}

// undo removes the worktree and the record. It deletes the branch or moves it back, unless someone has
// committed to it.
func (b *freshBranch) undo(ctx context.Context, s *slot, checkout git.Runner) error {
	s.record.Ready = false
	_ = s.save() // A full disk must not stop the removal.
	err := s.withRepoLock(ctx, func() error {
		if err := s.unregister(); err != nil {
			return err
		}
		tip, err := checkout.Resolve(ctx, s.ref())
		switch {
		case err != nil || tip != s.record.Base:
			return err
		case b.formerTip != "":
			return checkout.Run(ctx, "update-ref", s.ref(), b.formerTip, tip)
		}
		return checkout.Run(ctx, "update-ref", "-d", s.ref(), tip)
	})
	return s.erase(err)
}
