// Package review decides which work a reviewer or a diagnosis is given, and writes
// the diffs of that work.
package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
)

// An Input is all the work that a worker is there to look at.
type Input struct {
	// secrets are withheld from the diffs.
	secrets redact.Secrets

	Items []Item
	// EmptySubjects names the subjects that have no work.
	EmptySubjects []string
	// DiffsDir holds the diffs. It is the only part of a run's record that its worker sees.
	DiffsDir string
}

// An Item is one series' work, as the worker gets it.
type Item struct {
	Subject task.Series
	Work    task.Work
	// Caveat says how Work differs from what a run proved, or from the series as it is now.
	Caveat string
	// Diff covers the whole series, and Since what came after the earlier review. Each is nil if it cannot be made.
	Diff, Since *Diff
}

// Works returns the work of each item.
func (in Input) Works() (works []task.Work) {
	for _, item := range in.Items {
		works = append(works, item.Work)
	}
	return works
}

// Title returns the id of a subject's first task, with that task's title if it is known.
func Title(s task.Series) string {
	if len(s.Tasks) == 0 || s.Tasks[0].ID != s.ID {
		return s.ID
	}
	return fmt.Sprintf("%s (%s)", s.ID, s.Tasks[0].Title)
}

// DoneInPlace reports whether a subject's work is known by the digests of its files, and not by a commit.
func DoneInPlace(s task.Series) bool { return len(s.Last.Files) > 0 }

// CheckReviewer refuses an actor who has worked on one of the subjects, or may have.
func CheckReviewer(taskID, actor string, subjects []task.Series) (err error) {
	for _, s := range subjects {
		for _, t := range s.Tasks {
			err = errors.Join(err, t.Invalid)
		}
		if s.WrittenBy(actor) {
			return finding.Finding{
				Code: finding.ReviewerIsWriter, Problem: fmt.Sprintf("%q worked on %s, and so may not review it", actor, Title(s)),
				Next: "have another actor take it: agentflow launch " + ui.Word(taskID) + " --actor NAME",
			}
		}
	}
	return err
}

// A Request names the task that looks at other work, and the place to find that work.
type Request struct {
	TaskID string
	Graph  task.Context
	// NeedsVerdict is set for a review, which gets the proved work. A diagnosis gets the work that failed.
	NeedsVerdict bool
	// Worktrees has no Repo in a folder that is not in Git.
	Worktrees worktree.Store
}

// Choose decides what the worker gets of each subject. If the task cannot be done
// with the work that is here, the error is a verdict.Obstacle.
func Choose(ctx context.Context, s *session.Session, r Request) (in Input, err error) {
	current, err := worktree.Current(ctx, r.Worktrees.Workspace, r.Graph.Subjects)
	if err != nil {
		return Input{}, err
	}
	caution := func(problem string) {
		s.Say(problem)
		s.Report(finding.Finding{Code: finding.SubjectDiffers, Problem: problem, Next: "see what this run covers in docs/review.md"})
	}
	for _, subject := range r.Graph.Subjects {
		item, err := r.choose(ctx, subject, current[subject.ID])
		if err != nil {
			return Input{}, err
		}
		if item.Work.Empty() {
			in.EmptySubjects = append(in.EmptySubjects, Title(subject))
			caution(Title(subject) + " has no work that agentflow knows of, so it is left out")
			continue
		}
		s.Say(fmt.Sprintf("the worker gets the work of %s, %.12s", Title(subject), cmp.Or(item.Work.Commit, "in place")))
		in.Items = append(in.Items, item)
		if item.Caveat != "" {
			caution(Title(subject) + ": " + item.Caveat)
		}
	}
	if err := r.checkInput(in); err != nil {
		return Input{}, err
	}
	in.secrets = s.Secrets.Known
	return in, nil
}

func (r Request) choose(ctx context.Context, s task.Series, now worktree.SeriesState) (Item, error) {
	switch {
	case DoneInPlace(s):
		return r.chooseFiles(s)
	case r.Worktrees.Repo == nil && s.Last.Commit != "":
		return Item{}, NotInGit(s)
	case r.Worktrees.Repo == nil:
		return Item{}, nil
	case r.NeedsVerdict:
		return r.chooseProvedCommit(ctx, s, now)
	}
	return r.chooseFailedCommit(ctx, s, now.Work.Commit)
}

func (r Request) checkInput(in Input) error {
	id := ui.Word(r.TaskID)
	committed := func(item Item) bool { return item.Work.Commit != "" }
	switch {
	case len(in.Items) == 0 && r.NeedsVerdict && len(in.EmptySubjects) > 0:
		return obstacle("there is nothing to review", "no branch or evidence holds work of "+ui.Summarize(in.EmptySubjects),
			"fetch that work if it is on another machine, or name its unmerged commit with `git branch agentflow/TASK COMMIT`; "+
				"or look at it yourself, and close "+id+" with `agentflow beads except`")
	case len(in.Items) == 0 && r.NeedsVerdict:
		return obstacle("there is nothing to review", "the task waits for no writer's task", "say what it reviews with: bd dep add "+id+" TASK")
	case slices.ContainsFunc(r.Graph.Subjects, DoneInPlace) && slices.ContainsFunc(in.Items, committed):
		return obstacle("some of the work was done in place and some on branches, and no one folder shows both", "", "give each kind a review of its own")
	}
	return nil
}

