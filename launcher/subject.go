package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workspace/worktree"
)

// A given is one line's work, as a reviewer or a diagnosis gets it.
type given struct {
	subject task.Subject
	work    task.Work
	// caveat says how that differs from what a run proved, or from the line as it is now.
	caveat string
	// diff is of the whole line, and since of what came after the earlier review.
	diff, since *sharedDiff
}

// An obstacle is an error that blocks the task, and no worker is started.
type obstacle struct{ reason, next string }

func (o obstacle) Error() string { return o.reason }

// looks reports whether the worker is there to look at other tasks' work.
func (l *launch) looks() bool {
	return l.task != nil && (l.job.Role == task.RoleReviewer || l.job.Role == task.RoleDiagnosis)
}

// checkReviewer refuses an actor who has worked on a subject, or may have.
func (l *launch) checkReviewer() (err error) {
	if !l.looks() || l.job.Role != task.RoleReviewer {
		return nil
	}
	for _, s := range l.task.Flow.Subjects {
		for _, task := range s.Tasks {
			err = errors.Join(err, task.Invalid)
		}
		if s.WrittenBy(l.Actor) {
			return finding.Finding{
				Code: finding.ReviewerIsWriter, Problem: fmt.Sprintf("%q worked on %s, and so may not review it", l.Actor, titled(s)),
				Next: "have another actor take it: agentflow launch " + ui.Word(l.Task) + " --actor NAME",
			}
		}
	}
	return err
}

func titled(s task.Subject) string {
	if len(s.Tasks) == 0 || s.Tasks[0].ID != s.Line {
		return s.Line
	}
	return fmt.Sprintf("%s (%s)", s.Line, s.Tasks[0].Title)
}

// inPlace reports whether a line's work is known by its digests.
func inPlace(s task.Subject) bool { return len(s.Last.Files) > 0 }

// chooseWork decides what the worker gets of each subject.
func (l *launch) chooseWork(ctx context.Context) error {
	subjects := l.task.Flow.Subjects
	states, err := worktree.Current(ctx, l.job.Workspace, subjects)
	if err != nil {
		return err
	}
	for _, s := range subjects {
		g := given{subject: s}
		switch {
		case inPlace(s):
			err = l.chooseFiles(&g)
		case l.job.Repo == nil && s.Last.Commit != "":
			err = notInGit(s)
		case l.job.Repo != nil:
			err = l.chooseCommit(ctx, &g, states[s.Line])
		}
		if err != nil {
			return err
		}
		if g.work.Empty() {
			l.workless = append(l.workless, titled(s))
			l.caution(titled(s) + " has no work that agentflow knows of, so it is left out")
			continue
		}
		l.say(fmt.Sprintf("the worker gets the work of %s, %.12s", titled(s), cmp.Or(g.work.Commit, "in place")))
		l.given = append(l.given, g)
		if g.caveat != "" {
			l.caution(titled(s) + ": " + g.caveat)
		}
	}
	return l.checkGiven()
}

func (l *launch) caution(problem string) {
	l.say(problem)
	l.result.Findings = append(l.result.Findings, finding.Finding{
		Code: finding.SubjectDiffers, Problem: problem, Next: "see what this run covers in docs/review.md",
	})
}

func (l *launch) checkGiven() error {
	committed := func(g given) bool { return g.work.Commit != "" }
	switch {
	case len(l.given) == 0 && l.job.Role == task.RoleReviewer && len(l.workless) > 0:
		return obstacle{"there is nothing to review: no branch or evidence holds work of " + some(l.workless),
			"fetch that work if it is on another machine, or name its unmerged commit with `git branch agentflow/TASK COMMIT`; or look at it yourself, and close " + ui.Word(l.Task) + " with `agentflow beads except`"}
	case len(l.given) == 0 && l.job.Role == task.RoleReviewer:
		return obstacle{"there is nothing to review: the task waits for no writer's task", "say what it reviews with: bd dep add " + ui.Word(l.Task) + " TASK"}
	case !l.inWorktree() && slices.ContainsFunc(l.given, committed):
		return obstacle{"some of the work was done in place and some on branches, and no one folder shows both", "give each kind a review of its own"}
	}
	return nil
}

// approvedBefore reports whether the review was reopened after it approved the
// line. It is then asked about what has become of the work since.
func (l *launch) approvedBefore(line string) bool {
	_, saw := l.task.Flow.Item.Evidence.Seen(line)
	return saw && l.task.Flow.Stood
}

