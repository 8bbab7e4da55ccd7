//go:build integration

package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/ui"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

// waiter does work that would pass, and ends once it is given a line.
func waiter(t *testing.T, inGit bool, rows ...string) *project {
	return newProject(t, "agentflow.yaml", "command: [sh, work.sh]\nwrite: out\nchecks: test -s out/work\n", "out/.keep", "",
		"work.sh", "echo $AGENTFLOW_RUN >> out/work; echo READY; read go\n").withTasks(inGit, rows...)
}

// wantTask compares the state of t-1.
func (p *project) wantTask(state string) {
	p.t.Helper()
	task := p.task("t-1")
	owner, _, _ := strings.Cut(task.Assignee, "/")
	want(p.t, "the task", fmt.Sprintf("%s %q attempts=%d comments=%d", task.Status, owner, task.Metadata.Agentflow.Attempts, len(task.Comments)), state)
}

// around returns the project with a bd that runs script the first time that its
// arguments match pattern. There, `bd "$@"` makes the call that was meant.
func (p *project) around(pattern, script string) *project {
	dir, genuine := p.t.TempDir(), testenv.Tool(p.t, "bd")
	check(p.t, os.WriteFile(dir+"/bd", fmt.Appendf(nil, "#!/bin/sh\nbd() { %s \"$@\"; }\ncase \"$*\" in %s) if mkdir \"$0.done\" 2>/dev/null; then\n%s\nexit; fi;; esac\nexec %[1]s \"$@\"\n",
		ui.Word(genuine), pattern, script), 0o755))
	other := *p
	other.env = append([]string{"PATH=" + dir + ":" + strings.TrimPrefix(p.env[0], "PATH=")}, p.env[1:]...)
	return &other
}

func TestNextLaunchRecoversAndGoesOn(t *testing.T) {
	t.Parallel()
	p := waiter(t, true, `t-1 "assignee":"operator"`)
	first := p.crash("t-1")
	want(t, "state", p.shown().State, "dead")
	// A launch without a task runs no bd.
	p.around("*", "echo > "+p.dir+"/called").start("launch", "--", "sh", "-c", "echo > out/work").exits(0).await("still needs recovery")
	want(t, "bd was called", p.has("called"), false)
	want(t, "the work on the branch", p.git("show", "agentflow/t-1:out/work"), first)

	r := p.start("launch", "t-1", "--retry", "--json").send("go").exits(0).result()
	want(t, "recovered", fmt.Sprint(len(r.Recovered), r.Recovered[0].Status, r.Recovered[0].Changed), "1blocked[out/work]")
	want(t, "both attempts' work", p.git("show", "agentflow/t-1:out/work"), first+"\n"+r.Run)
	want(t, "state", p.shown(first).State, "recovered")
}

func TestBeadsCommandsDoNotUseAStoreThatADeadWorkerMade(t *testing.T) {
	t.Parallel()
	p := newProject(t, "sub/agentflow.yaml", "command: mkdir .beads; echo {} > .beads/metadata.json; echo READY; read go\nwrite: .\n").withTasks(false, "t-1")
	p.dir += "/sub"
	p.crash("t-1", "--in-place")
	want(t, "the worker's store is there", p.has(".beads"), true)
	p.start("beads", "explain", "t-1").exits(0).await("[control-file-created]").await("its launcher is gone")
	want(t, "the worker's store is there", p.has(".beads"), false)

	// What the sweep found then still reaches the task.
	_, found := p.recover(0)
	want(t, "findings", found, "control-file-created")
	want(t, "the task names it", strings.Contains(testenv.BD(t, p.root+"/p", "comments", "--json", "t-1"), "Risks: .beads"), true)
}

func TestDeadRunUsesAnAttempt(t *testing.T) {
	t.Parallel()
	p := waiter(t, false, "t-1")
	p.crash("t-1")
	both := []*call{p.start("runs", "recover"), p.start("runs", "recover", "t-1")}
	want(t, "recoveries that acted", strings.Count(both[0].exits(0).output()+both[1].exits(0).output(), "is blocked"), 1)
	p.wantTask(`blocked "" attempts=1 comments=1`)
	testenv.BD(t, p.dir, "update", "t-1", "--status", "open")
	want(t, "findings", codes(p.start("launch", "t-1", "--json").exits(125).result()), "attempts-used")
}

