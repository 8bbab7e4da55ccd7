package launcher_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/internal/testkit/memtracker"
	"agentflow/launcher"
)

// passingWork makes the check of waiter pass.
const passingWork = "echo $AGENTFLOW_RUN >> out/work"

func waiter(t *testing.T, more string) *project {
	return newProject(t, "write: out\nchecks: test -s out/work\n"+more, "out/.keep", "")
}

func (p *project) recover() []launcher.Recovery {
	p.t.Helper()
	runs, err := launcher.Recover(p.t.Context(), launcher.RecoverOptions{
		StateDir: p.state, Tracker: func(string) launcher.Tracker { return p.tasks },
	})
	check(p.t, err)
	return runs
}

// recoverOne requires one run to need recovery, and none afterwards.
func (p *project) recoverOne() launcher.Recovery {
	p.t.Helper()
	runs := p.recover()
	if len(runs) != 1 || !runs[0].Complete {
		p.t.Fatalf("recovered %+v", runs)
	}
	want(p.t, "runs left", len(p.recover()), 0)
	return runs[0]
}

func TestWhatRecoveryMakesOfATask(t *testing.T) {
	const (
		held, left = passingWork + hold, "task t-1 is not held by it, and was left as it is"
		unjudged   = "its launcher died before the work was judged"
	)
	for _, c := range []struct {
		name, moment string
		launch       launch
		used         int
		// meanwhile changes the task between the crash and the recovery.
		meanwhile        func(*task.Task)
		standing, reason string
	}{
		{"not yet claimed", "before Claim", launch{Script: held}, 0, nil, `open "" attempts=0 comments=0`, left},
		{"not yet started", "after Claim", launch{Script: held}, 1, nil, `open "" attempts=1 comments=1`, "before the worker was started"},
		{"at work", underWorker, launch{Script: held}, 0, nil, `blocked "" attempts=1 comments=1`, unjudged},
		{"pulled", underWorker, launch{Script: held, Pulled: true}, 0, nil, `open "" attempts=1 comments=1`, "the next pull goes on"},
		{"pulled for the last time", underWorker, launch{Script: held, Pulled: true}, 1, nil, `blocked "" attempts=2 comments=1`, unjudged},
		{
			"pulled, with a control file", underWorker, launch{Script: "echo {} > out/.mcp.json; " + held, Pulled: true}, 0, nil,
			`blocked "" attempts=1 comments=1`, unjudged,
		},
		{"judged to be done", "before Finish", launch{Script: passingWork}, 0, nil, `closed "writer" attempts=1 comments=1`, "was delivered"},
		{"judged to have failed", "before Finish", launch{Script: "false"}, 0, nil, `open "" attempts=1 comments=1`, "was delivered"},
		{"closed already", "after Finish", launch{Script: passingWork}, 0, nil, `closed "writer" attempts=1 comments=1`, "was delivered"},
		{
			"done, and blocked since", "before Finish", launch{Script: passingWork}, 0, func(t *task.Task) { t.After = []string{"t-2"} },
			`blocked "" attempts=1 comments=1`, "could not be closed",
		},
		{
			"closed by hand", underWorker, launch{Script: held}, 0, func(t *task.Task) { t.Status, t.CloseReason = task.Closed, "by hand" },
			`closed "writer" attempts=1 comments=0`, left,
		},
		{
			"given to another", underWorker, launch{Script: held}, 0, func(t *task.Task) { t.Assignee = "other" },
			`in_progress "other" attempts=1 comments=0`, left,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := waiter(t, "budget: {attempts: 2}\n").with(task.Task{ID: "t-1", Metadata: attemptsUsed(c.used)}, task.Task{ID: "t-2"})
			p.crash(c.moment, c.launch)
			if c.meanwhile != nil {
				p.tasks.Edit("t-1", c.meanwhile)
			}
			wantText(t, "the reason", p.recoverOne().Reason, c.reason)
			p.wantTask("t-1", c.standing)
		})
	}
}

func TestRecoveryLeavesALiveRunAlone(t *testing.T) {
	p := waiter(t, "").with(first())
	live := p.start(launch{Script: passingWork + hold}).prints("READY")
	want(t, "runs recovered", len(p.recover()), 0)
	wantText(t, "a second launch's advice", p.start(launch{Script: "true"}).ends(refused, "").Next, "agentflow runs stop ")
	live.goOn().ends(done, "")
}

