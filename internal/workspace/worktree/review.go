package worktree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/git"
	"agentflow/internal/receipt"
	"agentflow/internal/run"
	"agentflow/internal/task"
)

// A review's receipt is carried by a review commit: an empty commit on top of the reviewed branch.
// See [git.History.SkipReviews].

// A ReviewReceipt says where AttachReview put a receipt.
type ReviewReceipt struct {
	run.Receipt
	// WhyLocal says why the branch could not take the receipt, or is empty.
	WhyLocal string
	// NewBranch is set if the branch was only fetched, and a local one was made.
	NewBranch bool
	// Unsigned is set if the review commit could not be signed.
	Unsigned *finding.Finding
}

// AttachReview signs a receipt for the work that a reviewer judged, and adds a review commit to the
// work's branch. message returns that commit's message, ending in the given trailer. If the branch
// cannot take that commit, the receipt is only kept in this clone, which is no error.
func (s Store) AttachReview(ctx context.Context, a Attester, seen task.Work, message func(trailer string) string) (placed ReviewReceipt, err error) {
	slot, err := s.slot(seen.Series)
	if err != nil {
		return placed, err
	}
	g, err := s.Repo.Runner(ctx)
	if err != nil {
		return placed, err
	}
	signed, err := a.sign(ctx, s.Repo, g, seen.Tree, receipt.Predicate{Base: seen.Base})
	if err != nil {
		return placed, err
	}
	placed.Receipt = run.Receipt{Digest: signed.Digest(), Tree: seen.Tree, Ref: signed.Ref()}
	if err := slot.lockSoon(); finding.Has(err, finding.TaskTaken) {
		placed.WhyLocal = "a launch is working on it"
		return placed, nil
	} else if err != nil {
		return placed, err
	}
	defer func() { err = errors.Join(err, slot.unlock()) }()
	place, err := slot.placeForReview(ctx, g, seen.Commit)
	if placed.WhyLocal = place.whyNone; err != nil || place.whyNone != "" {
		return placed, err
	}
	carrier, err := slot.commit(ctx, g, place.parent+"^{tree}", message(git.ReviewTrailer+seen.Commit)+signed.Line(), place.parent)
	if err != nil {
		return placed, err
	}
	placed.Commit, placed.Branch, placed.NewBranch = carrier, slot.branch(), place.tip == ""
	placed.Unsigned = slot.unsigned(place.parent)
	return placed, a.move(ctx, g, slot, place.tip, carrier)
}

// lockSoon is like lock, but waits for as long as another review needs to add its commit.
func (s *slot) lockSoon() error {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if err := s.lock(); !finding.Has(err, finding.TaskTaken) || time.Now().After(deadline) {
			return err
		}
	}
}

// A reviewPlace is where a review commit goes.
type reviewPlace struct {
	// tip is the local branch's commit, or "" if there is no such branch. The review commit follows parent.
	tip, parent string
	// whyNone says why there is no place, or is empty.
	whyNone string
}

// placeForReview finds the place for the commit of a review of seen. The slot must be locked.
func (s *slot) placeForReview(ctx context.Context, g git.Runner, seen string) (p reviewPlace, err error) {
	if err := s.load(); err != nil {
		return p, err
	}
	if p.tip, err = g.Resolve(ctx, s.ref()); err != nil {
		return p, err
	}
	if p.parent, err = s.parentForReview(ctx, g, p.tip, seen); err != nil {
		return p, err
	}
	status := Status{Tip: cmp.Or(p.parent, seen)}
	err = (&inspector{slot: s, checkout: g}).mergeState(ctx, &status)
	switch {
	case status.Merge == Merged:
		p.whyNone = "it is already merged"
	case p.parent == "":
		p.whyNone = "it does not hold the reviewed commit here"
	case s.beingRebased():
		p.whyNone = "it is being rebased"
	}
	return p, err
}

// parentForReview returns the tip that holds seen: the local branch's, or else a fetched one's. It
// returns "" if there is none, or if the local branch must not be replaced.
func (s *slot) parentForReview(ctx context.Context, g git.Runner, tip, seen string) (string, error) {
	if tip != "" {
		if holds, err := g.History().IsAncestor(ctx, seen, tip); err != nil {
			return "", err
		} else if holds {
			return s.withFetchedReviews(ctx, g, tip)
		}
		if replaceable, err := s.madeForReview(ctx, g, tip, seen); !replaceable {
			return "", err
		}
	}
	fetched, err := s.fetchedTips(ctx, g)
	for _, remote := range fetched {
		if holds, err := g.History().IsAncestor(ctx, seen, remote); holds || err != nil {
			return remote, err
		}
	}
	return "", err
}

