package facts

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"agentflow/internal/agent"
	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/job"
	"agentflow/manifest"
	"agentflow/preflight/internal/paths"
)

// An agentCLI is the provider's CLI and the operator's login. It is zero for a plain command.
type agentCLI struct {
	cli job.Agent
	// installed is set if the CLI was found on this machine.
	installed bool
	// keyPassedIn is set if the operator gives the worker a credential on purpose. No broker is used then.
	keyPassedIn bool
	// reads are the paths of the CLI's installation.
	reads []paths.Resolved
}

// chooseAgent returns the manifest's agent, unless a command on the command line replaces it.
func chooseAgent(m *manifest.Manifest, command []string) agentCLI {
	adapter, isAgent := agent.For(m.Provider)
	if !isAgent || len(command) > 0 {
		return agentCLI{}
	}
	return agentCLI{cli: job.Agent{
		Adapter: adapter, Name: m.Provider, Model: m.Model,
		Requests: int64(m.Budget.Requests), Tokens: int64(m.Budget.Tokens),
	}}
}

// chosen reports whether the worker is an agent, whether or not its CLI is installed.
func (a agentCLI) chosen() bool { return a.cli.Adapter != nil }

// find returns the agent with the operator's login and the CLI's installation filled in.
func (a agentCLI) find(ctx context.Context, s Settings, flagEnv []string) (agentCLI, error) {
	if !a.chosen() {
		return a, nil
	}
	a.keyPassedIn = a.cli.PassedIn(workerEnvironment(s, flagEnv))
	var loginErr, findErr error
	a.cli.Settings, loginErr = a.cli.ReadSettings(os.Getenv, s.Project.Workspace)
	if loginErr == nil && !a.keyPassedIn {
		if a.cli.Login, loginErr = a.cli.Settings.Login(ctx); loginErr == nil {
			loginErr = a.cli.Login.CheckModel(a.cli.Model)
		}
	}
	if a.cli.Install, findErr = a.cli.Find(searchPath(), s.Project.Workspace); findErr == nil {
		a.installed, a.reads = true, resolveAbsolute(a.cli.Install.Read)
	}
	return a, slices.Concat(finding.From(loginErr), finding.From(findErr)).Err()
}

// forJob returns nil unless the CLI is installed.
func (a agentCLI) forJob() *job.Agent {
	if !a.installed {
		return nil
	}
	return &a.cli
}

// serverPrograms returns the programs on PATH, such as node, that the agent's MCP servers run.
func (a agentCLI) serverPrograms(verified Assets) (programs []string) {
	if !a.installed || verified.Admission == nil {
		return nil
	}
	for _, asset := range verified.Admission.Assets {
		for _, server := range asset.Servers {
			if server.Command != "" && !strings.ContainsAny(server.Command, "/$") {
				programs = append(programs, server.Command)
			}
		}
	}
	return programs
}

// OpenLogin reads the agent's login if it is in the macOS Keychain, or comes from a helper. Either may
// show a prompt, so Gather leaves this step to the callers that need the login.
func (f *Facts) OpenLogin(ctx context.Context) finding.List {
	if !f.Complete || !f.agent.installed {
		return nil
	}
	login, err := f.agent.cli.Login.Open(ctx)
	if err == nil {
		f.agent.cli.Login = login
	}
	return finding.From(err)
}

// checkAgentSettings refuses a project's setting with which the operator's own CLI would use
// another host or credential than the broker.
func checkAgentSettings(a agentCLI, hidden []string) finding.List {
	if a.cli.Login == nil {
		return nil
	}
	return a.cli.Settings.Conflicts(func(rel string) bool { return job.Under(hidden, rel) != "" })
}

// IsCapability reports whether a name in requires is an agent's ability, such as "edit", and not a program.
func IsCapability(name string) bool {
	return slices.ContainsFunc(agent.Names(), func(p string) bool {
		adapter, _ := agent.For(p)
		return slices.Contains(adapter.Capabilities("writer"), name)
	})
}

// checkAgent refuses a capability that the worker lacks. It also refuses a field that
// would have no effect, so that nobody relies on the field.
func checkAgent(s Settings, command []string, a agentCLI) (out finding.List) {
	if len(command) > 0 {
		return nil
	}
	m, able := s.Manifest, []string{"shell"}
	if a.chosen() {
		able = a.cli.Capabilities(m.Role)
	} else if m.Role == "writer" {
		able = append(able, "shell-write", "edit")
	}
	for i, name := range m.Requires {
		if IsCapability(name) && !slices.Contains(able, name) {
			out = append(out, s.Origin("requires", i).Finding(finding.CapabilityMissing,
				fmt.Sprintf("a %s run by the provider %s cannot %q; it has %s", m.Role, m.Provider, name, strings.Join(able, ", ")),
				"change the role or the provider, or leave it out"))
		}
	}
	var unused []string
	var why string
	switch {
	case a.keyPassedIn:
		unused, why = []string{"budget.requests", "budget.tokens"}, "cannot be counted while the worker holds the credential itself"
	case s.stageChangesProvider: // The stage inherits fields that were meant for the top level's provider.
	case !a.chosen():
		unused, why = []string{"model", "budget.requests", "budget.tokens"}, "applies only to "+ui.And(catalog.Runnable())
	case len(m.Command) > 0:
		unused, why = []string{"command"}, "applies only to the provider command"
	}
	for _, field := range unused {
		if at := s.Origin(field, -1); at.Line > 0 {
			out = append(out, at.Finding(finding.FieldUnenforced, why, "leave it out"))
		}
	}
	return out
}
