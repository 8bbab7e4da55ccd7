package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workspace/worktree"
)

// A heldWork is the part of another series that a branch holds, and that HEAD's history lacks.
type heldWork struct {
	series *trackedSeries
	// top is the newest of those commits.
	top git.IncomingCommit
	// reviewedWith says that top is among the holder's own commits, so the holder's review saw it.
	reviewedWith bool
	// copied says that top is a copy, which the other series' branch does not have.
	copied bool
}

// history checks that every commit that the merge would bring is accounted for. Each must be the
// series' own work, or the present and sound work of another series. Its results are like those of proof.
func (j *judge) history(series *trackedSeries) (facts []string, doubt readiness) {
	commits, bases := j.incoming.From(j.tip(series)), j.bases(series)
	if doubt = j.missingHistory(commits, bases); doubt.kind != "" {
		return nil, doubt
	}
	var unmerged []string
	// below is the branch of the newest unmerged work that the series holds.
	var below string
	others, absorbed := map[string]bool{}, j.absorbed(append(bases, j.tip(series))...)
	for _, held := range j.heldBy(series) {
		if !absorbed[held.top.ID] {
			if doubt = j.judgeHeld(series, held); doubt.kind != "" {
				return nil, doubt
			}
		}
		if !j.merged(held.series) {
			unmerged, below = append(unmerged, j.named(held.series.ID)), cmp.Or(below, j.source(held.series))
		}
		for _, c := range j.ownCommits(held.series) {
			others[c.ID] = true
		}
	}
	if len(unmerged) > 0 {
		facts = append(facts, "it includes the unmerged work of "+ui.Some(unmerged, 3))
	}
	// The merges from which a task started bring nothing but their parents.
	for _, c := range j.incoming.From(bases...) {
		others[c.ID] = others[c.ID] || worktree.IsJoin(c.Message, c.Parents)
	}
	ofOthers := func(c git.IncomingCommit) bool {
		return others[c.ID] || j.isReviewCommit(c) || j.ownerOf(c) != nil && j.ownerOf(c) != series
	}
	for _, base := range bases {
		strays := slices.DeleteFunc(j.incoming.From(base), ofOthers)
		if len(strays) == 0 {
			continue
		}
		what := fmt.Sprintf("%s, which %s lacks and no review saw", describe(strays), j.target)
		if j.onBranchOf(series, base) {
			return nil, readiness{unreviewed, "it was started on top of " + what, j.rebaseFrom(series, base, cmp.Or(below, j.target))}
		}
		// The branch was rewritten without a change to its files, so it still has the strays' changes.
		if !absorbed[base] {
			return nil, readiness{unreviewed, "it has the changes of " + what, j.proveAgain(series)}
		}
	}
	return facts, j.addedByHand(series, slices.DeleteFunc(commits, ofOthers))
}

// missingHistory returns a doubt if the repository lacks the history that would show what a branch brings.
func (j *judge) missingHistory(commits []git.IncomingCommit, bases []string) readiness {
	missing := slices.IndexFunc(bases, func(base string) bool { return j.incoming.Trees[base] == "" && !j.isIncoming(base) })
	cut := slices.ContainsFunc(commits, func(c git.IncomingCommit) bool { return len(c.Parents) == 0 })
	switch {
	case j.incoming.Shallow && (cut || missing >= 0):
		return readiness{
			unknown, "this clone is shallow, and lacks the history that shows what the merge would bring",
			explain.Request{Advice: "fetch that history with", Command: "git fetch --unshallow"},
		}
	case missing >= 0:
		return readiness{
			unknown, fmt.Sprintf("the commit that it started from, %.12s, is not in this repository, so what the merge would bring is not known", bases[missing]),
			explain.Request{Advice: "push that commit from a clone that has it; then run", Command: "git fetch --all"},
		}
	}
	return readiness{}
}

// recordedBases returns the commits with which the reviews compared the series' present work. For
// work that no review approves, it returns the commit that the last run started from, if known.
func (j *judge) recordedBases(series *trackedSeries) (bases []string) {
	for _, review := range j.lastReviews(series) {
		if saw, _ := review.Evidence.Seen(series.ID); saw.Base != "" && j.graph.Approves(review, series.now.Work) {
			bases = append(bases, saw.Base)
		}
	}
	if len(bases) == 0 && series.Last.Base != "" {
		bases = append(bases, series.Last.Base)
	}
	return bases
}