func TestAnOutcomeThatFailsIsWrittenOnce(t *testing.T) {
	for name, answerLost := range map[string]bool{"the write fails": false, "its answer is lost": true} {
		t.Run(name, func(t *testing.T) {
			p := waiter(t, "").with(first())
			p.tasks.Intercept(func(method string, call func() error) error {
				if method != "Finish" {
					return call()
				}
				if answerLost {
					_ = call()
				}
				return memtracker.ErrDown
			})
			p.start(launch{Script: passingWork}).ends(failed, "the outcome could not be written to the task")
			want(t, "the write landed", p.tasks.Get("t-1").Status == task.Closed, answerLost)

			p.tasks.Fail("Resume")
			runs := p.recover()
			want(t, "while the store is down", fmt.Sprint(runs[0].Complete, " ", codes(runs[0].Findings)), "false "+finding.BDFailed)
			p.tasks.Intercept(nil)
			p.recoverOne()
			p.wantTask("t-1", `closed "writer" attempts=1 comments=1`)
		})
	}
}

func TestRecoveryDeliversTheLastCheckpoint(t *testing.T) {
	p := waiter(t, "").with(first())
	p.crash("before Checkpoint", launch{Script: "agentflow report checkpoint --phase build --next-action 'wire the form' && read go"})
	p.wantTask("t-1", `in_progress "writer" attempts=1 comments=0`)
	p.recoverOne()
	p.wantTask("t-1", `blocked "" attempts=1 comments=2`)
	wantText(t, "the first comment", p.tasks.Get("t-1").Comments[0].Text, "wire the form")
}

func TestRecoveryFilesTheFindingsThatAreMissing(t *testing.T) {
	p, _ := underReview(t, "")
	p.crash("after Create", review("t-r", "for n in 1 2; do agentflow report finding F$n --location a --reproduce b; done"))
	want(t, "findings before", len(p.tasks.Snapshot().Findings("t-r")), 1)
	want(t, "the next step", p.recoverOne().Next, "decide what was reported: agentflow review list t-r")
	want(t, "findings after", len(p.tasks.Snapshot().Findings("t-r")), 2)
	p.wantTask("t-r", `blocked "" attempts=0 comments=1`)
}

func TestRecoveryKeepsAnEditedInput(t *testing.T) {
	p := newProject(t, "write: spec\ninputs: spec\n", "spec", "").inGit().with(first())
	p.write("spec", "uncommitted\n")
	p.crash(underWorker, launch{Script: "echo worker >> spec" + hold})
	p.recoverOne()
	want(t, "the file on the branch", p.git("show", "agentflow/t-1:spec"), "uncommitted\nworker")
}

func TestKilledRunsOfOneSeriesAreRecovered(t *testing.T) {
	linked := func(kind task.Kind, commit string) task.Task {
		return task.Task{ID: "t-" + string(kind), Related: []string{"t-1"}, Link: task.Link{Kind: kind, Origin: "t-1", Series: "t-1", Commit: commit}}
	}
	p := waiter(t, "").inGit().with(first(), reviewOf("t-r", "t-1"), linked(task.Fix, ""), linked(task.Diagnosis, strings.Repeat("1", 40)))

	// Work that was closed by hand is reviewed as its branch has it, and not by its writer.
	p.crash(underWorker, launch{Script: passingWork + hold})
	p.recoverOne()
	p.setStatus("t-1", task.Closed)
	want(t, "the writer's review", codes(p.start(launch{Task: "t-r", Script: "true"}).ends(refused, "").Findings), finding.ReviewerIsWriter)
	p.crash(underWorker, review("t-r", approve+hold))
	views := func() int {
		found, _ := filepath.Glob(p.state + "/worktrees/*/*t-r*")
		return len(found) + strings.Count(p.git("worktree", "list"), "t-r")
	}
	want(t, "a view is left", views() > 0, true)
	p.recoverOne()
	want(t, "views after recovery", views(), 0)

	p.crash(underWorker, launch{Task: "t-fix", Script: passingWork + hold})
	want(t, "the fix's branch", p.recoverOne().Commit.Branch, "agentflow/t-1")
	p.start(launch{Task: "t-fix", Script: "true", Retry: true}).ends(done, "")
	want(t, "branches", p.branches(), "agentflow/t-1")

	// A diagnosis writes nothing, and this manifest's check is not run for it.
	r := p.start(launch{Task: "t-diagnosis", Script: `! touch out/work && test "$(wc -l <out/work)" -eq 2`})
	want(t, "checks", len(r.ends(done, "").Checks), 0)
	r.prints("which failed, is not in this repository, so this is the")
}
