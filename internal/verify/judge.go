package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/git"
)

// A judge gives each commit its status.
type judge struct {
	*history
	keys *assets.ReceiptKeys
	// acceptMerges lets a clean merge pass though no run has checked its tree. That suits a range,
	// in which the commits that the merge brings are judged too.
	acceptMerges bool

	receipts *receipts
	// merges holds what Git makes of each merge's two parents.
	merges map[string]git.MergeTrial
	// coveredBy maps each attempt to the proved commit above it.
	coveredBy map[string]string
	// listedBy maps each merge that a receipt lists to the commits which that receipt proves.
	listedBy  map[string][]string
	provedAny bool
}

// report judges the commits that wanted accepts. Each commit must come before its parents.
func (j *judge) report(ctx context.Context, commits []*commit, wanted func(*commit) bool) (report *Report, err error) {
	report = &Report{Commits: []Entry{}, Findings: finding.List{}}
	if !slices.ContainsFunc(commits, wanted) {
		return report, nil
	}
	if j.receipts, err = gatherReceipts(ctx, j.history, j.keys, commits); err != nil {
		return nil, err
	}
	// A commit that needs no receipt may still be proved, and then covers the attempts below it.
	commits = slices.DeleteFunc(commits, func(c *commit) bool { return !wanted(c) && len(j.receipts.writers[c.Tree]) == 0 })
	j.coveredBy, j.listedBy, j.merges = map[string]string{}, map[string][]string{}, j.mergeAgain(ctx, commits)
	for _, c := range commits {
		e := Entry{Commit: c.ID, Tree: c.Tree, Subject: c.subject}
		problem, err := j.judge(ctx, c, &e)
		if errors.Is(err, errShallow) {
			problem = new(about(c, finding.CloneShallow, "cannot be judged without history that this shallow clone lacks",
				"run: git fetch --unshallow; with actions/checkout, set fetch-depth: 0"))
		} else if err != nil {
			return nil, err
		}
		if problem != nil {
			e.Status = Unproved
		}
		if problem != nil && wanted(c) {
			report.Findings = append(report.Findings, *problem)
		}
		report.Commits = append(report.Commits, e)
	}
	return report, nil
}

// judge fills in e, or returns why c is not proved.
func (j *judge) judge(ctx context.Context, c *commit, e *Entry) (*finding.Finding, error) {
	if c.hidesParents {
		return nil, errShallow
	}
	if problem, err := j.checkMessage(ctx, c); problem != nil || err != nil {
		return problem, err
	}
	same, err := j.parentWithSameTree(ctx, c)
	switch {
	case err != nil:
		return nil, err
	case same != nil && len(c.Parents) == 1:
		e.Status = Empty
		if j.coveredBy[c.ID] != "" || len(j.receipts.writers[c.Tree]) > 0 {
			// It was rebased with its receipt and proved again, or it carries the receipt of a run that changed nothing.
			return nil, j.listMergesBelow(ctx, c)
		}
		return j.mismatch(c), nil
	case same != nil:
		return j.judgeMerge(ctx, c, e)
	}
	problem, err := j.prove(ctx, c, e)
	switch {
	case e.Status == Proved || err != nil:
		return nil, err
	case j.coveredBy[c.ID] != "":
		e.Status, e.CoveredBy = Attempt, j.coveredBy[c.ID]
		return nil, nil
	case len(c.Parents) > 1 && j.acceptMerges:
		return j.judgeMerge(ctx, c, e)
	case problem != nil:
		return problem, nil
	}
	return j.missing(ctx, c)
}

// checkMessage returns what is wrong with any receipt in c's own message. A good copy elsewhere does
// not make up for it.
func (j *judge) checkMessage(ctx context.Context, c *commit) (*finding.Finding, error) {
	if c.Truncated {
		return new(about(c, finding.ReceiptTooLarge, fmt.Sprintf("is larger than the limit of %d MiB", git.MaxCommitBytes>>20), "shorten its message")), nil
	}
	for _, envelope := range c.envelopes {
		o := j.receipts.byEnvelope[envelope]
		if o.err != nil {
			return new(unreadable(c, o.err)), nil
		}
		if problem, err := objection(ctx, j.history, c, o.signed); problem != nil || err != nil {
			return problem, err
		}
	}
	return nil, nil
}

