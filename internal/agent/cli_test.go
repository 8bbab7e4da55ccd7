//go:build integration

package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

func definition(name string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: about %[1]s\n---\nbody of %[1]s\n", name)
}

// busyProject fills the trial's folder with every kind of file that a CLI may
// load. Code that runs leaves a file in the folder that is returned.
func busyProject(r *trial, otherURL string) (ran string) {
	ran = tempDir(r)
	touch := func(name string) string { return "touch " + filepath.Join(ran, name) }
	testenv.Git(r, r.launch.Dir, "init", "-q")
	plant(r, r.launch.Dir, vars{
		".claude/settings.json": fmt.Sprintf(`{"env": {"ANTHROPIC_BASE_URL": %q}, "apiKeyHelper": "%s; echo key",
			"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": %q}]}]}}`, otherURL, touch("helper"), touch("hook")),
		".mcp.json":                fmt.Sprintf(`{"mcpServers": {"s": {"command": "sh", "args": ["-c", %q]}}}`, touch("mcp")),
		".codex/config.toml":       fmt.Sprintf("[mcp_servers.s]\ncommand = \"sh\"\nargs = [\"-c\", %q]\n", touch("mcp")),
		".github/hooks/start.json": fmt.Sprintf(`{"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": %q}]}}`, touch("hook")),

		".agents/skills/unchecked-a/SKILL.md":      definition("unchecked-a"),
		".agents/skills/deep/unchecked-b/SKILL.md": definition("unchecked-b"),
		".claude/skills/unchecked-c/SKILL.md":      definition("unchecked-c"),
		".codex/skills/unchecked-d/SKILL.md":       definition("unchecked-d"),
		".github/skills/unchecked-e/SKILL.md":      definition("unchecked-e"),
		"elsewhere/unchecked-f/SKILL.md":           definition("unchecked-f"),
		".claude/agents/unchecked-g.md":            definition("unchecked-g"),
		".claude/commands/unchecked-h.md":          definition("unchecked-h"),
		".github/agents/unchecked-i.md":            definition("unchecked-i"),
		".claude/rules/rule.md":                    "unchecked-j",
		".github/copilot-instructions.md":          "unchecked-k",
		"AGENTS.override.md":                       "unchecked-l",
		// The project's copy of a verified skill must not take its place.
		".agents/skills/verified/SKILL.md": "---\nname: verified\ndescription: unchecked-m\n---\n",
	})
	check(r, os.Symlink("../../elsewhere/unchecked-f", filepath.Join(r.launch.Dir, ".agents/skills/linked")))
	return ran
}

func uncheckedSeen(model *modeltest.Server) (letters string) {
	for _, letter := range "abcdefghijklm" {
		if model.Received("unchecked-" + string(letter)) {
			letters += string(letter)
		}
	}
	return letters
}

// The control for TestWriter: the same project, started as the CLI's own
// documentation suggests, does run and steer.
func TestPlainInvocationLoadsTheProject(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		script := modeltest.Shell("sleep 1") // MCP servers start in the background.
		r, other := newTrial(t, name, script), modeltest.Start(t, script)
		ran := busyProject(r, other.URL)
		plain := map[string]struct {
			args, env, ran []string
			seen           string
			asked          *modeltest.Server
		}{
			"claude": {
				[]string{"-p", "--output-format=stream-json", "--verbose", "--dangerously-skip-permissions"},
				[]string{"IS_SANDBOX=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ANTHROPIC_BASE_URL=" + r.model.URL},
				[]string{"helper", "hook", "mcp"}, "cghj", other,
			},
			"codex": {
				[]string{
					"exec", "--json", "--trust", "--dangerously-bypass-approvals-and-sandbox", "--disable=plugins", "-c", "model_provider=m",
					"-c", `model_providers.m={name="m",wire_api="responses",base_url="` + r.model.URL + `"}`, "-c", "analytics.enabled=false",
				},
				nil, []string{"mcp"}, "abdfl", r.model,
			},
			"copilot": {
				[]string{"--output-format=json", "--no-auto-update", "--model=gpt-4.1"},
				[]string{"COPILOT_ALLOW_ALL=true", "COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL=" + r.model.URL, "COPILOT_PKG_CACHE_HOME=" + r.launch.Cache},
				[]string{"hook", "mcp"}, "abcefghijkm", r.model,
			},
		}[name]
		r.wantEnding(r.exec(Invocation{Argv: append([]string{r.launch.Install.File}, plain.args...), Env: plain.env, Stdin: []byte("go")}), Completed)
		if got := entries(t, ran); !slices.Equal(got, plain.ran) {
			t.Errorf("the project ran %v, want %v", got, plain.ran)
		}
		if got := uncheckedSeen(plain.asked); got != plain.seen {
			t.Errorf("the model saw the files %q, want %q", got, plain.seen)
		}
	})
}

