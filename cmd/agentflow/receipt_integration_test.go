//go:build integration

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"agentflow/internal/receipt"
	"agentflow/internal/testkit/modeltest"
)

func TestAnAgentsReceiptNamesItsModelAndAssets(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "provider: claude\nmodel: claude-sonnet-4-5\nwrite: src\nhide: unvetted/\nchecks: test -s src/a\n", "src/a", "",
		"AGENTS.md", "MARK-instructions\n", ".agents/skills/pinned/SKILL.md", skill("pinned"), ".agents/skills/unvetted/SKILL.md", skill("unvetted"))
	p.start("assets", "pin", "pinned").exits(0)
	p.withTasks(true, `t-1 "description": "MARK-task"`)
	server := p.withModel("claude", modeltest.Retried("echo fixed > src/a && agentflow report done --summary MARK-summary"), modeltest.Say("MARK-answer"))
	result := p.start("launch", "t-1", "--json", "--prompt", "MARK-prompt").exits(0).result()

	r, err := receipt.Open(receipt.Find(p.git("log", "-1", "--format=%B", "agentflow/t-1"))[0])
	check(t, err)
	lock, err := os.ReadFile(p.dir + "/agentflow.lock")
	check(t, err)
	want(t, "agent", r.Agent, receipt.Agent{Name: "claude", Version: result.Agent.Version, Model: "claude-sonnet-4-5"})
	want(t, "hosts", fmt.Sprint(r.Hosts), "["+strings.TrimPrefix(server.URL, "http://")+"]")
	want(t, "lock file", r.Lock, fmt.Sprintf("sha256:%x", sha256.Sum256(lock)))
	want(t, "assets", fmt.Sprint(r.Assets), fmt.Sprintf("[{.agents/skills/pinned %s}]", p.review("pinned").Digest))
	for _, private := range []string{"MARK", madeUpKey, p.root} {
		want(t, "the statement holds "+private, strings.Contains(string(r.Bundle().Envelope.Payload), private), false)
	}
}
