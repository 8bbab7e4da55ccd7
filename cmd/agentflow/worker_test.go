//go:build integration

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"agentflow/internal/run"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workflow/scheduler"
)

// pullProject has the epic t-g, whose children are given as rows for AddTasks.
func pullProject(t *testing.T, inGit bool, manifest string, children ...string) *project {
	rows := []string{`t-g "issue_type": "epic"`}
	for _, child := range children {
		id, more, _ := strings.Cut(child, " ")
		rows = append(rows, id+" "+strings.TrimPrefix(more+`, "dependencies": [{"depends_on_id": "t-g", "type": "parent-child"}]`, ", "))
	}
	p := newProject(t, "agentflow.yaml", manifest, "out/keep", "").withTasks(inGit, rows...)
	check(t, os.Mkdir(p.root+"/gate", 0o755))
	return p
}

// gatedWorker notes each start, and ends once the project's gate is open.
const gatedWorker = `
command: echo started >> out/$AGENTFLOW_TASK; echo working; until [ -e "$GATE/open" ]; do sleep 0.05; done
write: [out/]
checks: "true"
budget: {attempts: 2}
`

func (p *project) pull(args ...string) *call {
	gate := p.root + "/gate"
	return p.command(append([]string{"worker", "pull", "--root=t-g", "--json", "--backoff=1ms", "--read=" + gate, "--env=GATE=" + gate}, args...)...)
}

func (p *project) openGate() { check(p.t, os.WriteFile(p.root+"/gate/open", nil, 0o644)) }

// awaitWorkers returns once this many live runs have a worker at the gate.
func (p *project) awaitWorkers(count int) {
	p.t.Helper()
	eventually(p.t, "the workers have started", func() bool {
		runs, _ := run.Unsettled(p.state)
		runs = slices.DeleteFunc(runs, func(r string) bool {
			log, _ := os.ReadFile(filepath.Join(p.state, "runs", r, "output.log"))
			live, _ := run.Live(p.state, r)
			return !live || len(log) == 0
		})
		return len(runs) == count
	})
}

// ends is exits for a pull, which may be many launches long.
func (c *call) ends(status int) *call {
	c.t.Helper()
	select {
	case <-c.ended:
	case <-time.After(4 * patience):
	}
	return c.exits(status)
}

func (c *call) pulled() (runs []scheduler.Run) {
	for line := range strings.Lines(c.stdout.String()) {
		runs = append(runs, scheduler.Run{})
		check(c.t, json.Unmarshal([]byte(line), &runs[len(runs)-1]))
	}
	return runs
}

// states gives each line's task and state, with a mark if the task is parked.
func (c *call) states() string {
	var all []string
	for _, r := range c.pulled() {
		all = append(all, strings.TrimSpace(r.Task+" "+string(r.State)+map[bool]string{true: "!"}[r.Parked]))
	}
	return strings.Join(all, ", ")
}

func (p *project) standings(ids ...string) string {
	var all []string
	for _, task := range testenv.Tasks(p.t, p.dir, ids...) {
		all = append(all, fmt.Sprint(task.Status, " ", task.Metadata.Agentflow.Attempts))
	}
	return strings.Join(all, ", ")
}

