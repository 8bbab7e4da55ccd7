package preflight

import (
	"regexp"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

// The real CLIs are run by the program's own tests. These need one that reports
// any version, and so stand a script in its place.
func withAgent(lines string, files ...tree) tree {
	all := with("", append([]tree{{"home/bin/claude": script + "echo '99.0.0 (Claude Code)'\n"}}, files...)...)
	all[manifestFile] = "provider: claude\n" + lines
	return all
}

func TestAgentFindings(t *testing.T) {
	const maxInstructions = 256 << 10
	t.Setenv("ANTHROPIC_API_KEY", "made-up-key")
	cli := func(body string) tree { return tree{"home/bin/claude": script + body} }
	runPairs(t, map[string]pair{
		"another CLI":     {withAgent(""), tree{manifestFile: "provider: codex"}, "login-missing provider-missing", "codex"},
		"too old":         {withAgent(""), cli("echo '0.0.1 (Claude Code)'"), "provider-too-old", "0.0.1"},
		"does not start":  {withAgent(""), cli("echo broken; exit 3"), "provider-unrunnable", "status 3: broken"},
		"reads a project": {withAgent("", tree{"ws/file": "x"}), cli(`cat "${0%/home/*}/ws/file"`), "provider-unrunnable", "ws/file"},
		"capability": {
			withAgent("requires: [shell-write]"), withAgent("requires: [shell-write]\nrole: reviewer"), "capability-missing", "shell-write",
		},
		"budget for a command": {withAgent("budget: {tokens: 5}"), with("budget: {tokens: 5}"), "field-unenforced", "budget.tokens"},
		"command for an agent": {withAgent(""), withAgent("command: sh"), "field-unenforced", "command"},
		"a stage with another provider": {
			withAgent("model: a\nstages: {lint: {provider: command, command: sh}}"), with("model: a"), "field-unenforced", "model",
		},
		"instructions that lead to a secret": {
			withAgent("", tree{"ws/.env": "secret", "ws/rules.md": "rules", "ws/AGENTS.md": "-> rules.md"}),
			tree{"ws/AGENTS.md": "-> .env"}, "instructions-unusable", "may not read",
		},
		"instructions too long": {
			withAgent("", tree{"ws/AGENTS.md": strings.Repeat("a", maxInstructions)}),
			tree{"ws/AGENTS.md": strings.Repeat("a", maxInstructions+1)}, "instructions-unusable", "limit",
		},
		"packages without their toolchain": {with(""), with("packages: [go]"), "toolchain-unlisted", "go"},
	})
}

func TestLogin(t *testing.T) {
	world(t, withAgent("budget: {requests: 5}"))
	wantCodes(t, Check(t.Context(), Request{}), "login-missing", "")
	wantCodes(t, Check(t.Context(), Request{Command: []string{"true"}}), "", "")
	t.Setenv("ANTHROPIC_API_KEY", "made-up-key")
	if j := plan(t, Request{}, nil); j.Agent.Login == nil || strings.Contains(strings.Join(j.WorkerEnv, ""), "made-up-key") {
		t.Errorf("the key is not left to the broker: %q", j.WorkerEnv)
	}
	wantCodes(t, Check(t.Context(), Request{Env: []string{"ANTHROPIC_API_KEY"}}), "field-unenforced", "holds the credential itself")
}

func TestInstructions(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "made-up-key")
	root := world(t, withAgent("", tree{"ws/AGENTS.md": "\ufeffshared", "ws/CLAUDE.md": "-> AGENTS.md"}))
	for _, want := range []string{"shared", "shared\n\nown"} {
		if got := plan(t, Request{}, nil).Agent.Instructions.Text; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		tree{"ws/own.md": "own", "ws/CLAUDE.md": "-> own.md"}.Write(t, root)
	}
}

func TestInstructionsOfAMonorepo(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "made-up-key")
	root := world(t, withAgent("", tree{
		"ws/CLAUDE.md": "TOP @docs/a.md @.env @../out.md", "ws/docs/a.md": "IMPORTED", "ws/.env": "SECRET", "out.md": "OUTSIDE",
		"ws/app/agentflow.yaml": "provider: claude", "ws/app/CLAUDE.md": "OWN",
	}))
	testenv.Git(t, root+"/ws", "init", "-q")
	t.Chdir(root + "/ws/app")
	for want, read := range map[string][]string{"OWN": nil, "TOP IMPORTED OWN": {root + "/ws", root + "/out.md"}} {
		text := plan(t, Request{Read: read}, nil).Agent.Instructions.Text
		if got := strings.Join(regexp.MustCompile(`TOP|IMPORTED|SECRET|OUTSIDE|OWN`).FindAllString(text, -1), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAProjectsGatewayMustBeTheOperators(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "made-up-key")
	world(t, withAgent("", tree{"ws/.claude/settings.local.json": `{"env": {"ANTHROPIC_BASE_URL": "https://gateway.test"}}`}))
	wantCodes(t, Check(t.Context(), Request{}), "provider-settings-conflict", "ANTHROPIC_BASE_URL")
	t.Setenv("ANTHROPIC_BASE_URL", "https://gateway.test/")
	wantCodes(t, Check(t.Context(), Request{}), "", "")
}

func TestHostsNeedConsent(t *testing.T) {
	root := world(t, with("network: [a.example.test]"))
	wantCodes(t, Check(t.Context(), Request{}), "consent-needed", `host "a.example.test"`)
	wantCodes(t, Check(t.Context(), Request{AllowHosts: []string{"*.EXAMPLE.test"}}), "", "")
	wantCodes(t, Check(t.Context(), Request{AllowHosts: []string{"a.example.test", "*"}}), "network-entry-invalid", "--allow-host")
	p := open(t, Request{})
	requests, err := p.Requests(t.Context())
	treetest.Must(t, err)
	treetest.Must(t, p.Grant(requests))
	wantCodes(t, Check(t.Context(), Request{}), "", "")
	with(`network: [a.example.test, "a.example.test:22"]`).Write(t, root)
	wantCodes(t, Check(t.Context(), Request{}), "consent-needed", ":22")
}

func TestFlagsReplaceTheProviderAndTheModel(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "made-up-key")
	for manifest, want := range map[string][2]string{
		"provider: claude\nmodel: own": {"own", "given"},
		"provider: codex\nmodel: gpt":  {"", "given"},
		"command: make test":           {"", "given"},
	} {
		files := withAgent("")
		files[manifestFile] = manifest
		world(t, files)
		for i, model := range []string{"", "given"} {
			if a := plan(t, Request{Provider: "claude", Model: model}, nil).Agent; a.Name != "claude" || a.Model != want[i] {
				t.Errorf("%q with the model %q: got %s and %q", manifest, model, a.Name, a.Model)
			}
		}
	}
}
