package launcher_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
	"agentflow/launcher"
)

const (
	approve  = "agentflow report approve"
	findFlaw = "agentflow report finding --title 'too short' --location src/one:1 --reproduce 'read it'"
	// look prints all that a reviewer is given.
	look = `cat "$AGENTFLOW_BRIEF"; echo "HEAD=$(git rev-parse HEAD)"; touch src/first 2>/dev/null || echo read-only; ls src | sed 's,^,src/,'
		for diff in "$AGENTFLOW_DIFFS"/*; do echo "== ${diff##*/}"; cat "$diff"; done; `
)

// underReview returns a project in which "writer.a" has closed t-1 with script. t-r is its review.
func underReview(t *testing.T, script string) (*project, *launcher.Commit) {
	p := newProject(t, "write: src/\nchecks: test -d src\nstages:\n  review: {hide: [src/keys/]}\n", "src/first", "first\n").inGit().
		with(task.Task{ID: "t-1", Acceptance: "says one"}, reviewOf("t-r", "t-1"))
	return p, p.start(launch{Actor: "writer.a", Script: "echo one > src/one; " + script}).ends(done, "").Commit
}

func review(id, script string) launch {
	return launch{Task: id, Actor: "reviewer", Script: script, Retry: true}
}

func (p *project) decide(choice task.Choice, ids ...string) []triage.Decided {
	p.t.Helper()
	decided, err := triage.Decide(p.t.Context(), p.tasks, ids, task.Decision{Choice: choice, By: "lead"})
	check(p.t, err)
	return decided
}

func TestAReviewerGetsTheProvedWorkAndNothingElse(t *testing.T) {
	p, proved := underReview(t, `echo WRITER-LOG >&2; mkdir src/keys; echo KEY-TEXT > src/keys/k
		agentflow report checkpoint --next-action WRITER-CHECKPOINT; agentflow report done --summary 'wrote t-1'`)
	p.commitIn(proved.Worktree, "src/late")
	r := p.start(review("t-r", look+approve))
	r.ends(done, "the reviewer approved")
	r.prints("its branch has moved on", "HEAD="+proved.ID, "Your role is reviewer", "\nread-only\n", "> says one", "- test -d src",
		"It is a claim, which nobody has verified:\n\n> wrote t-1", "\n+one\n", "Not shown: it is hidden")
	r.neverPrinted("KEY-TEXT", "WRITER-LOG", "WRITER-CHECKPOINT", "src/late")

	saw, _ := p.tasks.Get("t-r").Evidence.Seen("t-1")
	want(t, "the approved commit", saw.Commit, proved.ID)
	want(t, "branches", p.branches(), "agentflow/t-1")
	want(t, "the reviewer's worktree is left", strings.Contains(p.git("worktree", "list"), "t-r"), false)
}

func TestHowAReviewEnds(t *testing.T) {
	p, _ := underReview(t, "")
	for at, c := range []struct {
		name, actor, script string
		subjects            []string
		ending              ending
		reason              string
		status              task.Status
		verdict             string
	}{
		{"an approval", "reviewer", approve, []string{"t-1"}, done, "the reviewer approved", task.Closed, task.Approved},
		{"the writer", "writer.a", approve, []string{"t-1"}, refused, "may not review it", task.Open, ""},
		{"the writer, spelled otherwise", "writer_a", approve, []string{"t-1"}, refused, "may not review it", task.Open, ""},
		{"no work", "reviewer", approve, nil, blocked, "there is nothing to review", task.Blocked, ""},
		{"no verdict", "reviewer", "true", []string{"t-1"}, blocked, "needs an explicit verdict", task.Blocked, ""},
		{"a failure after an approval", "reviewer", approve + "; exit 9", []string{"t-1"}, failed, "status 9", task.Blocked, ""},
		{"a finding after an approval", "reviewer", approve + "; " + findFlaw, []string{"t-1"}, blocked, "reported findings", task.Blocked, task.Findings},
	} {
		id := fmt.Sprint("t-r", at)
		p.with(reviewOf(id, c.subjects...)).start(launch{Task: id, Actor: c.actor, Script: c.script}).ends(c.ending, c.reason)
		stored := p.tasks.Get(id)
		want(t, c.name+": status", stored.Status, c.status)
		want(t, c.name+": verdict", stored.Evidence.Verdict, c.verdict)
		want(t, c.name+": the work passed", p.tasks.Snapshot().ReviewPassed(stored), c.ending == done)
	}
}