func TestPullParksWhatFailsAndGoesOn(t *testing.T) {
	t.Parallel()
	const manifest = "command: '[ $AGENTFLOW_TASK = t-1 ] || touch out/$AGENTFLOW_TASK'\nwrite: [out/]\nchecks: 'true'\nbudget: {attempts: 2}\n"
	p := pullProject(t, false, manifest+"inputs: [spec.md]\n", `t-1 "priority": 0`, `t-2 "priority": 1, "metadata": {"inputs": "lost.md"}`,
		`t-3 "priority": 2, "labels": ["needs:shell-write"], "title": "--three \u001b[2J"`, `t-4 "assignee": "other"`)
	config := p.root + "/home/.config/agentflow"
	check(t, errors.Join(os.MkdirAll(config, 0o700), os.WriteFile(config+"/config.yaml", []byte("notify: cat >> told\n"), 0o600)))

	// The project's missing input parks no task, and t-2's own does.
	want(t, "with no spec.md", p.pull().start().ends(125).states(), "t-1 refused")
	p.write("spec.md", "")
	want(t, "a heartbeat", p.pull("--once").start().ends(1).states(), "t-1 failed")
	c := p.pull("--capability=shell-wrte").start().ends(1).await(`did you mean \"shell-write\"?`)
	// Beads rounds a time to the second, so the back-off may put t-1 second.
	want(t, "a loop", strings.Replace(c.states(), "t-2 refused!, t-1 failed!", "t-1 failed!, t-2 refused!", 1), "t-1 failed!, t-2 refused!, failed")
	p.start("beads", "explain", "t-2").ends(0).await("lost.md")
	c = p.start("worker", "pull", "--root=t-g", "--capability=shell-write").ends(0).await(`t-3 (--three \x1b[2J) done`).await("t-4 (about t-4) is assigned to other")
	want(t, "escape codes or a bell in a log", strings.ContainsAny(c.output(), "\x1b\a"), false)
	want(t, "tasks", p.standings("t-1", "t-2", "t-3", "t-4"), "blocked 0, blocked 0, closed 1, open 0")

	told, err := os.ReadFile(config + "/told")
	check(t, err)
	var alerts []string
	for line := range strings.Lines(string(told)) {
		var a scheduler.Alert
		check(t, json.Unmarshal([]byte(line), &a))
		alerts = append(alerts, a.Event+":"+a.Task)
	}
	slices.Sort(alerts)
	want(t, "alerts", strings.Join(alerts, " "), "done:t-3 stuck: stuck:t-1 stuck:t-1 stuck:t-2")
}

func TestPullersRaceForOneTask(t *testing.T) {
	t.Parallel()
	p := pullProject(t, false, gatedWorker, "t-1")
	p.openGate()
	var calls []*call
	for n := range 8 {
		c := p.pull("--once")
		// Pairs share a state folder, so both the machine's locks and the claim decide.
		c.Env = append(slices.Clip(c.Env), fmt.Sprintf("XDG_STATE_HOME=%s/state%d", p.root, n/2))
		calls = append(calls, c.start())
	}
	var states []string
	for _, c := range calls {
		states = append(states, c.ends(0).states())
	}
	slices.Sort(states)
	want(t, "results", strings.Join(states, " "), strings.Repeat("idle ", 7)+"t-1 done")
	starts, err := os.ReadFile(p.dir + "/out/t-1")
	check(t, err)
	want(t, "starts", string(starts), "started\n")
}

func TestPullIsInterruptedThenKilled(t *testing.T) {
	t.Parallel()
	p := pullProject(t, true, gatedWorker, "t-1", "t-2")
	c := p.pull("--jobs=2").start()
	p.awaitWorkers(2)
	want(t, "results", strings.Count(c.signal(syscall.SIGINT).ends(130).states(), "stopped"), 2)
	want(t, "after Ctrl-C", p.standings("t-1", "t-2"), "open 0, open 0")

	c = p.pull("--jobs=2").start()
	p.awaitWorkers(2)
	c.signal(syscall.SIGKILL).ends(-1)
	testenv.BD(t, p.dir, "close", "--force", "t-2")
	p.openGate()
	want(t, "the next pull", p.pull().start().ends(0).await("task t-2 is not held by it").states(), "t-1 done")
	want(t, "afterwards", p.standings("t-1", "t-2"), "closed 2, closed 1")
	want(t, "the work of all three runs", p.git("show", "agentflow/t-1:out/t-1"), "started\nstarted\nstarted")
	left, err := run.Unsettled(p.state)
	check(t, err)
	want(t, "runs left to recover", len(left), 0)
}

func TestPullGoesOnFromNoRunThatAPersonShouldSee(t *testing.T) {
	t.Parallel()
	manifest := strings.Replace(gatedWorker, "command: ", "command: test $AGENTFLOW_TASK != t-3 || touch out/.mcp.json; ", 1)
	p := pullProject(t, true, manifest, `t-1 "priority": 0`, `t-2 "metadata": {"agentflow": {"version": 1, "attempts": 1}}, "updated_at": "2020-01-01T00:00:00Z"`, "t-3")
	c := p.pull("--jobs=3").start()
	p.awaitWorkers(3)
	p.start("runs", "stop", "t-1").ends(0)
	want(t, "a run that a person stopped", c.await(`"parked":true`).states(), "t-1 stopped!")
	c.signal(syscall.SIGKILL).ends(-1)
	// t-2 was on its last attempt, and t-3's worker has left a control file.
	want(t, "the next pull", p.pull().start().ends(0).await("control-file-created").states(), "idle")
	want(t, "tasks", p.standings("t-1", "t-2", "t-3"), "blocked 0, blocked 2, blocked 1")
}

func TestPullOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	p := pullProject(t, false, gatedWorker, "t-1", "t-2")
	down := p.root + "/down"
	script := fmt.Sprintf("#!/bin/sh\n[ ! -e %s ] || { echo connection refused >&2; exit 1; }\nexec %s \"$@\"\n", down, testenv.Tool(t, "bd"))
	check(t, errors.Join(os.Mkdir(p.root+"/bin", 0o755), os.WriteFile(p.root+"/script", []byte(script), 0o644)))
	// A program that this process has written may be busy in the forks of other tests.
	check(t, exec.Command("install", p.root+"/script", p.root+"/bin/bd").Run())
	p.env = append(p.env, "PATH="+p.root+"/bin:"+os.Getenv("PATH"))

	c := p.pull("--outage=10m").start()
	p.awaitWorkers(1)
	check(t, os.WriteFile(down, nil, 0o644))
	p.openGate()
	c.await("trying again for 10m")
	other := p.pull("--once", "--outage=1ms").start().ends(1).await("connection refused")
	want(t, "a pull that gives up", other.states(), "failed")
	want(t, "meanwhile", p.standings("t-1", "t-2"), "in_progress 1, open 0")
	check(t, os.Remove(down))
	want(t, "a pull that waits", c.ends(0).states(), "t-1 done, t-2 done")
	want(t, "afterwards", p.standings("t-1", "t-2"), "closed 1, closed 1")
}

func TestPullPausesAProvider(t *testing.T) {
	t.Parallel()
	const manifest = "command: touch out/a\nwrite: [out/]\nchecks: 'true'\nstages: {review: {provider: claude, command: []}}\n"
	p := pullProject(t, true, manifest, "t-1")
	server := p.withModel("claude", modeltest.Fail(429, "Retry-After", "3600"))
	review := func(actor string) *call { return p.pull("--once", "--stage=review", "--actor="+actor).start() }
	want(t, "the writer", p.pull("--once", "--actor=w").start().ends(0).states(), "t-1 done")
	want(t, "the writer as a reviewer", review("w").ends(0).await("is a review of work by w").states(), "idle")

	want(t, "another reviewer", review("r").ends(124).await("claude is paused until").states(), "t-g stopped")
	asked := len(server.Requests())
	want(t, "the next heartbeat", review("r").ends(0).await("provider-paused").states(), "idle")
	want(t, "requests while paused", len(server.Requests()), asked)
	want(t, "the review", p.standings("t-g"), "open 0")
	want(t, "it has evidence", strings.Contains(testenv.BD(t, p.dir, "show", "--json", "t-g"), "agentflow_evidence"), false)
}

func TestPullOnATerminal(t *testing.T) {
	t.Parallel()
	control, tty, err := pty.Open()
	check(t, err)
	defer control.Close()
	defer tty.Close()
	p := pullProject(t, false, "command: echo \"You've hit your usage limit.\"\nwrite: [out/]\n", `t-1 "title": "\u001b[2J"`, "t-2")
	c := p.command("worker", "pull", "--root=t-g")
	c.Stdout, c.Stderr = tty, tty
	go func() { _, _ = io.Copy(&c.stdout, control) }()
	c.start().await("\x1b[?7lt-1 ").await("\a").await("the command for the stage code of t-g is paused")
	want(t, "the title cleared the screen", strings.Contains(c.signal(syscall.SIGTERM).ends(143).output(), "\x1b[2J"), false)
	want(t, "tasks", p.standings("t-1", "t-2"), "blocked 0, open 0")
}

func TestPullUsage(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, args := range []string{"t-g", "--root=", "--stage=ci", "--stage=CI", "--actor=", "--jobs=0", "--max-tasks=0", "--once --jobs=2", "--backoff=0"} {
		p.pull(strings.Fields(args)...).start().ends(2)
	}
}

func TestAKilledPullsActorDoesNotReviewTheWork(t *testing.T) {
	t.Parallel()
	p := pullProject(t, true, gatedWorker, "t-1")
	c := p.pull("--actor=first").start()
	p.awaitWorkers(1)
	c.signal(syscall.SIGKILL).ends(-1)
	p.openGate()
	want(t, "another writer", p.pull("--once", "--actor=second").start().ends(0).states(), "t-1 done")
	want(t, "the first as a reviewer", p.pull("--once", "--stage=review", "--actor=first").start().ends(0).await("is a review of work by").states(), "idle")
}