// bases returns the recorded bases. Without any, as after an exception, it returns the parent of the
// first commit that a run of the series made.
func (j *judge) bases(series *trackedSeries) []string {
	if bases := j.recordedBases(series); len(bases) > 0 {
		return bases
	}
	for _, c := range slices.Backward(j.incoming.From(j.tip(series))) {
		if j.writerOf(c) == series {
			return slices.DeleteFunc(slices.Clone(c.Parents), func(id string) bool { return !j.isIncoming(id) })
		}
	}
	return nil
}

// ownCommits returns the incoming commits that the series' evidence covers: those after its bases,
// up to the proved commit. If an exception covers a later state of the branch, they reach to its tip.
func (j *judge) ownCommits(series *trackedSeries) []git.IncomingCommit {
	if series.own != nil {
		return series.own
	}
	top := series.Work.Commit
	if !series.now.Work.Same(series.Work) {
		top = j.tip(series)
	}
	below := idsOf(j.incoming.From(j.bases(series)...))
	series.own = slices.DeleteFunc(j.incoming.From(top), func(c git.IncomingCommit) bool { return below[c.ID] })
	return series.own
}

func idsOf(commits []git.IncomingCommit) map[string]bool {
	ids := make(map[string]bool, len(commits))
	for _, c := range commits {
		ids[c.ID] = true
	}
	return ids
}

func (j *judge) isReviewCommit(c git.IncomingCommit) bool { return j.incoming.WorkOf(c.ID) != c.ID }

// writerOf returns the series whose run made c, according to c's message, or nil. The message
// outlasts a rebase, and the evidence that a later run replaces.
func (j *judge) writerOf(c git.IncomingCommit) *trackedSeries {
	return j.byID[j.get(worktree.TaskOfCommit(c.Message)).WritesTo()]
}

// ownerOf returns the series that c is known to belong to, or nil.
func (j *judge) ownerOf(c git.IncomingCommit) *trackedSeries {
	if series := j.writerOf(c); series != nil {
		return series
	}
	return j.byCommit[c.ID]
}

// heldBy returns the work of other series that merging this one would bring, newest first.
func (j *judge) heldBy(series *trackedSeries) (all []heldWork) {
	own, seen := idsOf(j.ownCommits(series)), map[*trackedSeries]bool{nil: true, series: true}
	for _, c := range j.incoming.From(append(j.bases(series), j.tip(series))...) {
		other := j.ownerOf(c)
		if seen[other] || j.isReviewCommit(c) {
			continue
		}
		// A copy among the series' own commits, as from a cherry-pick, is usually the series' own work.
		if copied := own[c.ID] && !j.onBranchOf(other, c.ID); !copied || j.isOutdatedCopy(series, c) {
			seen[other], all = true, append(all, heldWork{other, c, own[c.ID], copied})
		}
	}
	return all
}

// isOutdatedCopy reports whether c, a copy of another series' commit, may be an earlier version of the
// work that the series started from. For example, B started from A, and a rebase of B onto main copied
// A's commit. The copy is outdated while A is unfinished, and if B lacks A's last correction.
func (j *judge) isOutdatedCopy(series *trackedSeries, c git.IncomingCommit) bool {
	if slices.ContainsFunc(j.incoming.From(c.ID), func(below git.IncomingCommit) bool { return j.writerOf(below) == series }) {
		return false
	}
	other := j.ownerOf(c)
	if other.busy() {
		return true
	}
	for _, t := range slices.Backward(other.Tasks) {
		if t.Amends() && t.Proved() {
			return !slices.ContainsFunc(j.incoming.From(j.tip(series)), func(held git.IncomingCommit) bool {
				return worktree.TaskOfCommit(held.Message) == t.ID
			})
		}
	}
	return false
}

// onBranchOf reports whether an incoming commit is in the history of the series' tip.
func (j *judge) onBranchOf(series *trackedSeries, commit string) bool {
	return idsOf(j.incoming.From(j.tip(series)))[commit]
}