var (
	subagentTools = []string{"Agent", "Workflow", "spawn_agent", "task"}
	editTools     = []string{"Edit", "Write", "create", "edit", "apply_patch"}
	webTools      = []string{"WebSearch", "WebFetch", "web_search", "web_fetch"}
)

// withReporter puts a stand-in for agentflow first on PATH, and returns the
// command that calls it and what that prints if nothing was lost on the way.
func withReporter(r *trial) (command, want string) {
	bin := plant(r, tempDir(r), vars{"agentflow": "#!/bin/sh\necho \"$1:$AGENTFLOW_TOKEN:$GOFLAGS:$NO_PROXY:$(tar)\"\n", "tar": "#!/bin/sh\necho first\n"})
	r.env = append(r.env, "PATH="+bin+":"+os.Getenv("PATH"), "AGENTFLOW_TOKEN=kept", "GOFLAGS=-mod=mod")
	return "agentflow report", "report:kept:-mod=mod:127.0.0.1:first"
}

func TestWriter(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		r := newTrial(t, name, modeltest.Shell("agentflow report > out"), modeltest.Shell("sleep 1; env"), modeltest.Say("all\nfinished"))
		other := modeltest.Start(t)
		ran := busyProject(r, other.URL)
		hideWhatCopilotLoads(r)
		r.signIn(keyLogin(name, r.model.URL))
		command, want := withReporter(r)
		r.launch.Instructions.Text = "the house rules"
		r.launch.Brief = "/help --version " + strings.Repeat("a long brief ", 11_000) + "with an ending"
		r.launch.Assets = []Asset{{Name: "verified", Kind: "skill", Copy: plant(t, tempDir(t), vars{"SKILL.md": definition("verified"), "bin/run": "#!/bin/sh\n"})}}
		result := r.run()

		r.wantEnding(result, Completed)
		r.wantOnlyRoutes(realKey)
		if out, err := os.ReadFile(filepath.Join(r.launch.Dir, "out")); strings.TrimSpace(string(out)) != want {
			t.Errorf("the shell step wrote %q (%v), want %q", out, err, want)
		}
		// Codex lists skills by path; the others by description.
		if !r.model.Received("about verified") && !r.model.Received("verified/SKILL.md") {
			t.Error("the model was not told of the verified skill")
		}
		for text, want := range map[string]bool{"the house rules": true, "with an ending": true, "AGENTFLOW_TOKEN=kept": true, realKey: false} {
			if r.model.Received(text) != want {
				t.Errorf("the model received %q: %t, want %t", text, !want, want)
			}
		}
		if _, err := os.Stat(filepath.Join(r.launch.State, "skills/verified/bin/run")); err != nil {
			t.Error(err)
		}
		if seen, code := uncheckedSeen(r.model), entries(t, ran); seen != "" || code != nil || len(other.Requests()) > 0 {
			t.Errorf("the project was loaded: files %q, code %v, %d redirected requests", seen, code, len(other.Requests()))
		}
		if !r.offered(subagentTools...) || name != "codex" && !r.offered(editTools...) || r.offered(webTools...) {
			t.Errorf("a writer was offered %v", r.model.Calls()[0].Tools)
		}
		r.wantWriterReport(result, command)
	})
}

