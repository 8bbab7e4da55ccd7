package launcher_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/run/report"
	"agentflow/internal/task"
)

// metadata returns a task's metadata with one key.
func metadata(key, value string) map[string]json.RawMessage {
	return map[string]json.RawMessage{key: json.RawMessage(value)}
}

func attemptsUsed(n int) map[string]json.RawMessage {
	return metadata(task.StateKey, fmt.Sprintf(`{"version":1,"attempts":%d}`, n))
}

func TestCountingAttempts(t *testing.T) {
	const again, afresh = "to try again: agentflow launch t-1", "to try again: agentflow launch t-1 --retry"
	for _, c := range []struct {
		name           string
		used           int
		launch         launch
		ending         ending
		attempt        int
		standing, next string
	}{
		{"a failure uses one", 0, launch{Script: "false"}, failed, 1, `open "writer" attempts=1`, again},
		{"the count goes on", 1, launch{Script: "false"}, failed, 2, `open "writer" attempts=2`, again},
		{"the last failure blocks", 2, launch{Script: "false"}, failed, 3, `blocked "writer" attempts=0`, afresh},
		{"the last attempt may close", 2, launch{Script: "echo x > out"}, done, 3, `closed "writer" attempts=3`, ""},
		{"a retry starts again", 3, launch{Script: "false", Retry: true}, failed, 1, `open "writer" attempts=1`, again},
		{"a blocked worker gets no more", 0, launch{Script: "agentflow report blocked why"}, blocked, 1, `blocked "writer" attempts=0`, afresh},
		{"an interruption uses none", 2, launch{Script: "true" + hold}, interrupted, 3, `open "writer" attempts=2`, "launch again to go on"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t, "write: out\nchecks: test -s out\nbudget: {attempts: 3}\n").
				with(task.Task{ID: "t-1", Assignee: "writer", Metadata: attemptsUsed(c.used)})
			r := p.start(c.launch).prints(fmt.Sprintf("attempt %d of 3", c.attempt))
			if c.ending == interrupted {
				r.prints("READY").stop()
			}
			if next := r.ends(c.ending, "").Next; !strings.HasSuffix(next, c.next) {
				t.Errorf("the next step is %q, want %q at its end", next, c.next)
			}
			p.wantTask("t-1", c.standing+" comments=1")
		})
	}
}

func TestOnABranchAnAttemptGoesOnFromEarlierOnes(t *testing.T) {
	p := newProject(t, "write: .\nchecks: test $(wc -l < tries) -eq 2\nbudget: {attempts: 2}\n").inGit().with(first())
	try := launch{Script: "echo try >> tries"}
	earlier := p.start(try).ends(failed, "the check").Commit

	// A person's commit on the branch stays, and one on main does not move the base.
	p.commitIn(earlier.Worktree, "AGENTS.md")
	p.git("commit", "-q", "--allow-empty", "-m", "later")
	r := p.start(try).ends(done, "")
	want(t, "the base", r.Commit.Base, earlier.Base)
	want(t, "findings", codes(r.Findings), "")
	want(t, "the person's file", p.git("show", "agentflow/t-1:AGENTS.md"), "by hand")
}

func TestInPlaceAnAttemptGoesOnFromEarlierOnes(t *testing.T) {
	p := newProject(t, "write: a\nchecks: 'true'\n", "a/f", "").with(first())
	attempt := func(script string) launch { return launch{Script: script, Retry: true} }
	p.crash(underWorker, attempt("echo x > a/killed; echo x > a/edited"+hold))
	p.start(attempt("echo x > a/stopped"+hold)).prints("READY").stop().ends(interrupted, "")
	p.start(attempt("true"+hold)).prints("READY").stop().ends(interrupted, "")
	p.write("a/edited", "a person's\n")
	r := p.start(attempt("true")).ends(done, "")
	want(t, "the task's changes", strings.Join(r.Changed, " "), "a/killed a/stopped")
	want(t, "digests", len(r.Files), 2)

	// Work that has closed the task once cannot close it again.
	p.setStatus("t-1", task.Open)
	want(t, "the reopened task", p.start(attempt("true")).ends(failed, "").Reason, "the worker exited 0 but changed nothing")
}

func TestUnstoredCheckpointReachesTheNextAttempt(t *testing.T) {
	p := newProject(t, "write: out\nbudget: {attempts: 2}\n").with(first())
	p.tasks.Fail("Checkpoint")
	r := p.start(launch{Script: "agentflow report checkpoint --next-action MARK-next"}).ends(failed, "")
	want(t, "findings", codes(r.Findings), finding.CheckpointUnstored)

	p.tasks.Intercept(nil)
	p.start(launch{Script: `cat "$AGENTFLOW_BRIEF"`}).prints("next action: MARK-next", "attempt 2 of 2").ends(failed, "")
	stored := 0
	for _, c := range p.tasks.Get("t-1").Comments {
		stored += strings.Count(c.Text, report.Heading)
	}
	want(t, "checkpoints on the task", stored, 1)
	want(t, "a third launch", codes(p.start(launch{Script: "true"}).ends(refused, "").Findings), finding.TaskBlocked)
}