// madeForReview reports whether the branch, which is at tip, only adds review commits to an earlier
// state of seen, and has never been worked on here. This clone has copies of its own receipts.
func (s *slot) madeForReview(ctx context.Context, g git.Runner, tip, seen string) (bool, error) {
	work, err := workOf(ctx, g, tip)
	if err != nil || work == tip || s.record.Version != 0 {
		return false, err
	}
	err = s.withRepoLock(ctx, func() error { return s.checkNotCheckedOut(ctx, g) })
	if finding.Has(err, finding.BranchCheckedOut) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return g.History().IsAncestor(ctx, work, seen)
}

// withFetchedReviews returns a fetched tip of the branch that only adds review commits to tip, or
// else tip. Without those commits, the branch could not be pushed again.
func (s *slot) withFetchedReviews(ctx context.Context, g git.Runner, tip string) (string, error) {
	fetched, err := s.fetchedTips(ctx, g)
	if fetched = slices.DeleteFunc(fetched, func(remote string) bool { return remote == tip }); len(fetched) == 0 {
		return tip, err
	}
	works, err := g.History().SkipReviews(ctx, append(fetched, tip)...)
	for _, remote := range fetched {
		if err != nil || works[remote] != works[tip] {
			continue
		}
		if ahead, err := g.History().IsAncestor(ctx, tip, remote); ahead || err != nil {
			return remote, err
		}
	}
	return tip, err
}

// fetchedTips returns the commits of the slot's remote-tracking branches.
func (s *slot) fetchedTips(ctx context.Context, g git.Runner) ([]string, error) {
	return g.Lines(ctx, nil, "for-each-ref", "--format=%(objectname)", "refs/remotes/*/"+s.branch())
}

// beingRebased reports whether a checkout is in the middle of a rebase of the branch. That rebase
// could not end if the branch moved.
func (s *slot) beingRebased() bool {
	common := os.DirFS(s.repo.CommonDir)
	// Only a malformed pattern is an error.
	main, _ := fs.Glob(common, "rebase-*/head-name")
	linked, _ := fs.Glob(common, "worktrees/*/rebase-*/head-name")
	return slices.ContainsFunc(append(main, linked...), func(name string) bool {
		ref, _ := git.ReadFile(filepath.Join(s.repo.CommonDir, name))
		return strings.TrimSpace(string(ref)) == s.ref()
	})
}

// workOf returns the first commit, from tip down, that is not a review commit.
func workOf(ctx context.Context, g git.Runner, tip string) (string, error) {
	works, err := g.History().SkipReviews(ctx, tip)
	return works[tip], err
}

// holdsWork reports whether commit's history has tip, apart from tip's review commits.
func holdsWork(ctx context.Context, g git.Runner, commit, tip string) (bool, error) {
	work, err := workOf(ctx, g, tip)
	if err != nil {
		return false, err
	}
	return g.History().IsAncestor(ctx, work, commit)
}

// workRefs returns the branch of each proved work's series, as seriesRefs does, but with the review
// commits at its tip skipped. A local branch that a review made does not hide later work that was
// fetched: the remote-tracking branch counts if the proved commit is newer than the local one.
func workRefs(ctx context.Context, g git.Runner, proved []task.Work) (map[string]seriesRef, error) {
	all, err := seriesRefs(ctx, g)
	if err != nil {
		return nil, err
	}
	var commits []string
	for _, w := range proved {
		commits = append(commits, all[w.Series].tip)
		if fetched := all[w.Series].fetched; fetched != nil {
			commits = append(commits, fetched.tip)
		}
	}
	works, err := g.History().SkipReviews(ctx, commits...)
	refs := make(map[string]seriesRef, len(proved))
	for _, w := range proved {
		ref := all[w.Series]
		if work := works[ref.tip]; ref.fetched != nil && work != ref.tip && work != w.Commit && git.IsID(w.Commit) {
			// This fails if the proved commit has not been fetched.
			if behind, _ := g.History().IsAncestor(ctx, work, w.Commit); behind {
				ref = *ref.fetched
			}
		}
		refs[w.Series] = seriesRef{name: ref.name, tip: works[ref.tip]}
	}
	return refs, err
}

// takeUpReviews moves the branch, which is at tip, over the review commits that were fetched. It
// returns the new tip. If the branch has gained only review commits, it still counts as accepted.
func (o *opener) takeUpReviews(ctx context.Context, tip string) (string, error) {
	r := &o.slot.record
	if tip == "" || r.Accepted == "" {
		return tip, nil
	}
	latest, err := o.slot.withFetchedReviews(ctx, o.checkout, tip)
	if err == nil && latest != tip {
		err = o.checkout.SetRef(ctx, "agentflow: take up", o.slot.ref(), latest, tip)
	}
	if err != nil || latest == r.Accepted {
		return latest, err
	}
	works, err := o.checkout.History().SkipReviews(ctx, latest, r.Accepted)
	if err == nil && works[latest] == works[r.Accepted] {
		r.Accepted = latest
	}
	return latest, err
}