func (l *launch) chooseCommit(ctx context.Context, g *given, now worktree.Series) (err error) {
	s, tip := g.subject, now.Work.Commit
	span := func(commit string) { g.work, err = l.worktrees().Span(ctx, s.Line, s.Last.Base, commit) }
	if link := l.task.Flow.Item.Link; l.job.Role == task.RoleDiagnosis {
		span(cmp.Or(link.Commit, tip))
		if err == nil && g.work.Empty() && tip != "" {
			g.caveat = fmt.Sprintf("commit %.12s, which failed, is not in this repository, so this is the line's tip, %.12s", link.Commit, tip)
			span(tip)
		}
		if err == nil && g.work.Empty() && link.Commit+s.Last.Commit != "" {
			return missing(s, cmp.Or(link.Commit, s.Last.Commit))
		}
		return err
	}
	if now.Missing {
		return missing(s, s.Work.Commit)
	}
	behind := tip == s.Work.Commit
	if !behind && s.Work.Commit != "" && tip != "" {
		if behind, err = l.job.Repo.IsAncestor(ctx, tip, s.Work.Commit); err != nil {
			return err
		}
	}
	commit, caveat := pickCommit(s, tip, behind, l.approvedBefore(s.Line))
	g.caveat = caveat
	if commit == "" {
		return nil
	}
	span(commit)
	switch {
	case err != nil:
	case g.work.Empty():
		err = missing(s, commit)
	case g.work.Commit == g.work.Base:
		g.work = task.Work{}
	}
	return err
}

// pickCommit chooses between the proved commit and the tip of the line's branch,
// which is behind if it has nothing more than that.
func pickCommit(s task.Subject, tip string, behind, approvedBefore bool) (commit, caveat string) {
	proved := s.Work.Commit
	switch {
	case proved == "":
		return cmp.Or(tip, s.Last.Commit), "it was closed without a run's evidence, so this is what its branch holds, which no check has proved"
	case tip == proved:
		return proved, ""
	case behind:
		return proved, fmt.Sprintf("the branch here is behind the proved commit, %.12s, which is what is reviewed; update the branch before you merge it", proved)
	case len(s.ByHand) > 0, approvedBefore:
		return tip, fmt.Sprintf("this is the tip of its branch, %.12s; no check has proved what came after commit %.12s", tip, proved)
	}
	return proved, fmt.Sprintf("its branch has moved on to %.12s; the proved commit, %.12s, is reviewed, and an approval does not cover what came after", tip, proved)
}

func notInGit(s task.Subject) error {
	return obstacle{"the work of " + titled(s) + " is a commit, and this folder is not in Git", "launch it in a clone of the project"}
}

func missing(s task.Subject, commit string) error {
	return obstacle{fmt.Sprintf("commit %.12s, the work of %s, is not in this repository", commit, titled(s)), worktree.FetchAdvice(s.Line)}
}

// chooseFiles takes work in place as it is, if runs account for all of it.
func (l *launch) chooseFiles(g *given) error {
	s := g.subject
	g.work = task.Work{Line: s.Line, Files: worktree.Digests(l.job.Workspace, s.Last.Files)}
	var later, unproved, unreadable []string
	for _, path := range slices.Sorted(maps.Keys(g.work.Files)) {
		since, known := l.task.Flow.Since[path]
		switch now := g.work.Files[path]; {
		case now == worktree.Unreadable:
			unreadable = append(unreadable, path)
		case now == s.Last.Files[path]:
		case known && now == since:
			later = append(later, path)
		default:
			unproved = append(unproved, path)
		}
	}
	switch byHand := len(s.ByHand) > 0; {
	case len(unreadable) > 0:
		return obstacle{"these files of " + titled(s) + " cannot be read: " + some(unreadable), "make them readable"}
	case len(unproved) > 0 && l.job.Role == task.RoleReviewer && !byHand && !l.approvedBefore(s.Line):
		return obstacle{
			"these files are no longer as " + titled(s) + " left them: " + some(unproved),
			"put them back, or have the writer go on from them: bd reopen " + ui.Word(s.LastTask),
		}
	case len(unproved) > 0:
		g.caveat = "these files have changed since its last run, and no check has proved them: " + some(unproved)
	case byHand:
		g.caveat = "it was closed without a run's evidence, so only the files that its runs changed are known"
	case len(later) > 0:
		g.caveat = "later tasks have changed these files, which are shown as they are now: " + some(later)
	}
	return nil
}

// verifyGiven says why a review of work in place cannot count, or returns nil.
func (l *launch) verifyGiven() *verdict {
	var changed []string
	for _, g := range l.given {
		if len(g.work.Files) == 0 || l.job.Role != task.RoleReviewer {
			continue
		}
		for path, digest := range worktree.Digests(l.job.Workspace, g.work.Files) {
			if digest != g.work.Files[path] {
				changed = append(changed, path)
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return &verdict{Blocked, exitBlocked, "files changed while they were being reviewed: " + some(union(changed, nil)), "put them back as the writer left them"}
}
