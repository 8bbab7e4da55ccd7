package main

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/workflow/status/runs"
)

func (p *project) shown(args ...string) (a runs.Account) {
	p.t.Helper()
	c := p.start(append([]string{"runs", "show", "--json"}, args...)...).exits(0)
	check(p.t, json.Unmarshal([]byte(c.stdout.String()), &a))
	return a
}

func TestStopOfASuspendedOrDeadLauncher(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	c := p.start("launch", "--", "sh", "-c", "echo READY; read go").await("READY").signal(syscall.SIGSTOP)
	p.start("runs", "stop", "--timeout", "200ms").exits(1).await("[run-busy]")
	c.signal(syscall.SIGKILL).exits(-1)
	p.start("runs", "stop").exits(0).await("dead: its launcher died").await("agentflow runs recover")
}

func TestLogsFollowUntilTheEnd(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	c := p.start("launch", "--", "sh", "-c", `echo READY; read go; printf 'then \033[2J\r'`).await("READY")
	follow := p.start("runs", "logs", "-f").await("READY")
	want(t, "without -f", p.start("runs", "logs").exits(0).output(), "READY\n")
	want(t, "-f has ended early", follow.over(), false)
	c.send("go").exits(0)
	want(t, "with -f", follow.exits(0).output(), "READY\n"+`then \x1b[2J\r`)
	want(t, "as JSON", strings.HasPrefix(p.start("runs", "logs", "--json").exits(0).output(), `{"run":"`+p.shown().Run+`","text":"READY\n`), true)
}
