package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/task"
)

// A locator finds a series' proved commit in this repository. That is the last finished commit
// according to the task graph, and it may have been made on another machine.
type locator struct {
	branches branches
	// head is the commit of the user's checkout.
	head string
	// history holds the message lines of head's commits, and their tree ids after a NUL, which no
	// message can hold. It is filled when first needed.
	history map[string]bool
}

// FetchAdvice tells the user how to get a series' commits onto this machine.
func FetchAdvice(series string) string {
	return "on the machine that has it, run: git push REMOTE " + ui.Word(branchPrefix+series) + "; and here: git fetch REMOTE"
}

// arrived reports whether the series' proved commit is in this repository. A missing commit is an
// error, unless HEAD has the same work under another id, as after a squash.
func (l *locator) arrived(ctx context.Context, s task.Series) (bool, error) {
	if here, err := l.branches.git.Objects().HasCommit(ctx, s.Last.Commit); here || err != nil {
		return here, err
	}
	if l.history == nil {
		out, err := l.branches.git.Output(ctx, nil, "rev-list", "--max-count=20000", "--format=%x00%T%n%B", l.head, "--")
		if err != nil {
			return false, err
		}
		l.history = map[string]bool{}
		for line := range strings.Lines(out) {
			l.history[strings.TrimSpace(line)] = true
		}
	}
	if git.IsID(s.Last.Tree) && l.history["\x00"+s.Last.Tree] || l.history[RunTrailer+s.LastRun] {
		return false, nil
	}
	return false, finding.Finding{
		Code: finding.CommitMissing, Problem: fmt.Sprintf("the work of %s, commit %.12s, is not in this repository", s.ID, s.Last.Commit),
		Next: FetchAdvice(s.ID) + "; or, to go on without it: bd update " + ui.Word(s.LastTask) + " --unset-metadata " + task.EvidenceKey,
	}
}

// newer returns whichever of a series' local tip and its proved commit contains the other's work.
// It fails if neither does.
func (l *locator) newer(ctx context.Context, series, tip, proved string) (string, error) {
	if tip == "" {
		return proved, nil
	}
	if behind, err := l.branches.git.History().IsAncestor(ctx, tip, proved); behind || err != nil {
		return proved, err
	}
	if holds, err := l.branches.git.History().Contains(ctx, tip, proved); holds || err != nil {
		return tip, err
	}
	// Another machine has gone on without the review commits that are here.
	if behind, err := holdsWork(ctx, l.branches.git, proved, tip); behind || err != nil {
		return proved, err
	}
	branch := ui.Word(branchPrefix + series)
	return "", finding.Finding{
		Code: finding.LineDiverged, Problem: fmt.Sprintf("the branch %s lacks the last work that was proved on it, commit %.12s, and has other commits", branch, proved),
		Next: fmt.Sprintf("merge %.12s into that branch, or rename it with: git branch -m %s NEW-NAME", proved, branch),
	}
}

// withProved corrects the dependencies' local works with the proved commits of builds, where those
// were made on another machine.
func (l *locator) withProved(ctx context.Context, works []work, builds []task.Series) ([]work, error) {
	for _, s := range builds {
		if s.Last.Commit == "" || !validTask(s.ID) {
			continue
		}
		if l.branches.recordOf(s.ID).knows(s.Last.Commit) {
			continue
		}
		here, err := l.arrived(ctx, s)
		if err != nil {
			return nil, err
		}
		var local string
		if at := slices.IndexFunc(works, func(w work) bool { return w.task == s.ID }); at >= 0 {
			if works[at].onBranch {
				local = works[at].tip
			}
			works = slices.Delete(works, at, at+1)
		}
		if !here {
			continue
		}
		tip, err := l.newer(ctx, s.ID, local, s.Last.Commit)
		if err != nil {
			return nil, err
		}
		works = append(works, work{task: s.ID, tip: tip, onBranch: true, fetched: tip != local})
	}
	return works, nil
}

// catchUp moves the task's own branch, which is at tip, to the series' finished work. It returns
// the branch's new tip. It makes no branch for work that HEAD already has.
func (l *locator) catchUp(ctx context.Context, req Request, tip string) (string, error) {
	proved := req.Series.Last.Commit
	settled, kept := proved == "" || l.branches.own.record.knows(proved), tip != "" && l.branches.own.record.Version != 0 && !l.branches.own.record.Retired
	if settled && (kept || !req.amends()) {
		return tip, nil
	}
	target, err := l.latest(ctx, req.Series, tip)
	if err != nil || target == "" || target == tip && kept {
		return tip, err
	}
	merged, err := holdsWork(ctx, l.branches.git, l.head, target)
	if err == nil && !merged && tip == "" {
		merged, err = l.branches.landed(ctx, l.head, target)
	}
	if err != nil || merged {
		return tip, err
	}
	if !kept {
		base, err := baseOf(ctx, l.branches.git, l.head, target, req.Series.Last.Base)
		if err != nil {
			return "", err
		}
		l.branches.own.record = record{Base: base, Tip: target}
	}
	l.branches.own.record.Accepted, l.branches.own.record.Task, l.branches.own.record.Written = target, "", nil
	if err := l.branches.own.save(); err != nil {
		return "", err
	}
	return target, l.branches.git.SetRef(ctx, "agentflow: take up", l.branches.own.ref(), target, tip)
}

// latest returns the commit from which the series continues, or "" if there is none.
func (l *locator) latest(ctx context.Context, s task.Series, tip string) (string, error) {
	proved := s.Last.Commit
	if proved != "" {
		here, err := l.arrived(ctx, s)
		if l.branches.own.record.Retired && l.branches.own.record.knows(proved) && finding.Has(err, finding.CommitMissing) {
			err = nil // It was merged, and has been collected.
		}
		if !here {
			return "", err
		}
		if tip != "" {
			return l.newer(ctx, s.ID, tip, proved)
		}
	} else if tip != "" {
		return tip, nil
	}
	refs, err := seriesRefs(ctx, l.branches.git)
	remote := refs[s.ID].tip
	if err != nil || remote == "" || proved == "" {
		return remote + proved, err
	}
	// What was pushed on top must stay, or the branch could not be pushed again.
	if ahead, err := l.branches.git.History().IsAncestor(ctx, proved, remote); ahead || err != nil {
		return remote, err
	}
	return proved, nil
}

// baseOf returns the commit at which the work at tip began. That is the recorded base if tip
// descends from it, and otherwise the commit where tip forked from head.
func baseOf(ctx context.Context, g git.Runner, head, tip, recorded string) (string, error) {
	if here, err := g.Objects().HasCommit(ctx, recorded); err != nil {
		return "", err
	} else if here {
		if below, err := g.History().IsAncestor(ctx, recorded, tip); below || err != nil {
			return recorded, err
		}
	}
	fork, err := g.History().MergeBase(ctx, tip, head)
	if err == nil && fork == "" {
		err = finding.Finding{
			Code: finding.CommitMissing, Problem: fmt.Sprintf("commit %.12s has no history here in common with HEAD", tip),
			Next: "if this clone is shallow, run: git fetch --unshallow",
		}
	}
	return fork, err
}
