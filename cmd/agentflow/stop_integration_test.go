//go:build integration

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentflow/launcher"
)

// family starts two children that would outlive it: one ignores SIGTERM, and
// one has a session of its own. Perl does that on macOS too, which has no setsid.
const family = `exec 9<&0
(trap '' TERM; exec sleep 300) &
perl -MPOSIX -e 'setsid; $| = 1; print "READY\n"; sleep 300' &
`

func TestNormalExitEndsChildren(t *testing.T) {
	t.Parallel()
	c := newProject(t).start("launch", "--", "sh", "-c", family+"read go").await("READY")
	want(t, "alive while it runs", c.alive(), true)
	c.send("go").exits(0).leavesNoProcess()
}

func TestDeadline(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.start("launch", "--deadline", "1m", "--", "sleep", "1.5").exits(0)
	for _, script := range []string{"exec 9<&0; sleep 300 & sleep 300", family + "trap 'exit 0' TERM; wait"} {
		r := p.start("launch", "--json", "--deadline", "1s", "--", "sh", "-c", script).exits(124).leavesNoProcess().result()
		want(t, "state", r.State, launcher.Stopped)
		want(t, "reason", r.Reason, "the worker ran past the deadline of 1s")
	}
}

func TestSignalsReleaseTheTask(t *testing.T) {
	t.Parallel()
	// This worker would pass, and exits 0 when it is told to stop.
	p := newProject(t, "agentflow.yaml", "command: [sh, work.sh]\nwrite: out\nchecks: test -s out\n",
		"work.sh", "exec 9<&0; sleep 300 & trap 'exit 0' TERM; echo $AGENTFLOW_RUN > out; echo READY; read go; exit 0\n").withTasks(true, "t-1")
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		r := p.start("launch", "t-1", "--json").await("READY").signal(s).exits(128 + int(s)).leavesNoProcess().result()
		want(t, "outcome", fmt.Sprint(r.State, " ", r.Reason, r.Checks), "stopped interrupted[]")
		want(t, "the work on the branch", p.git("show", "agentflow/t-1:out"), r.Run)
	}
	task := p.task("t-1")
	want(t, "task", fmt.Sprintf("%s %q %d", task.Status, task.Assignee, task.Metadata.Agentflow.Attempts), `open "" 0`)
	p.start("launch", "t-1").await("READY").send("go").exits(0)
}

func TestSignalDuringChecksClosesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "command: echo x > out\nwrite: out\nchecks: sh check.sh\n",
		"check.sh", "trap 'exit 0' TERM; echo READY; sleep 300 & wait\n").withTasks(false, "t-1")
	p.start("launch", "t-1").await("READY").signal(syscall.SIGINT).exits(130)
	want(t, "status", p.task("t-1").Status, "open")
}

func TestKilledLauncherLeavesNoProcessOrPlaceholder(t *testing.T) {
	t.Parallel()
	p := newProject(t, "README", "hello\n")
	commitAll(t, p.dir)
	for _, grant := range []string{".", "absent"} {
		c := p.start("launch", "--write", grant, "--", "sh", "-c", `echo "inside=[$(git status --porcelain --ignored 2>&1)]"`+"\n"+family+"wait")
		c.await("READY").await("inside=[]")
		want(t, "git status during the run", p.git("status", "--porcelain", "--ignored"), "")
		want(t, "alive before the kill", c.alive(), true)
		c.signal(syscall.SIGKILL).exits(-1).leavesNoProcess()
		want(t, "git status afterwards", p.git("status", "--porcelain", "--ignored"), "")
	}
}

func TestNextAttemptSweepsForAKilledLauncher(t *testing.T) {
	t.Parallel()
	inBothPlaces(t, func(t *testing.T, inGit bool) {
		p := newProject(t, "agentflow.yaml", "command: [sh, work.sh]\nwrite: .\nchecks: test -s kept\n", "AGENTS.md", "ours\n", "work.sh", `
			if test -e kept; then test -e AGENTS.md && ! test -e .mcp.json && ! test -e deep/.git && echo again >> kept; exit; fi
			echo work > kept; mkdir deep
			{ echo {} > .mcp.json && mkdir deep/.git && echo planted; } 2>/dev/null
			echo READY; read go`).withTasks(inGit, "t-1")
		first := p.start("launch", "t-1").await("READY").signal(syscall.SIGKILL).exits(-1).leavesNoProcess()

		// The refusal's advice leads on.
		p.start("launch", "t-1").exits(125).await("agentflow launch t-1 --retry")
		p.start("launch", "t-1", "--retry").exits(0)
		records, err := filepath.Glob(p.state + "/quarantine/*/record.json")
		check(t, err)
		// Seatbelt can forbid creating them in the first place.
		want(t, "quarantine records", len(records), 2*strings.Count(first.stdout.String(), "planted"))
		want(t, "unsettled runs", len(filesIn(t, p.state+"/unsettled")), 0)
	})
}
