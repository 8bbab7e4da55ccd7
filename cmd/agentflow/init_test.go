package main

import (
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestInitWithoutAnAgent(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.env = append(p.env, "PATH=/nowhere")
	p.start("init", "--beads").exits(1).await("created agentflow.yaml").await("npm install -g").await("[bd-missing]")
	p.start("launch", "--", "/bin/sh", "-c", ": >new").exits(0)
}

func TestInitPointsToWhatNeedsAReview(t *testing.T) {
	t.Parallel()
	p := newProject(t, ".claude/skills/a/SKILL.md", skill("a"))
	p.start("init").exits(0).await("agentflow assets review")
	p.start("assets", "pin", "a").exits(0)
	want(t, "still pointed to", strings.Contains(p.start("init").exits(0).output(), "assets review"), false)
}

func TestInitAsksOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.start("init").exits(0).await("then run: agentflow launch --prompt")
	want(t, "rules unasked", p.has("AGENTS.md"), false)
	for _, answer := range []string{"n", "y"} {
		control, tty, err := pty.Open()
		check(t, err)
		c := p.command("init")
		c.Stdin, c.input = tty, control
		c.start().await("AGENTS.md? [y/N]").send(answer).exits(0)
		check(t, tty.Close())
		want(t, "rules after "+answer, p.has("AGENTS.md"), answer == "y")
	}
}

func TestInitTakesTheWorkersCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t, "src/a", "")
	p.start("init", "./worker.sh").exits(exitUsage).await("after --")
	p.start("init", "--provider", "codex", "--", "true").exits(exitUsage).await("either")
	p.start("init", "--", "echo", "\xff").exits(exitError).await("not UTF-8")
	want(t, "a manifest after a refusal", p.has("agentflow.yaml"), false)
	p.start("init", "--", "printf", "<%s>", `a: "b" #c`, "*", "010", `é\`).exits(0).await("then run: agentflow launch\n")
	p.start("launch").exits(0).await(`<a: "b" #c><*><010><é\>`)
}
