package launcher_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/git"
	"agentflow/internal/receipt"
	"agentflow/internal/task"
	"agentflow/internal/workspace/worktree"
)

// seriesNow returns what status and ci watch are told about the work of t-1.
func (p *project) seriesNow() worktree.SeriesState {
	p.t.Helper()
	states, err := worktree.Current(p.t.Context(), p.dir, []task.Series{p.tasks.Snapshot().Series("t-1")})
	check(p.t, err)
	return states["t-1"]
}

func (p *project) retire(id string) error {
	repo, err := git.Discover(p.dir)
	check(p.t, err)
	_, err = worktree.Store{Repo: repo, StateDir: p.state}.Retire(p.t.Context(), id, worktree.RetireOptions{})
	return err
}

// clone returns another clone of the project, with the same tasks. p is its origin.
func (p *project) clone() *project {
	other := *p
	other.dir = filepath.Join(filepath.Dir(p.dir), "clone")
	p.git("clone", "-q", p.dir, other.dir)
	return &other
}

func TestWhereAReviewsReceiptGoes(t *testing.T) {
	const rebasing = "sequence.editor=echo break >"
	for name, c := range map[string]struct {
		before func(p *project, worktree string)
		// whyLocal is empty if the branch takes the receipt.
		whyLocal string
	}{
		"the branch is as proved": {func(*project, string) {}, ""},
		"it has moved on":         {func(p *project, worktree string) { p.commitIn(worktree, "src/late") }, ""},
		"the user has it checked out": {func(p *project, worktree string) {
			p.git("worktree", "remove", "--force", worktree)
			p.git("switch", "-q", "agentflow/t-1")
		}, ""},
		"it is merged":        {func(p *project, _ string) { p.git("merge", "-q", "--no-ff", "-m", "merge", firstRef) }, "already merged"},
		"it has been reset":   {func(p *project, worktree string) { p.git("-C", worktree, "reset", "-q", "--hard", "main") }, "does not hold"},
		"it is being rebased": {func(p *project, worktree string) { p.git("-C", worktree, "-c", rebasing, "rebase", "-q", "-i", "main") }, "being rebased"},
	} {
		t.Run(name, func(t *testing.T) {
			p, proved := underReview(t, "")
			c.before(p, proved.Worktree)
			tip, state := p.rev(firstRef), p.seriesNow()
			result := p.start(review("t-r", approve)).ends(done, "")

			r, err := receipt.Open(p.git("cat-file", "blob", result.Receipts[0].Ref))
			check(t, err)
			want(t, "the receipt", fmt.Sprintln(r.Verdict, r.Task, r.Actor, r.Base, r.Tree.ID), fmt.Sprintln("approved t-r reviewer", proved.Base, p.rev(proved.ID+"^{tree}")))
			want(t, "the recorded digests", fmt.Sprint(p.tasks.Get("t-r").Evidence.Receipts), "["+r.Digest()+"]")
			want(t, "the series", fmt.Sprint(p.seriesNow()), fmt.Sprint(state))
			want(t, "the user's checkout", p.git("status", "--porcelain"), "")
			want(t, "the receipt is only local", strings.Contains(codes(result.Findings), finding.ReceiptLocal), c.whyLocal != "")
			if c.whyLocal != "" {
				wantText(t, "findings", fmt.Sprint(result.Findings), c.whyLocal)
				want(t, "the branch", p.rev(firstRef), tip)
				return
			}
			want(t, "the review commit's parent", p.rev(firstRef+"^"), tip)
			want(t, "its changes", p.git("diff", tip, firstRef), "")
			want(t, "its receipt", p.receiptIn(firstRef).Digest(), r.Digest())
		})
	}
}

func TestAReviewLeavesABranchThatALaunchIsWorkingOn(t *testing.T) {
	p, proved := underReview(t, "")
	reviewer := p.start(review("t-r", approve+hold)).prints("READY")
	p.setStatus("t-1", task.Open)
	writer := p.start(launch{Actor: "writer.a", Script: "echo two > src/two" + hold, Retry: true}).prints("READY")
	result := reviewer.goOn().ends(blocked, "now waits for t-1")
	wantText(t, "findings", fmt.Sprint(result.Findings), "a launch is working on it")
	want(t, "the writer's parent", p.rev(writer.goOn().ends(done, "").Commit.ID+"^"), proved.ID)
}