func TestKillBetweenTwoWrites(t *testing.T) {
	t.Parallel()
	const after = `bd "$@"; kill -9 $PPID`
	for name, c := range map[string]struct{ pattern, state string }{
		"after the claim":   {"*' update '*", `open "" attempts=0 comments=1`},
		"after the close":   {"*' close '*", `closed "operator" attempts=1 comments=1`},
		"after the comment": {"*' comments add '*", `closed "operator" attempts=1 comments=1`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := waiter(t, true, "t-1")
			p.around(c.pattern, after).start("launch", "t-1").send("go").exits(-1)
			p.recover(0)
			p.wantTask(c.state)
			if name == "after the close" {
				testenv.BD(t, p.dir, "reopen", "t-1")
				p.start("launch", "t-1", "--retry", "--", "true").exits(1).await("changed nothing since the task was last closed")
			}
		})
	}
}

func TestKilledRecoveryIsRecovered(t *testing.T) {
	t.Parallel()
	p := waiter(t, false, "t-1")
	p.crash("t-1")
	for _, pattern := range []string{"*' update '*", "*' comments add '*"} {
		p.around(pattern, `bd "$@"; kill -9 $PPID`).start("runs", "recover").exits(-1)
	}
	p.recover(0)
	p.wantTask(`blocked "" attempts=1 comments=1`)
}

func TestRecoveryWaitsForTheDeadLaunchersBd(t *testing.T) {
	t.Parallel()
	// A launcher can die before or after it has written bd's input.
	for name, c := range map[string]struct{ input, answer, reason, state string }{
		"with its input":    {"input", "in_progress", "before the worker was started", `open "" attempts=0 comments=1`},
		"without its input": {os.DevNull, "invalid JSON", "is not held by it", `open "" attempts=0 comments=0`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := waiter(t, false, "t-1")
			late := fmt.Sprintf(`trap '' TERM PIPE; cd %s; cat > input; kill -9 $PPID; until test -e go; do sleep 0.1; done; bd "$@" < %s > said 2>&1`, ui.Word(p.root), c.input)
			p.around("*' update '*", late).start("launch", "t-1").exits(-1)
			recovery := p.start("runs", "recover").await("waiting for the processes of run")
			check(t, os.WriteFile(p.root+"/go", nil, 0o644))
			recovery.exits(0).await(c.reason)
			said := p.content("../said")
			want(t, fmt.Sprintf("bd's answer %q has %q", said, c.answer), strings.Contains(said, c.answer), true)
			p.wantTask(c.state)
		})
	}
}

func TestOutcomeWaitsForBeads(t *testing.T) {
	t.Parallel()
	p := waiter(t, false, "t-1")
	c := p.start("launch", "t-1").await("READY")
	database := p.dir + "/.beads/embeddeddolt"
	check(t, errors.Join(os.Rename(database, database+".away"), os.WriteFile(database, nil, 0o600)))
	c.send("go").exits(1).await("agentflow runs recover")
	_, found := p.recover(1)
	want(t, "findings", found, "beads-store-missing")
	want(t, "needs recovery", p.shown().NeedsRecovery, true)
	check(t, errors.Join(os.Remove(database), os.Rename(database+".away", database)))

	elsewhere := *p
	testenv.Store(t, p.root+"/tmp")
	elsewhere.env = append([]string{"BEADS_DIR=" + p.root + "/tmp/.beads"}, p.env...)
	_, found = elsewhere.recover(1)
	want(t, "findings in another store", found, "beads-store-changed")

	p.recover(0)
	p.wantTask(`closed "operator" attempts=1 comments=1`)
	runs, _ := p.recover(0)
	want(t, "runs left", len(runs), 0)
}

func TestRecoveryRemovesAnAgentsState(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "claude")
	p := newProject(t, "agentflow.yaml", "provider: claude\nwrite: out\n", "out/.keep", "")
	p.withModel("claude", modeltest.Shell("touch out/started; sleep 100"))
	c := p.start("launch", "--prompt", "work")
	eventually(t, "the agent is at work", func() bool { return c.over() || p.copyHas("out/started") })
	c.signal(syscall.SIGKILL).exits(-1)
	state := p.shown().Record + "/agent"
	want(t, "state before recovery", len(filesIn(t, state)) > 0, true)
	runs, _ := p.recover(0)
	want(t, "changed", fmt.Sprint(runs[0].Changed), "[out/started]")
	want(t, "state after recovery", len(filesIn(t, state)), 0)
}
