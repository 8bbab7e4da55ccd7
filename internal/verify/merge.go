package verify

import (
	"context"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
)

// mergeAgain merges the parents of each commit that has two, and returns the results by commit.
func (h *history) mergeAgain(ctx context.Context, commits []*commit) map[string]git.MergeTrial {
	var ids []string
	var pairs [][2]string
	for _, c := range commits {
		if len(c.Parents) == 2 {
			ids, pairs = append(ids, c.ID), append(pairs, [2]string(c.Parents))
		}
	}
	trials := make(map[string]git.MergeTrial, len(ids))
	for i, trial := range h.git.TryMerges(ctx, h.repo, pairs) {
		trials[ids[i]] = trial
	}
	return trials
}

// judgeMerge fills in e for a merge, or returns why c does not pass. A merge that is not clean passes
// only below a proved commit whose receipt lists it. The receipt has the merge's id, which fixes
// both its tree and its parents.
func (j *judge) judgeMerge(ctx context.Context, c *commit, e *Entry) (*finding.Finding, error) {
	e.Status = Merge
	problem, err := j.checkMerge(c)
	if problem == nil && err == nil {
		return nil, nil
	}
	for _, proved := range j.listedBy[c.ID] {
		if below, err := j.git.History().IsAncestor(ctx, c.ID, proved); err != nil {
			return nil, err
		} else if below {
			e.Status, e.CoveredBy = Attempt, proved
			return nil, nil
		}
	}
	return problem, err
}

// listMerges records that s, which proves c, covers the merges that it lists below c.
func (j *judge) listMerges(c *commit, s *Signed) {
	for _, merge := range s.Merges {
		j.listedBy[merge] = append(j.listedBy[merge], c.ID)
	}
}

// listMergesBelow calls listMerges for each receipt that proves the tree of the empty commit c. The
// commit that first had this tree may be older than the merges.
func (j *judge) listMergesBelow(ctx context.Context, c *commit) error {
	for _, s := range j.receipts.writers[c.Tree] {
		if len(s.Merges) == 0 {
			continue
		}
		if _, problem, err := j.admit(ctx, c, s); err != nil {
			return err
		} else if problem == nil {
			j.listMerges(c, s)
		}
	}
	return nil
}

// checkMerge returns a finding unless c is exactly the clean merge of two parents.
func (j *judge) checkMerge(c *commit) (*finding.Finding, error) {
	problem := "is a merge with changes that neither parent has"
	switch trial, tried := j.merges[c.ID]; {
	case !tried:
		problem = "merges more than two commits"
	case finding.Has(trial.Err, finding.GitTooOld):
		return nil, trial.Err
	case trial.Err != nil && j.repo.Shallow():
		return nil, errShallow
	case trial.Err != nil:
		return new(about(c, finding.MergeUnproved, "is a merge that cannot be repeated: "+trial.Err.Error(),
			"remove the cause that git names; if this is a partial clone, clone again without a filter")), nil
	case trial.Tree == c.Tree:
		return nil, nil
	case len(trial.Conflicts) > 0:
		problem = "is a merge that resolves a conflict in " + ui.Summarize(trial.Conflicts)
	}
	return new(about(c, finding.MergeUnproved, problem, "make it a clean merge of two commits, or have a task prove its result")), nil
}