func (j *judge) merged(series *trackedSeries) bool {
	return series.now.Merged && !series.now.Missing || j.mergedOnGitHub(series)
}

// judgeHeld returns a doubt unless the held work may be merged along with the series.
func (j *judge) judgeHeld(series *trackedSeries, held heldWork) readiness {
	other, name := held.series, j.named(held.series.ID)
	stale := other.Work.Tree != "" && held.top.Tree != other.Work.Tree && held.top.Tree != other.now.Work.Tree
	doubt := readiness{kind: unreviewed, reason: "it holds the work of " + name}
	if stale {
		doubt = readiness{kind: outdated, reason: doubt.reason + " from before that work was corrected or rebased"}
	}
	switch {
	case !stale && !other.now.Merged && j.mergedOnGitHub(other):
		return readiness{}
	case other.now.Merged && j.trials[held.top.ID].Err != nil:
		return untried(j.trials[held.top.ID].Err)
	case other.now.Merged:
		doubt.reason += ", and " + j.target + " has another version of it"
		doubt.next = j.rebase(series, held, j.target)
	case other.busy():
		doubt.reason += ", which waits for " + j.named(other.waitsFor)
		doubt.next = explain.Request{Advice: "have that finished first; see how it stands with", Command: "agentflow beads explain " + ui.Word(other.waitsFor)}
	case other.now.Ref == "" && !other.now.Missing && j.branches[series.now.Ref].Local:
		// A clone that only fetched this branch need not have fetched the other.
		doubt.reason += ", whose branch was deleted, and which " + j.target + " lacks"
		doubt.next = j.rebase(series, held, j.target)
	case other.now.Missing || other.now.Work.Commit == "" || j.assess(other).doubt.kind != "":
		doubt.reason, doubt.next = doubt.reason+", which is not ready itself", seeToFirst(other)
	case stale:
		doubt.next = j.catchUp(series, held)
	case len(series.reviews) > 0 && len(other.reviews) == 0 && !held.reviewedWith:
		doubt.reason += ", which nobody has reviewed"
		doubt.next = explain.Request{
			Advice:  "merge that work first if you accept it, or give it a review with",
			Command: "bd create " + ui.Word("Review "+other.ID) + " --labels stage:review --deps " + ui.Word(other.ID),
		}
	default:
		return readiness{}
	}
	return doubt
}

// addedByHand returns a doubt if any of the branch's commits is not the series' own work. A commit
// that has the same files as one of its own counts as its own, as after a squash or a new message.
func (j *judge) addedByHand(series *trackedSeries, commits []git.IncomingCommit) readiness {
	own := j.ownCommits(series)
	ids, trees := idsOf(own), map[string]bool{}
	for _, c := range own {
		trees[c.Tree] = true
	}
	added := slices.DeleteFunc(commits, func(c git.IncomingCommit) bool {
		empty := len(c.Parents) == 1 && j.incoming.Commits[c.Parents[0]].Tree == c.Tree
		return ids[c.ID] || trees[c.Tree] && !empty
	})
	if len(added) == 0 {
		return readiness{}
	}
	// Going back only to the parent of the first added commit keeps the review commits below it.
	before := series.Work.Commit
	if parents := added[len(added)-1].Parents; len(parents) > 0 && j.incoming.WorkOf(parents[0]) == before {
		before = parents[0]
	}
	return readiness{
		unreviewed, "its files are as they were proved, but it has gained " + describe(added) + ", which no review saw",
		j.inWorktree(series, "take the branch back to its proved work with", fmt.Sprintf("reset --keep %.12s", before)),
	}
}

// describe names the first few commits, each with its subject.
func describe(commits []git.IncomingCommit) string {
	names := make([]string, len(commits))
	for at, c := range commits {
		subject, _, _ := strings.Cut(c.Message, "\n")
		names[at] = fmt.Sprintf("%.12s %q", c.ID, ui.Cut(subject, 50))
	}
	if len(names) == 1 {
		return "the commit " + names[0]
	}
	return "the commits " + ui.Some(names, 3)
}