func TestWhoeverStartedOnTheWorkMayNotReviewIt(t *testing.T) {
	p := newProject(t, oneFile).inGit().with(first(), reviewOf("t-r", "t-1"))
	p.start(launch{Actor: "idle", Script: "false"}).ends(failed, "")
	p.start(launch{Actor: "earlier", Script: "echo x > out; false", Retry: true}).ends(failed, "")
	p.start(launch{Actor: "last", Script: "true", Retry: true}).ends(done, "")
	for _, actor := range []string{"idle", "earlier", "last"} {
		r := p.start(launch{Task: "t-r", Actor: actor, Script: approve}).ends(refused, "")
		want(t, actor, codes(r.Findings), finding.ReviewerIsWriter)
	}
	p.start(launch{Task: "t-r", Actor: "another", Script: approve}).ends(done, "")
}

func TestAFindingIsCorrectedAndRechecked(t *testing.T) {
	p, proved := underReview(t, "")
	p.with(task.Task{ID: "t-next", After: []string{"t-r"}})
	id := p.start(review("t-r", findFlaw)).ends(blocked, "the reviewer reported findings").Reported[0].ID
	f := p.tasks.Get(id)
	want(t, "the finding", fmt.Sprintf("%s, %s, in %v", f.Title, f.Status, f.Parents), "too short, deferred, in [t-r]")
	want(t, "what it is about", f.Link.Series+" "+f.Link.Commit, "t-1 "+proved.ID)
	p.start(review("t-r", approve)).ends(refused, "has findings that a person must decide first")

	made := p.decide(task.Accept, id)[0].Tasks
	correction, recheck := made[0].ID, made[1].ID
	// The earlier change on the branch is not the correction's own.
	p.start(launch{Task: correction, Actor: "writer.a", Script: "true"}).ends(failed, "changed nothing")
	fixed := p.start(launch{Task: correction, Actor: "writer.a", Script: "echo corrected >> src/one", Retry: true}).ends(done, "").Commit
	want(t, "the correction's branch", fixed.Branch, "agentflow/t-1")

	next := launch{Task: "t-next", Script: "echo next > src/next"}
	p.start(next).ends(refused, "waits for "+recheck)
	p.start(review(recheck, look+approve)).prints("HEAD="+fixed.ID, "> "+id+": too short", "== t-1.since.diff", " one\n+corrected\n").ends(done, "")
	want(t, "the next task's base", p.start(next).ends(done, "").Commit.Base, p.git("rev-parse", fixed.Branch))
}

func TestAReviewWaitsForACommitThatIsOnAnotherMachine(t *testing.T) {
	p, proved := underReview(t, "")
	far := newProject(t, "")
	far.dir, far.tasks = far.dir+"-clone", p.tasks
	p.git("clone", "-q", "--no-local", "--single-branch", ".", far.dir)
	r := far.start(review("t-r", look+approve))
	r.ends(blocked, "the work of t-1 (about t-1), is not in this repository")
	r.neverPrinted("Your role")

	far.git("fetch", "-q", "origin", "agentflow/t-1:refs/odd/name")
	far.start(review("t-r", look+approve)).prints("HEAD="+proved.ID).ends(done, "")
}

