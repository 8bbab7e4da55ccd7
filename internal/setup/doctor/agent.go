package doctor

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"agentflow/internal/agent"
	"agentflow/internal/base/finding"
	"agentflow/preflight"
)

// agent checks that an agent's CLI is installed, recent enough and signed in.
func (p project) agent(ctx context.Context, name string) (detail string, findings finding.List) {
	// A launch skips a copy of the CLI in the workspace. preflight.Agent does not know the
	// workspace, so check that first.
	adapter, _ := agent.For(name)
	if _, err := adapter.Find(os.Getenv("PATH"), p.workspace); err != nil {
		return "", finding.From(err)
	}
	status, findings := preflight.Agent(ctx, name)
	expiry := ""
	// Reading the Keychain may show a prompt, which is worth it only for an agent that the project uses.
	if status.Login != "" && (status.Login != agent.Unopened || slices.Contains(p.providers, name)) {
		login, err := adapter.Login(ctx, os.Getenv)
		if err == nil && login.Kind == agent.Unopened {
			login, err = login.Open(ctx)
		}
		findings = append(findings, finding.From(err)...)
		if err == nil {
			status.Login, expiry = login.Kind, describeExpiry(login)
		}
	}
	known := slices.DeleteFunc([]string{status.Version, status.File, status.Login, expiry}, func(s string) bool { return s == "" })
	return strings.Join(known, ", "), findings
}

// describeExpiry says when a login ends, and what to do if that is within a day. It returns "" if the
// login does not say.
func describeExpiry(login *agent.Login) string {
	if login.Expires().IsZero() {
		return ""
	}
	text := "expires at " + login.Expires().UTC().Format(time.RFC3339)
	if soon := login.CheckLasts(agent.Night); soon != nil {
		text += " (for work after that, " + soon[0].Next + ")"
	}
	return text
}
