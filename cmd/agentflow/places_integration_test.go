//go:build integration

package main

import (
	"syscall"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// Each worker writes its task's id to the files that it is told, once it is told.
const heldWorker = "command: echo STARTED; read files; for f in $files; do echo $AGENTFLOW_TASK >> $f; done\nwrite: [a, b]\nchecks: 'true'\n"

func TestWhatWasCheckedBeforeTheWaitIsCheckedAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", heldWorker, "a/f", "", "a/spec", "", "b/f", "").
		withTasks(false, "t-closed", `t-input "metadata":{"inputs":["a/spec"]}`, "t-stopped")
	holder := p.start("launch", "--", "sh", "-c", "echo STARTED; read go; rm a/spec").await("STARTED")
	p.start("launch", "--", "true").exits(0) // Plain commands do not wait for each other.
	var waiting []*call
	for _, id := range []string{"t-closed", "t-input", "t-stopped"} {
		waiting = append(waiting, p.start("launch", id, "--json").await("waiting for run "))
	}
	waiting[2].signal(syscall.SIGINT).exits(130)
	want(t, "comments on the interrupted task", len(p.task("t-stopped").Comments), 0)
	testenv.BD(t, p.dir, "close", "t-closed")
	holder.send("go").exits(0)
	want(t, "the closed task", codes(waiting[0].exits(125).result()), "task-closed")
	want(t, "the task whose input went", codes(waiting[1].exits(125).result()), "input-missing")
}

func TestAKilledHolderIsSweptBeforeTheNextStarts(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", heldWorker, "a/f", "", "b/f", "").withTasks(false, "t-1")
	holder := p.start("launch", "--", "sh", "-c", "echo STARTED; read go; mkdir a/.vscode; echo PLANTED; read go").await("STARTED")
	next := p.start("launch", "t-1", "--json").await("waiting for run ")
	holder.send("go").await("PLANTED").signal(syscall.SIGKILL).exits(-1)
	next.await("STARTED")
	want(t, "the planted folder is there", p.has("a/.vscode"), false)
	want(t, "findings", codes(next.send("a/f").exits(0).result()), "")
}

func TestRetireWaitsForRecovery(t *testing.T) {
	t.Parallel()
	// On Linux a single granted file is staged, so the worktree looks clean.
	p := newProject(t, "agentflow.yaml", "command: echo work > out; echo STARTED; read go\nwrite: out\n", "out", "").withTasks(true, "t-1")
	c := p.start("launch", "t-1").await("STARTED")
	p.start("worktree", "retire", "t-1").exits(1).await("a launch is working on t-1")
	c.signal(syscall.SIGKILL).exits(-1)
	p.start("worktree", "retire", "t-1").exits(1).await("is not recovered")
	p.start("runs", "recover").exits(0)
	p.start("worktree", "retire", "t-1").exits(1).await("has work that is not in main")
}
