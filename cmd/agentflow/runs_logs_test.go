//go:build integration

package main

import (
	"strings"
	"testing"

	"agentflow/internal/testkit/modeltest"
)

func TestLogsShowAnAgentsSteps(t *testing.T) {
	eachAgent(t, func(t *testing.T, name string) {
		p := newProject(t, "agentflow.yaml", "provider: "+name+"\nwrite: [src/]\nchecks: echo checked\n", "src/a", "")
		p.withModel(name, modeltest.Retried("echo MARK-$((1+1)); exit 3"), modeltest.Say("All\ndone.\x1b[2J"))
		p.start("launch", "--prompt", "go").exits(0)
		steps := p.start("runs", "logs").exits(0).output()
		for _, part := range []string{"tool: ", "exit 3", "\n  | MARK-2\n", "\n  failed", "\nsays: All\n    done.\\x1b[2J\n", "\nended: completed\n", "\n[check] echo checked\nchecked\n"} {
			if !strings.Contains(steps, part) || strings.Contains(steps, "unreadable event") {
				t.Fatalf("want %q, and no unreadable event, in:\n%s", part, steps)
			}
		}
		want(t, "--raw has the events", strings.Contains(p.start("runs", "logs", "--raw").exits(0).output(), `"All\ndone.`), true)
		want(t, "--json has the events", strings.Contains(p.start("runs", "logs", "--json").exits(0).output(), `\"All\\ndone.`), true)

		const event = `{"type":"result"}`
		p.start("launch", "--no-checks", "--", "echo", event).exits(0)
		want(t, "a plain command's log", p.start("runs", "logs").exits(0).output(), event+"\n")
	})
}
