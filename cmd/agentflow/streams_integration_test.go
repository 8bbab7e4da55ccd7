//go:build integration

package main

import (
	"testing"
)

func TestClosedOutputDoesNotFailATask(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "command: seq 100000 && echo x > out\nwrite: out\nchecks: seq 100000\n").withTasks(false, "t-1")
	c := p.command("launch", "t-1")
	c.Stdout, c.Stderr = closedPipe(t), closedPipe(t)
	c.start().exits(0)
	want(t, "status", p.task("t-1").Status, "closed")
}
