package launcher_test

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/task"
)

// One manifest closes the task whose work is good, and no other.
func TestWhatClosesATask(t *testing.T) {
	const (
		checked = "write: src/\nscratch: src/tmp/\nchecks: [grep -rq good src, 'true']\n"
		good    = "echo good > src/a"
		// Touching, rewriting the same bytes, ignored files and scratch files are no work.
		idle = "set -e; touch src/a; echo same > src/b; echo good > src/x.log; mkdir -p src/tmp; echo good > src/tmp/file; agentflow report done"
	)
	for _, c := range []struct {
		name, manifest string
		launch         launch
		ending         ending
		reason         string
		// checks holds the status of each check that ran. kept says that the work is on the task's branch.
		checks string
		kept   bool
	}{
		{"good work", checked, launch{Script: good}, done, "every check passed", "0 0", true},
		{"no work", checked, launch{Script: idle}, failed, "changed nothing", "", false},
		{"no work in place", checked, launch{Script: idle, InPlace: true}, failed, "changed nothing", "", false},
		{"a failed check", checked, launch{Script: "echo wrong > src/a; agentflow report done"}, failed, "failed with status 1", "1 0", true},
		{"a failed worker", checked, launch{Script: good + "; agentflow report done; exit 7"}, failed, "exited with status 7", "", true},
		{"a pass on an ignored file", checked, launch{Script: "echo wrong > src/a; echo good > src/x.log"}, failed, "the check", "1 0", true},
		{"a blocked worker", checked, launch{Script: good + "; agentflow report blocked why"}, blocked, "the worker reports: why", "", true},
		{"a control file", checked, launch{Script: good + "; echo {} > src/.mcp.json"}, blocked, "control files were created", "", true},
		{"no checks", "write: src/\n", launch{Script: good}, blocked, "no checks, so nothing proves the work", "", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t, c.manifest, ".gitignore", "*.log\n", "src/a", "bad\n", "src/b", "same\n").inGit().with(first())
			r := p.start(c.launch).ends(c.ending, c.reason)
			var statuses []string
			for _, ran := range r.Checks {
				statuses = append(statuses, fmt.Sprint(ran.Status))
			}
			want(t, "the checks", strings.Join(statuses, " "), c.checks)
			want(t, "the work is on a branch", p.branches() == "agentflow/t-1", c.kept)

			stored := p.tasks.Get("t-1")
			want(t, "the task is proved", stored.Proved(), c.ending == done)
			if c.ending == done {
				p.wantTask("t-1", `closed "writer" attempts=1 comments=1`)
				want(t, "the proved commit", stored.Evidence.Work.Commit, p.git("rev-parse", "agentflow/t-1"))
				wantText(t, "the close reason", stored.CloseReason, "Changed: src/a (commit "+r.Commit.ID)
				return
			}
			p.wantTask("t-1", `blocked "" attempts=0 comments=1`)
			wantText(t, "the comment", stored.LastAttempt().Reason, c.reason)
			wantText(t, "the next step", r.Next, "agentflow launch t-1 --retry")
		})
	}
}

func TestSuccessDoesNotCloseATaskByItself(t *testing.T) {
	const manifest = "write: out\nchecks: grep good out\nwait: {success: {output: FINISHED}, interval: 50ms%s}\n"
	for _, c := range []struct {
		name, wait, script string
		ending             ending
		reason             string
		status             task.Status
	}{
		{
			"a report comes later", "", "echo good > out; echo FINISHED; sleep 1; agentflow report done; sleep 300",
			done, "the success predicate held and every check passed", task.Closed,
		},
		{"no report comes", ", silence: 1s", "echo good > out; echo FINISHED; sleep 300", timedOut, "", task.Blocked},
		{"a check fails", "", "echo bad > out; agentflow report done; echo FINISHED; sleep 300", failed, "the check `grep good out` failed", task.Blocked},
		{"only a report comes", "", "echo good > out; agentflow report done", failed, "never held", task.Blocked},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t, fmt.Sprintf(manifest, c.wait)).inGit().with(first())
			p.start(launch{Script: c.script}).ends(c.ending, c.reason)
			want(t, "the task", p.tasks.Get("t-1").Status, c.status)
		})
	}
}

// In each case the second launch does not close the task, and the third does.
func TestEarlierWorkDoesNotCloseATaskByItself(t *testing.T) {
	const work = "echo x >> src/a"
	for _, c := range []struct {
		name          string
		earlier       launch
		earlierEnding ending
		// spoil comes before the second launch, and mend before the third.
		spoil, mend func(p *project, worktree string)
		script      string
		ending      ending
		reason      string
	}{
		{
			name: "a reopened task needs new work", earlier: launch{Script: work}, earlierEnding: done,
			spoil:  func(p *project, _ string) { p.setStatus("t-1", task.Open) },
			script: "true", ending: failed, reason: "changed nothing since the task was last closed",
		},
		{
			name:    "work outside what the task owns now",
			earlier: launch{Script: "echo x >> docs/a; exit 1", Write: []string{"docs"}}, earlierEnding: failed,
			script: work, ending: blocked, reason: "does not own now: docs/a",
			mend: func(p *project, worktree string) {
				p.git("-C", worktree, "checkout", "main", "--", "docs")
				p.git("-C", worktree, "commit", "-q", "-m", "undo")
			},
		},
		{
			name: "a file that the branch lacks", earlier: launch{Script: work + "; exit 1"}, earlierEnding: failed,
			spoil:  func(p *project, worktree string) { writeFile(p.t, worktree+"/docs/new", "") },
			script: work, ending: blocked, reason: "not committed: docs/new",
			mend: func(p *project, worktree string) { p.git("-C", worktree, "clean", "-qf", "docs") },
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t, "write: src\nchecks: test -s src/a\n", "src/a", "", "docs/a", "").inGit().with(first())
			worktree := p.start(c.earlier).ends(c.earlierEnding, "").Commit.Worktree
			if c.spoil != nil {
				c.spoil(p, worktree)
			}
			p.start(launch{Script: c.script, Retry: true}).ends(c.ending, c.reason)
			if c.mend != nil {
				c.mend(p, worktree)
			}
			p.start(launch{Script: work, Retry: true}).ends(done, "")
		})
	}
}