func TestAFinishedEpicIsAReviewOfEachChild(t *testing.T) {
	epic := []string{"t-epic"}
	p := newProject(t, "write: src/\nchecks: 'true'\n", "src/first", "").inGit().
		with(task.Task{ID: "t-epic", Type: task.Epic}, task.Task{ID: "t-1", Parents: epic}, task.Task{ID: "t-2", Parents: epic})
	p.start(launch{Task: "t-1", Script: "echo one > src/one"}).ends(done, "")
	p.start(review("t-epic", approve)).ends(refused, "waits for its child t-2")
	p.start(launch{Task: "t-2", Script: "echo two > src/two"}).ends(done, "")
	p.start(review("t-epic", look+approve)).prints("\nread-only\n", "does NOT hold it", "== t-1.diff", "+one", "== t-2.diff", "+two").ends(done, "")
	want(t, "what it saw", len(p.tasks.Get("t-epic").Evidence.Saw), 2)
}

func TestFilesThatChangeUnderAReviewerAreNotApproved(t *testing.T) {
	p := newProject(t, oneFile).with(first(), reviewOf("t-r", "t-1"))
	p.start(launch{Script: "echo work > out"}).ends(done, "")
	slow := review("t-r", `cat "$AGENTFLOW_BRIEF"; `+approve+hold)
	p.start(slow).prints("READY").goOn().ends(done, "")

	// Once reopened it is about the files as they are, but these too must stay.
	p.write("out", "a person's edit")
	p.setStatus("t-r", task.Open)
	r := p.start(slow).prints("READY", "no check has proved them: out")
	p.write("out", "another")
	r.goOn().ends(blocked, "files changed while they were being reviewed: out")
	want(t, "the review", p.tasks.Get("t-r").Status, task.Blocked)
}

func TestFilingProposals(t *testing.T) {
	const (
		// A planner's checks are not run.
		planner = "role: planner\nchecks: 'false'\n"
		plan    = "agentflow report task First --key a && agentflow report task Second --after a --stage review"
	)
	under := task.Task{ID: "t-1", Parents: []string{"t-goal"}}
	for _, c := range []struct {
		name, manifest string
		task           task.Task
		script         string
		ending         ending
		// standing is the task's status and type, and filed describes its proposals.
		standing, filed string
	}{
		{
			"a planner's task closes", planner, under, plan, done,
			"closed task", "First: code in [t-goal] after 0; Second: review in [t-goal] after 1",
		},
		{
			"a goal holds its plan, and stays open", planner, first(), plan, done,
			"open epic", "First: code in [t-1] after 0; Second: review in [t-1] after 1",
		},
		{"an epic stays open without a plan", planner, task.Task{ID: "t-1", Type: task.Epic}, "true", done, "open epic", ""},
		{"none waits for its own parent", planner, under, "! agentflow report task Never --after t-goal", done, "closed task", ""},
		{"a failed writer's is filed too", oneFile, under, "agentflow report task Found; exit 9", failed, "blocked task", "Found: code in [t-goal] after 0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t, c.manifest).with(task.Task{ID: "t-goal", Type: task.Epic}, c.task)
			r := p.start(launch{Script: c.script}).ends(c.ending, "")
			var filed []string
			for _, i := range slices.Collect(p.tasks.Snapshot().All())[2:] {
				filed = append(filed, fmt.Sprintf("%s: %s in %v after %d", i.Title, i.Stage(), i.Parents, len(i.After)))
				want(t, i.Title+" waits for a decision", i.Undecided(), true)
				want(t, i.Title+" comes from", i.Link.Origin+" "+i.Link.By+" "+i.Link.Run, "t-1 writer "+r.Run)
			}
			want(t, "the proposals", strings.Join(filed, "; "), c.filed)
			want(t, "a decision is asked for", strings.Contains(r.Next, "agentflow review list t-1"), c.filed != "")
			stored := p.tasks.Get("t-1")
			want(t, "the task", string(stored.Status)+" "+stored.Type, c.standing)
		})
	}
}
