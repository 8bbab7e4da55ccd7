package launcher_test

import (
	"os"
	"strings"
	"testing"

	"agentflow/internal/task"
)

const failsWithSum = "write: out\nchecks: ['sh t.sh', 'true']\nbudget: {attempts: 2}\n"

func newFailingProject(t *testing.T) *project {
	t.Helper()
	return newProject(t, failsWithSum, "t.sh", `printf '\033[31mexpected 3\033[0m, got %s\n' $((2+2)); exit 1`).with(first())
}

// briefOf launches a worker that prints its brief and fails before any check, and returns the output.
func (p *project) briefOf(l launch) *running {
	p.t.Helper()
	l.Script = `cat "$AGENTFLOW_BRIEF"; exit 9`
	r := p.start(l)
	r.until("it ends", r.over)
	return r.prints("## Ownership")
}

func (p *project) comment(text string) {
	p.t.Helper()
	check(p.t, p.tasks.Comment(p.t.Context(), "lead", "t-1", text))
}

func TestRetryIsToldWhy(t *testing.T) {
	p := newFailingProject(t)
	p.tasks.Edit("t-1", func(t *task.Task) { t.Comments = []task.Comment{{Author: "lead", Text: "from long ago"}} })
	r := p.start(launch{Script: `cat "$AGENTFLOW_BRIEF"; echo x > out` + hold}).prints("READY")
	r.neverPrinted("Earlier attempts", "from long ago")
	p.comment("said during the run")
	r.goOn().ends(failed, "the check")
	p.comment("mind the HERON")

	const output = "A check failed with status 1. This is its command, and the end of its output:\n\n> $ sh t.sh\n> expected 3, got 4\n"
	p.briefOf(launch{}).prints("This is attempt 2 of 2. What", "> the check `sh t.sh` failed with status 1\n", output,
		"> lead wrote:\n> said during the run\n\n> lead wrote:\n> mind the HERON\n").neverPrinted("from long ago", "> $ true", "reached the checks")

	// That run blocked the task, and ran no check. The failure before it is still told.
	p.briefOf(launch{Retry: true}).prints("This is attempt 1 of 2. The task has had 2 earlier runs.", "> the worker exited with status 9\n",
		"### The last run that reached the checks", output, "HERON")
}

func TestRetryAfterABlockGetsTheAnswer(t *testing.T) {
	p := newFailingProject(t)
	p.start(launch{Script: "agentflow report blocked --reason 'two schemas' --next 'choose one'"}).ends(blocked, "")
	p.comment("take the newer")
	p.briefOf(launch{Retry: true}).prints("> the worker reports: two schemas\n", "asked a person for this:\n\n> choose one\n", "> take the newer\n")
}

func TestRetryWithoutTheRecord(t *testing.T) {
	p := newFailingProject(t)
	check(t, os.RemoveAll(p.start(launch{Script: "echo x > out"}).ends(failed, "the check").Record))
	p.briefOf(launch{}).prints("> the check `sh t.sh` failed", "run any that failed yourself:\n\n> `sh t.sh` failed with status 1, `true` passed\n").
		neverPrinted("expected 3")
}

func TestRetryWithoutTheComment(t *testing.T) {
	for _, pruned := range []bool{false, true} {
		p := newFailingProject(t)
		record := p.start(launch{Script: "echo x > out"}).ends(failed, "the check").Record
		p.tasks.Edit("t-1", func(t *task.Task) { t.Comments = nil })
		if pruned {
			check(t, os.RemoveAll(record))
			p.briefOf(launch{}).prints("attempt 2 of 2. What", "It left no account of how it ended.")
		} else {
			p.briefOf(launch{}).prints("> the check `sh t.sh` failed", "> expected 3, got 4")
		}
	}
}

func TestRetryReadsOnlyItsOwnTasksRecords(t *testing.T) {
	p := newFailingProject(t).with(task.Task{ID: "t-2"})
	p.start(launch{Script: "echo x > out"}).ends(failed, "the check")
	copied := p.tasks.Get("t-1").Comments
	p.tasks.Edit("t-2", func(t *task.Task) { t.Comments = copied })
	p.briefOf(launch{Task: "t-2"}).prints("> the check `sh t.sh` failed").neverPrinted("expected 3")

	// Another project on this machine has a task with the same id.
	other := *p
	other.dir += "2"
	other.write("agentflow.yaml", strings.Replace(failsWithSum, "sh t.sh", "false", 1))
	other.briefOf(launch{}).prints("> the check `sh t.sh` failed").neverPrinted("expected 3")
	p.briefOf(launch{Retry: true}).prints("> expected 3")
}

func TestRetryOfAReopenedTask(t *testing.T) {
	p := newProject(t, "write: out\nchecks: test -s out\nbudget: {attempts: 3}\n").with(first())
	p.start(launch{Script: ": > out"}).ends(failed, "the check")
	p.start(launch{Script: "echo x > out"}).ends(done, "")
	p.setStatus("t-1", task.Open)
	p.comment("one more thing")
	p.briefOf(launch{Retry: true}).prints("has been reopened since", "> one more thing").neverPrinted("failed with status")
}