// approvedBefore reports whether the review was reopened after it approved the
// series. The reviewer is then asked about what has become of the work since.
func (r Request) approvedBefore(series string) bool {
	_, saw := r.Graph.Task.Evidence.Seen(series)
	return saw && r.Graph.PassedBefore
}

// chooseFailedCommit returns the commit that a diagnosis is about, or else the series' tip.
func (r Request) chooseFailedCommit(ctx context.Context, s task.Series, tip string) (item Item, err error) {
	failed := r.Graph.Task.Link.Commit
	item.Subject = s
	item.Work, err = r.Worktrees.Span(ctx, s.ID, s.Last.Base, cmp.Or(failed, tip))
	if err == nil && item.Work.Empty() && tip != "" {
		item.Caveat = fmt.Sprintf("commit %.12s, which failed, is not in this repository, so this is the tip of the task's branch, %.12s", failed, tip)
		item.Work, err = r.Worktrees.Span(ctx, s.ID, s.Last.Base, tip)
	}
	if wanted := cmp.Or(failed, s.Last.Commit); err == nil && item.Work.Empty() && wanted != "" {
		return item, missingCommit(s, wanted)
	}
	return item, err
}

// chooseProvedCommit returns the commit to review. The item has no work if the series changed nothing.
func (r Request) chooseProvedCommit(ctx context.Context, s task.Series, now worktree.SeriesState) (item Item, err error) {
	if now.Missing {
		return item, missingCommit(s, s.Work.Commit)
	}
	tip := now.Work.Commit
	behind := tip == s.Work.Commit
	if !behind && s.Work.Commit != "" && tip != "" {
		if behind, err = r.Worktrees.Repo.IsAncestor(ctx, tip, s.Work.Commit); err != nil {
			return item, err
		}
	}
	commit, caveat := pickCommit(s, tip, behind, r.approvedBefore(s.ID))
	if commit == "" {
		return item, nil
	}
	work, err := r.Worktrees.Span(ctx, s.ID, s.Last.Base, commit)
	switch {
	case err != nil:
		return item, err
	case work.Empty():
		return item, missingCommit(s, commit)
	case work.Commit == work.Base:
		return item, nil
	}
	return Item{Subject: s, Work: work, Caveat: caveat}, nil
}

// pickCommit chooses between the proved commit and the tip of the series' branch.
// behind says that the proved commit contains the tip.
func pickCommit(s task.Series, tip string, behind, approvedBefore bool) (commit, caveat string) {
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

// chooseFiles takes work that was done in place as it is now, if runs account for all of it.
func (r Request) chooseFiles(s task.Series) (Item, error) {
	item := Item{Subject: s, Work: task.Work{Series: s.ID, Files: worktree.Digests(r.Worktrees.Workspace, s.Last.Files)}}
	var later, unproved, unreadable []string
	for _, path := range slices.Sorted(maps.Keys(item.Work.Files)) {
		lastProved, known := r.Graph.LastDigests[path]
		switch now := item.Work.Files[path]; {
		case now == worktree.Unreadable:
			unreadable = append(unreadable, path)
		case now == s.Last.Files[path]:
		case known && now == lastProved:
			later = append(later, path)
		default:
			unproved = append(unproved, path)
		}
	}
	switch byHand := len(s.ByHand) > 0; {
	case len(unreadable) > 0:
		return item, obstacle("these files of "+Title(s)+" cannot be read", ui.Summarize(unreadable), "make them readable")
	case len(unproved) > 0 && r.NeedsVerdict && !byHand && !r.approvedBefore(s.ID):
		return item, obstacle("these files are no longer as "+Title(s)+" left them", ui.Summarize(unproved),
			"put them back, or have the writer go on from them: bd reopen "+ui.Word(s.LastTask))
	case len(unproved) > 0:
		item.Caveat = "these files have changed since its last run, and no check has proved them: " + ui.Summarize(unproved)
	case byHand:
		item.Caveat = "it was closed without a run's evidence, so only the files that its runs changed are known"
	case len(later) > 0:
		item.Caveat = "later tasks have changed these files, which are shown as they are now: " + ui.Summarize(later)
	}
	return item, nil
}

// Verify returns why a review of work in place cannot count, or nil. It cannot
// count if a file has changed since Choose.
func (in Input) Verify(workspace string) *verdict.Verdict {
	changed := map[string]bool{}
	for _, item := range in.Items {
		for path, digest := range worktree.Digests(workspace, item.Work.Files) {
			if digest != item.Work.Files[path] {
				changed[path] = true
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	names := ui.Summarize(slices.Sorted(maps.Keys(changed)))
	return new(verdict.Blocked("files changed while they were being reviewed", names, "put them back as the writer left them"))
}

// NotInGit returns the obstacle for a task that needs a subject's commit, in a folder that is not in Git.
func NotInGit(s task.Series) error {
	return obstacle("the work of "+Title(s)+" is a commit, and this folder is not in Git", "", "launch it in a clone of the project")
}

func missingCommit(s task.Series, commit string) error {
	return obstacle(fmt.Sprintf("commit %.12s, the work of %s, is not in this repository", commit, Title(s)), "", worktree.FetchAdvice(s.ID))
}

func obstacle(headline, detail, next string) error {
	return verdict.Obstacle{Verdict: verdict.Blocked(headline, detail, next)}
}