func TestAReviewSignsOneReceiptForEachSubject(t *testing.T) {
	p := withSrc(t).with(task.Task{ID: "t-2"}, reviewOf("t-r", "t-1", "t-2"))
	ids := []string{"t-1", "t-2"}
	for _, id := range ids {
		p.start(launch{Task: id, Script: "echo one > src/" + id}).ends(done, "")
	}
	p.start(review("t-r", approve)).ends(done, "")
	for at, id := range ids {
		r := p.receiptIn("agentflow/" + id)
		want(t, id, fmt.Sprintln(r.Verdict, r.Tree.ID), fmt.Sprintln("approved", p.rev("agentflow/"+id+"^^{tree}")))
		want(t, "its digest", p.tasks.Get("t-r").Evidence.Receipts[at], r.Digest())
	}
}

func TestAReviewWithNoVerdictSignsNothing(t *testing.T) {
	p, proved := underReview(t, "")
	p.start(review("t-r", approve+"; false")).ends(failed, "")
	want(t, "the branch", p.rev(firstRef), proved.ID)
}

func TestAReviewCommitIsNoChange(t *testing.T) {
	p, proved := underReview(t, "")
	p.with(task.Task{ID: "t-2", After: []string{"t-1"}})
	p.start(launch{Task: "t-2", Script: "echo two > src/two; false"}).ends(failed, "")
	p.start(review("t-r", approve)).ends(done, "")
	p.start(launch{Task: "t-2", Script: "true", Retry: true}).ends(done, "")

	p.setStatus("t-1", task.Open)
	p.start(launch{Actor: "writer.a", Script: "true", Retry: true}).ends(failed, "changed nothing since the task was last closed")

	want(t, "retiring unmerged work is refused", finding.Has(p.retire("t-1"), finding.WorktreeUnmerged), true)
	p.git("merge", "-q", proved.ID)
	check(t, p.retire("t-1"))
}

func TestReceiptsTravelBetweenTheWritersCloneAndTheReviewers(t *testing.T) {
	p, proved := underReview(t, "")
	other := p.clone()
	r := other.start(review("t-r", findFlaw))
	flaw := r.ends(blocked, "").Reported[0].ID
	r.prints("git push REMOTE agentflow/t-1")
	findings := other.rev(firstRef)
	want(t, "the verdict", other.receiptIn(findings).Verdict, receipt.Findings)
	want(t, "the recorded digests", fmt.Sprint(p.tasks.Get("t-r").Evidence.Receipts), "["+other.receiptIn(findings).Digest()+"]")
	made := p.decide(task.Accept, flaw)[0].Tasks

	// The writer has not fetched the review commit, and the reviewer's branch must not hide the correction.
	fixed := p.start(launch{Task: made[0].ID, Actor: "writer.a", Script: "echo corrected >> src/one"}).ends(done, "").Commit.ID
	want(t, "the correction's parent", p.rev(fixed+"^"), proved.ID)
	other.git("fetch", "-q")
	want(t, "the reviewer's view", other.seriesNow().Work.Commit, fixed)
	want(t, "findings", codes(other.start(review(made[1].ID, approve)).ends(done, "").Findings), "")
	approval := other.rev(firstRef)
	want(t, "the approval's parent", other.rev(approval+"^"), fixed)

	// Once it is fetched, further work goes on top, so that the branch can still be pushed.
	p.git("fetch", "-q", other.dir, "refs/heads/*:refs/remotes/reviewer/*")
	p.setStatus(made[0].ID, task.Open)
	more := p.start(launch{Task: made[0].ID, Actor: "writer.a", Script: "echo more >> src/one", Retry: true}).ends(done, "").Commit.ID
	want(t, "the parent of further work", p.rev(more+"^"), approval)
}

func TestACloneWithAReviewCommitGoesOnFromLaterWork(t *testing.T) {
	p, _ := underReview(t, "")
	other := p.with(task.Task{ID: "t-2", After: []string{"t-1"}}).clone()
	other.start(review("t-r", approve)).ends(done, "")
	p.setStatus("t-1", task.Open)
	later := p.start(launch{Actor: "writer.a", Script: "echo later >> src/one", Retry: true}).ends(done, "").Commit.ID
	other.git("fetch", "-q")
	want(t, "the dependent's base", other.start(launch{Task: "t-2", Script: "echo two > src/two"}).ends(done, "").Commit.Base, later)
}

func TestRetireKeepsTheReceiptsOfASquashedBranch(t *testing.T) {
	p, _ := underReview(t, "")
	p.start(review("t-r", approve)).ends(done, "")
	kept := func(p *project) string { return p.git("for-each-ref", receipt.RefPrefix) }
	other := p.clone()
	other.git("branch", "agentflow/t-1", "origin/agentflow/t-1")
	other.git("merge", "-q", "--squash", "agentflow/t-1")
	other.git("commit", "-q", "-m", "a message of my own")
	want(t, "copies before", kept(other), "")
	check(t, other.retire("t-1"))
	want(t, "copies after", kept(other), kept(p))
	want(t, "their number", strings.Count(kept(p), " blob"), 2)
}
