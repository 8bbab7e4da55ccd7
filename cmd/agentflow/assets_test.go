package main

import (
	"strings"
	"testing"
)

func TestReviewAsksOnATerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "command: sh\n", ".agents/skills/a/SKILL.md", skill("a"), ".agents/skills/b/SKILL.md", skill("b"), ".agents/skills/c/SKILL.md", skill("c"))
	c := onTerminal(p.command("assets", "review"))
	c.shows("MARK-a").shows("Approve a as operator?").send("y").shows("Approve b").send("").shows("Approve c")
	// What is approved is what was on the screen.
	p.write(".agents/skills/c/late", "")
	c.send("yes").shows("digest-mismatch").shows("2 would still stop").exits(1)
	list := p.start("assets", "list").exits(0).output()
	want(t, "approved", strings.Count(list, " approved "), 1)
	want(t, "unreviewed", strings.Count(list, " unreviewed "), 2)
}
