package status

import (
	"cmp"
	"context"
	"slices"

	"agentflow/internal/git"
	"agentflow/internal/workspace/worktree"
)

const (
	// maxSquashChecks is the maximum number of conflicting branches for which HEAD's history is
	// searched for a squash merge. The others are listed as conflicts.
	maxSquashChecks = 25
	// maxRivalTrials is the maximum number of pairs of ready branches that are merged with each other.
	maxRivalTrials = 200
)

// A preview is what Git says about merging the tasks' branches into HEAD.
type preview struct {
	// target is the user's branch that HEAD is on. If HEAD is on none, target is "" and likelyTarget
	// is a branch to suggest.
	target       string
	likelyTarget git.Branch
	branches     map[string]git.Branch
	incoming     git.Incoming
	// trials holds the result of merging a commit into HEAD.
	trials map[string]git.MergeTrial
}

func (p *preview) setBranches(branches []git.Branch) {
	p.branches = map[string]git.Branch{}
	for _, b := range branches {
		p.branches[b.Name] = b
		if _, ofTask := worktree.TaskOfBranch(b.Name); ofTask || !b.Local {
			continue
		}
		if b.Current {
			p.target = b.Name
		}
		if p.likelyTarget.Name == "" || b.Name == "main" || b.Name == "master" {
			p.likelyTarget = b
		}
	}
}

// tip returns the commit that merging the series would merge. Unlike the series' work, it may be a
// review commit.
func (p *preview) tip(series *trackedSeries) string {
	return cmp.Or(p.branches[series.now.Ref].Tip, series.now.Work.Commit)
}

func (p *preview) isIncoming(commit string) bool { return p.incoming.Commits[commit].ID != "" }

// previewMerges fills the preview, and marks each series as merged whose changes HEAD already has.
func (j *judge) previewMerges(ctx context.Context, place workplace) (err error) {
	if !slices.ContainsFunc(j.all, func(series *trackedSeries) bool { return series.now.Ref != "" }) {
		return nil
	}
	var commits []string
	for _, series := range j.all {
		commits = append(append(commits, j.tip(series), series.Work.Commit), j.recordedBases(series)...)
	}
	if j.incoming, err = place.incoming(ctx, commits); err != nil || j.incoming.Head == "" {
		return err
	}
	tried := j.commitsToTry()
	j.tryMerges(ctx, place, tried)
	absorbed, squashChecks := j.absorbed(tried...), 0
	for _, series := range j.all {
		work := j.incoming.WorkOf(series.now.Work.Commit)
		series.now.Merged = series.now.Merged || absorbed[work] || j.incoming.Trees[j.tip(series)] != "" && !j.isIncoming(work)
		// A squash conflicts with its own branch once HEAD has changed the same lines again.
		if trial, ok := j.trials[j.tip(series)]; ok && trial.Tree == "" && !series.now.Merged && squashChecks < maxSquashChecks {
			squashChecks++
			series.now.Merged, _ = place.holds(ctx, j.incoming.Head, work) // After an error the trial's answer stands.
		}
	}
	return nil
}

// commitsToTry returns the tip of each finished, unmerged branch, its bases, and the work of other
// series that it holds. A merged branch is tried only if it may have taken other work into HEAD with it.
func (j *judge) commitsToTry() (commits []string) {
	for _, series := range j.all {
		switch {
		case series.busy(), series.now.Work.Commit == "":
		case series.now.Merged && j.isIncoming(series.Work.Base):
			commits = append(commits, j.tip(series))
		case !series.now.Merged && series.now.Ref != "":
			commits = append(append(commits, j.tip(series)), j.bases(series)...)
			for _, held := range j.heldBy(series) {
				commits = append(commits, held.top.ID)
			}
		}
	}
	slices.Sort(commits)
	return slices.DeleteFunc(slices.Compact(commits), func(id string) bool { return !j.isIncoming(id) })
}

// tryMerges fills trials. It asks git only about merges that are not fast-forwards.
func (p *preview) tryMerges(ctx context.Context, place workplace, commits []string) {
	p.trials = map[string]git.MergeTrial{}
	var pairs [][2]string
	for _, id := range commits {
		if c := p.incoming.Commits[id]; c.Ahead {
			p.trials[id] = git.MergeTrial{Tree: c.Tree}
		} else {
			pairs = append(pairs, [2]string{p.incoming.Head, id})
		}
	}
	for at, trial := range place.tryMerges(ctx, pairs) {
		p.trials[pairs[at][1]] = trial
	}
}

// absorbed returns the commits in the history of the tips that add nothing to HEAD, as after a squash.
// They are each commit whose trial changed no file, and its ancestors.
//
// The answer holds only for these tips. For example, A adds a file, its correction removes the file, and
// both are squashed. A is absorbed in the corrected branch, but would bring the file back in another.
func (p *preview) absorbed(tips ...string) map[string]bool {
	var unchanged []string
	for _, c := range p.incoming.From(tips...) {
		if trial, ok := p.trials[c.ID]; ok && trial.Tree == p.incoming.Trees[p.incoming.Head] {
			unchanged = append(unchanged, c.ID)
		}
	}
	return idsOf(p.incoming.From(unchanged...))
}

// findRivals returns, for each ready series, the branches of the other ready series with which it
// conflicts.
func (j *judge) findRivals(ctx context.Context, place workplace) (map[string][]string, error) {
	var ready []*trackedSeries
	var ranges []git.Range
	for _, series := range j.all {
		if series.now.Work.Base != "" && j.readinessOf(series).kind == merge {
			ready, ranges = append(ready, series), append(ranges, git.Range{Base: series.now.Work.Base, Tip: j.tip(series)})
		}
	}
	if len(ready) < 2 {
		return nil, nil
	}
	changes, err := place.changes(ctx, ranges)
	if err != nil {
		return nil, err
	}
	places := overlaps(changes)
	pairs := make([][2]string, len(places))
	for at, pair := range places {
		pairs[at] = [2]string{ranges[pair[0]].Tip, ranges[pair[1]].Tip}
	}
	rivals := map[string][]string{}
	for at, trial := range place.tryMerges(ctx, pairs) {
		if a, b := ready[places[at][0]], ready[places[at][1]]; trial.Tree == "" && trial.Err == nil {
			rivals[a.ID], rivals[b.ID] = append(rivals[a.ID], b.now.Ref), append(rivals[b.ID], a.now.Ref)
		}
	}
	return rivals, nil
}

// overlaps returns the indexes of the first maxRivalTrials pairs of lists that change the same file.
func overlaps(lists [][]git.Change) (pairs [][2]int) {
	changers := map[string][]int{}
	for later, list := range lists {
		paired := map[int]bool{}
		for _, c := range list {
			for _, earlier := range changers[c.Path] {
				if len(pairs) == maxRivalTrials {
					return pairs
				} else if !paired[earlier] {
					paired[earlier], pairs = true, append(pairs, [2]int{earlier, later})
				}
			}
			changers[c.Path] = append(changers[c.Path], later)
		}
	}
	return pairs
}