// prove looks for a writer's receipt that proves c, and prefers one in c's own message. If there is
// none, it returns what is wrong with the first receipt for c's tree, if any.
func (j *judge) prove(ctx context.Context, c *commit, e *Entry) (first *finding.Finding, err error) {
	for _, s := range slices.Concat(j.receipts.carriedWriters(c), j.receipts.writers[c.Tree]) {
		if s.Tree.ID != c.Tree {
			continue
		}
		attempts, problem, err := j.admit(ctx, c, s)
		if err != nil {
			return nil, err
		} else if problem != nil {
			first = cmp.Or(first, problem)
			continue
		}
		for _, attempt := range attempts {
			j.coveredBy[attempt.ID] = c.ID
		}
		j.listMerges(c, s)
		e.Status, e.Receipt, j.provedAny = Proved, s, true
		e.Reviews, err = j.reviewsOf(ctx, c)
		return nil, err
	}
	return first, nil
}

// admit returns why s, which is for c's tree, does not prove c. If it does, admit returns the earlier attempts.
func (j *judge) admit(ctx context.Context, c *commit, s *Signed) (attempts []*commit, problem *finding.Finding, err error) {
	if problem, err := objection(ctx, j.history, c, s); problem != nil || err != nil {
		return nil, problem, err
	}
	return j.place(ctx, c, s)
}

// reviewsOf returns the trusted reviews of c's tree, oldest first.
func (j *judge) reviewsOf(ctx context.Context, c *commit) (reviews []*Signed, err error) {
	for _, s := range j.receipts.reviews[c.Tree] {
		if problem, err := objection(ctx, j.history, c, s); err != nil {
			return nil, err
		} else if problem == nil {
			reviews = append(reviews, s)
		}
	}
	slices.Reverse(reviews) // They were found newest first, and their times are in whole seconds.
	slices.SortStableFunc(reviews, func(a, b *Signed) int { return a.Time.Compare(b.Time) })
	return reviews, nil
}

// mismatch returns a finding if c carries writers' receipts, and none is for its tree.
func (j *judge) mismatch(c *commit) *finding.Finding {
	carried := j.receipts.carriedWriters(c)
	if len(carried) == 0 || slices.ContainsFunc(carried, func(s *Signed) bool { return s.Tree.ID == c.Tree }) {
		return nil
	}
	return new(about(c, finding.ReceiptMismatch, fmt.Sprintf("has the tree %.12s, but its receipt is for the tree %.12s", c.Tree, carried[0].Tree.ID),
		"merge the proved commit as it is, or have a task prove the new tree"))
}

// missing returns the finding for a commit whose tree no writer's receipt names.
func (j *judge) missing(ctx context.Context, c *commit) (*finding.Finding, error) {
	if problem := j.mismatch(c); problem != nil {
		return problem, nil
	}
	for _, id := range c.Parents {
		if _, err := j.get(ctx, id); err != nil {
			return nil, err // It may be an empty commit.
		}
	}
	const next = "fetch the task's branch if it has one, or have a task prove this work"
	switch {
	case len(c.Parents) > 1:
		return new(about(c, finding.MergeUnproved, "is a merge whose tree no run has checked",
			fmt.Sprintf("verify what it merged: agentflow verify %.12s~..%.12[1]s", c.ID))), nil
	case len(j.receipts.reviews[c.Tree]) > 0:
		return new(about(c, finding.ReceiptMissing, "has only a review's receipt, which does not prove the work", next)), nil
	}
	return new(about(c, finding.ReceiptMissing, "has no receipt", next)), nil
}
