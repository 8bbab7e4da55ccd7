//go:build integration

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/run/report"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workflow/status/explain"
)

// checkpoints lists those on t-1.
func (p *project) checkpoints() (found []string) {
	for _, c := range p.task("t-1").Comments {
		if strings.HasPrefix(c.Text, report.Heading) {
			found = append(found, c.Text)
		}
	}
	return found
}

func (p *project) explain(id string) (e explain.Explanation) {
	p.t.Helper()
	check(p.t, json.Unmarshal([]byte(p.start("beads", "explain", id, "--json").exits(0).stdout.String()), &e))
	return e
}

func TestAnotherAgentResumesFromTheCheckpoint(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "claude")
	testenv.Tool(t, "codex")
	const rest = "\nwrite: [src/]\nchecks: grep -q second src/a\n"
	p := newProject(t, "agentflow.yaml", "provider: claude"+rest, "src/a", "").withTasks(true, "t-1")
	first := p.withModel("claude", modeltest.Shell("echo first > src/a; echo MARK-conversation"),
		modeltest.Shell("agentflow report checkpoint --next-action MARK-next --changed-files src/a && sleep 100"))
	c := p.start("launch", "t-1", "--json").await("claimed t-1")
	eventually(t, "the checkpoint is on the task", func() bool { return c.over() || len(p.checkpoints()) > 0 })
	want(t, "the first state", string(c.signal(syscall.SIGTERM).exits(143).result().State), "stopped")
	want(t, "the first agent was told how", first.Received("agentflow report checkpoint --phase"), true)

	p.write("agentflow.yaml", "provider: codex"+rest)
	second := p.withModel("codex", modeltest.Shell("grep -q first src/a && echo second >> src/a && agentflow report done"), modeltest.Say("Done."))
	want(t, "provider", p.start("launch", "t-1", "--json").exits(0).result().Agent.Provider, "codex")
	want(t, "the second model got the checkpoint", second.Received("next action: MARK-next"), true)
	want(t, "the second model got the conversation", second.Received("MARK-conversation"), false)
	want(t, "the work", p.git("show", "agentflow/t-1:src/a"), "first\nsecond")
	want(t, "status", p.task("t-1").Status, "closed")
}

func TestFloodOfCheckpointsKeepsTheLastAccepted(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "role: planner\ncommand: sh flood.sh\n", "flood.sh",
		`n=0; while agentflow report checkpoint --next-action "step $((n+1))."; do n=$((n+1)); done; printf 'step %s.' $n`).withTasks(false, "t-1")
	c := p.start("launch", "t-1")
	<-c.ended
	c.exits(0).await("the last one is kept")
	last, _, _ := strings.Cut(c.stdout.String(), ".")
	stored := p.checkpoints()
	if len(stored) == 0 || len(stored) > 10 || !strings.Contains(stored[len(stored)-1], `"`+last+`."`) {
		t.Errorf("the worker got to %q, and the task has %q", last, stored)
	}
}

// failCheckpoints puts a bd on PATH that stores no checkpoint until undo is called.
func (p *project) failCheckpoints() (undo func()) {
	wrapper := filepath.Join(p.root, "bin", "bd")
	script := "#!/bin/sh\nbd=" + testenv.Tool(p.t, "bd") + "\ncase \"$*\" in *'comments add'*) ;; *) exec $bd \"$@\";; esac\n" +
		"text=$(cat); case $text in 'agentflow checkpoint'*) exit 1;; esac; printf %s \"$text\" | $bd \"$@\"\n"
	check(p.t, os.Mkdir(filepath.Dir(wrapper), 0o755))
	check(p.t, os.WriteFile(wrapper, []byte(script), 0o755))
	p.env[0] = strings.Replace(p.env[0], "PATH=", "PATH="+filepath.Dir(wrapper)+":", 1)
	return func() { check(p.t, os.Remove(wrapper)) }
}

func TestKilledLauncherLeavesItsCheckpointAndItsAttempt(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "write: out\nbudget: {attempts: 2}\n"+
		"command: agentflow report checkpoint --next-action MARK-next && echo sent && cat\n").withTasks(false, "t-1")
	undo := p.failCheckpoints()
	c := p.start("launch", "t-1").await("sent\n")
	want(t, "live", p.explain("t-1").Live, true)
	p.start("beads", "except", "t-1", "--reason", "no time").exits(1).await("held by the live run")

	c.signal(syscall.SIGKILL).exits(-1).leavesNoProcess()
	eventually(t, "the run is not live", func() bool { return !p.explain("t-1").Live })
	p.start("beads", "explain", "t-1").exits(0).await("(claimed; live session not established)").await("agentflow runs recover")
	want(t, "checkpoints before recovery", len(p.checkpoints()), 0)
	undo()
	p.start("runs", "recover").exits(0)
	want(t, "checkpoints after recovery", len(p.checkpoints()), 1)
	want(t, "the missing evidence", strings.Contains(p.explain("t-1").Reason, "its launcher died"), true)

	// The attempt that was killed still counts.
	testenv.BD(t, p.dir, "update", "t-1", "--status", "open")
	p.start("launch", "t-1", "--", "sh", "-c", `cat "$AGENTFLOW_BRIEF"`).exits(1).await("attempt 2 of 2").await("next action: MARK-next")
}

func TestAgentsErrorIsScreened(t *testing.T) {
	t.Parallel()
	const secret = "scripted failure" // the model server's error
	for variable, withheld := range map[string]bool{"DEPLOY_KEY=another value": false, "DEPLOY_KEY=" + secret: true} {
		p := newProject(t, "agentflow.yaml", "provider: codex\n").withTasks(false, "t-1")
		p.withModel("codex", modeltest.Fail(400))
		r := p.start("launch", "t-1", "--json", "--env", variable).exits(1).result()
		want(t, "the operator sees "+r.Reason, strings.Contains(r.Reason, secret), !withheld)
		want(t, variable+" is withheld", !strings.Contains(p.task("t-1").Comments[0].Text, secret), withheld)
	}
}