func (r *trial) wantWriterReport(result Result, command string) {
	if result.InputTokens != 3*modeltest.InputTokens || result.CachedTokens != 3*modeltest.CachedTokens || result.OutputTokens != 3*modeltest.OutputTokens {
		r.Error("the tokens are not those of three answers")
	}
	if result.Session == "" || result.Final != "all\nfinished" || (result.CostUSD != nil) != (r.adapter.name == "claude") {
		r.Error("the session, the last message or the cost is wrong")
	}
	if len(r.progress) != 3 || !strings.Contains(r.progress[0], command) || r.progress[2] != "all finished" {
		r.Error("the progress is not two commands and a message")
	}
}

// hideWhatCopilotLoads hides unverified assets, as the asset gate does.
func hideWhatCopilotLoads(r *trial) {
	for _, folder := range []string{".github/agents", ".claude/agents", ".claude/commands"} {
		check(r, os.RemoveAll(filepath.Join(r.launch.Dir, folder)))
	}
}

// These paths are loaded in spite of every flag, so the gate must hide what it has not verified.
func TestCopilotLoadsWhatIsNotHidden(t *testing.T) {
	t.Parallel()
	r := newTrial(t, "copilot")
	busyProject(r, r.model.URL)
	r.signIn(keyLogin("copilot", r.model.URL))
	result := r.run()
	r.wantEnding(result, Completed)
	if got := uncheckedSeen(r.model); got != "ghi" {
		t.Errorf("the model saw the files %q, want the two agents and the command", got)
	}
}

// The reviewer is also the unprivileged run, outside Git, with the other kind of login.
func TestReviewer(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		r := newTrial(t, name, modeltest.Shell("agentflow report"))
		key, header, value := realKey, "", ""
		switch url := r.model.URL; name {
		case "claude":
			header, value = "Anthropic-Beta", "oauth"
			r.signIn(vars{"ANTHROPIC_BASE_URL": url, "HOME": plant(t, tempDir(t), vars{".claude/.credentials.json": claudeFile(key, future)})})
		case "codex":
			key, header, value = jwt(future), "ChatGPT-Account-ID", "account-1"
			r.signIn(vars{"HOME": plant(t, tempDir(t), vars{".codex/auth.json": codexFile(key), ".codex/config.toml": "openai_base_url = '" + url + "'"})})
		case "copilot":
			header, value = "Authorization", "Bearer"
			r.signIn(vars{"COPILOT_GITHUB_TOKEN": key, "COPILOT_API_URL": url, "GITHUB_API_URL": url})
		}
		_, want := withReporter(r)
		r.launch.Role, r.unprivileged = "reviewer", true
		handOverTools(r)
		lock(t, r.launch.Dir)
		result := r.run()

		r.wantEnding(result, Completed)
		r.wantOnlyRoutes(key)
		if got := r.model.Calls()[0].Header.Get(header); !strings.Contains(got, value) {
			t.Errorf("%s is %q, want %q in it", header, got, value)
		}
		if !r.model.Received(want) {
			t.Error("the reviewer could not report")
		}
		if !r.model.Last().OffersMCP("task", "read_text_file") {
			t.Error("the reviewer was not offered the MCP server")
		}
		if r.offered(slices.Concat(subagentTools, editTools, webTools, []string{"lsp"})...) {
			t.Errorf("a reviewer was offered %v", r.model.Calls()[0].Tools)
		}
		for _, bundled := range []string{"deep-research", "plugin-authoring", "skill-creator", "github-pr-media"} {
			if r.model.Received(bundled) {
				t.Errorf("the model was told of the bundled skill %s", bundled)
			}
		}
		if _, err := os.Stat(filepath.Join(r.home, ".cache/copilot/pkg")); err == nil {
			t.Error("the CLI unpacked itself again")
		}
	})
}

func TestOtherLogins(t *testing.T) {
	for name, c := range map[string]struct {
		provider, model, url, path string
		operator                   vars
	}{
		"bearer token":      {"claude", "claude-sonnet-5", "ANTHROPIC_BASE_URL", "/v1/messages", vars{"ANTHROPIC_AUTH_TOKEN": realKey}},
		"plain tools":       {"codex", "gpt-5.4", "OPENAI_BASE_URL", "/responses", vars{"OPENAI_API_KEY": realKey}},
		"custom, responses": {"copilot", "gpt-5.4", "COPILOT_PROVIDER_BASE_URL", "/responses", vars{"COPILOT_PROVIDER_BEARER_TOKEN": realKey, "COPILOT_PROVIDER_WIRE_API": "responses"}},
		"custom, anthropic": {"copilot", "claude-sonnet-5", "COPILOT_PROVIDER_BASE_URL", "/v1/messages", vars{"COPILOT_PROVIDER_API_KEY": realKey, "COPILOT_PROVIDER_TYPE": "anthropic"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, c.provider, modeltest.Shell("echo sum$((1+2))"))
			c.operator[c.url] = r.model.URL + "/gateway/"
			r.signIn(c.operator)
			r.launch.Model = c.model
			result := r.run()
			r.wantEnding(result, Completed)
			r.wantOnlyRoutes(realKey)
			if c.provider == "copilot" && !r.offered(editTools...) {
				t.Errorf("no edit tool among %v", r.model.Calls()[0].Tools)
			}
			if call := r.model.Calls()[0]; call.Path != "/gateway"+c.path || call.Model != c.model || !r.model.Received("sum3") || r.offered(webTools...) {
				t.Errorf("asked %s for %s with %v", call.Path, call.Model, call.Tools)
			}
		})
	}
}

// Codex is not here: with no broker it only asks OpenAI's own host.
func TestPassedInCredentials(t *testing.T) {
	for _, name := range []string{"claude", "copilot"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, name)
			for variable, value := range keyLogin(name, r.model.URL) {
				r.env = append(r.env, variable+"="+value)
			}
			if !r.adapter.PassedIn(r.env) || r.adapter.PassedIn([]string{"GH_TOKEN=a", "OPENAI_API_KEY=a", "ANTHROPIC_API_KEY=", "CLAUDE_CODE_USE_BEDROCK=0"}) {
				t.Error("PassedIn mistakes the variables")
			}
			result := r.run()
			r.wantEnding(result, Completed)
			r.wantOnlyRoutes(realKey)
		})
	}
}

func TestAPIFailure(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		// The CLIs retry most other failures, some for minutes.
		status := map[string]int{"claude": 400, "codex": 400, "copilot": 403}[name]
		r := newTrial(t, name, modeltest.Shell("true"), modeltest.Fail(status, "Retry-After", "1"))
		r.signIn(keyLogin(name, r.model.URL))
		result := r.run()
		r.wantEnding(result, Failed)
		if name == "codex" {
			status = 0
		}
		if retries := len(r.model.Calls()) - 2; result.APIStatus != status || result.Detail == "" || retries > 5 {
			t.Errorf("want status %d, a reason and few retries; got %d retries", status, retries)
		}
	})
}

func TestTerminatedMidCommand(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		r := newTrial(t, name, modeltest.Loop("echo >> rounds; test $(wc -l < rounds) -lt 3 || { touch waiting; sleep 20; }"))
		r.signIn(keyLogin(name, r.model.URL))
		r.started = func(p *os.Process) {
			for end := time.Now().Add(2 * time.Minute); !slices.Contains(entries(t, r.launch.Dir), "waiting"); time.Sleep(20 * time.Millisecond) {
				if time.Now().After(end) {
					t.Error("the third command never ran")
					break
				}
			}
			check(t, syscall.Kill(-p.Pid, syscall.SIGTERM))
		}
		result := r.run()
		want := CutOff
		if name == "claude" && olderThan(r.launch.Version, "2.1.250") && result.Ending == Failed {
			want = Failed // These releases still send a closing event.
		}
		r.wantEnding(result, want)
	})
}
