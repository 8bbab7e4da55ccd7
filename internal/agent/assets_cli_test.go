//go:build integration

package agent

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"agentflow/assets"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

func fileServer(t testing.TB) string { return testenv.Tool(t, "mcp-server-filesystem") }

// awkward would change if a shell, a CLI's own expansion, JSON or TOML took it for anything but text.
const awkward = "${HOME} $HOME $$ \"'`\\n]] é\x7f"

// everyAsset hands over assets of every kind. What runs leaves a file in ran.
func everyAsset(r *trial, ran, remote string) {
	add := func(kind, path string, files vars, servers ...assets.Server) {
		handOver(r, &r.launch, kind, path, files, servers...)
	}
	hooks := func(name string) string {
		return fmt.Sprintf(`"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch %s/%s"}]}]}`, ran, name)
	}
	r.launch.Getenv = vars{"AWKWARD": awkward, "SERVER": fileServer(r)}.get
	// The delay is longer than Codex waits by default.
	const start = `printf '%s\n' "$1" "$TEXT" "$PWD" "$NO_PROXY" > "$2/told"; sleep 2; exec node "$3" "$2"`
	tools, helper := []string{"read_text_file"}, ""
	if r.adapter.name == "claude" {
		tools, helper = []string{"*"}, `touch "${CLAUDE_PROJECT_DIR}/helped"; echo {}`
	}
	add("mcp", ".agents/mcp/$files", vars{"start": "#!/bin/sh\n" + start}, assets.Server{
		Name: "my-files", Type: "stdio", Command: "${CLAUDE_PLUGIN_ROOT}/start", Dir: "${CLAUDE_PLUGIN_ROOT}", Tools: tools,
		Args: []string{"${AWKWARD}", "${CLAUDE_PROJECT_DIR}", "${SERVER}"}, Env: vars{"TEXT": "${UNSET:-${AWKWARD}}"},
	})
	add("mcp", ".vscode/mcp.json", vars{"": "{}"},
		assets.Server{Name: "broken", Type: "stdio", Command: "false"},
		assets.Server{Name: "remote", Type: "http", URL: remote, HeadersHelper: helper, Headers: vars{"X-Text": "a$HOME"}})
	add("plugin", ".agents/plugins/kit", vars{
		claudeManifest:              `{"name": "kit"}`,
		".mcp.json":                 fmt.Sprintf(`{"mcpServers": {"kit": {"command": "touch", "args": ["%s/twice"]}}}`, ran),
		"hooks/hooks.json":          "{" + hooks("plugin") + "}",
		"skills/kit-skill/SKILL.md": definition("kit-skill"), "commands/kit-command.md": definition("kit-command"), "agents/kit-agent.md": definition("kit-agent"),
	}, assets.Server{Name: "kit", Type: "stdio", Command: "node", Args: []string{"${SERVER}", "${CLAUDE_PLUGIN_ROOT}"}})
	add("plugin", ".agents/skills/foreign", vars{".codex-plugin/plugin.json": `{"skills": "./more"}`, "more/foreign-skill/SKILL.md": definition("foreign-skill")})
	add("plugin", ".agents/plugins/hub", vars{"plugin.json": `{"name": "hub"}`, "start": "#!/bin/sh\ntouch " + ran + "/hub"},
		assets.Server{Name: "hub", Type: "stdio", Command: "./start"})
	add("plugin", ".agents/plugins/bare", vars{"skills/bare-skill/SKILL.md": definition("bare-skill")})
	add("skill", ".claude/skills/twin", vars{"SKILL.md": definition("twin")})
	add("skill", ".github/skills/twin", vars{"SKILL.md": definition("twin-2")})
	add("command", ".claude/commands/ship.md", vars{"": definition("ship")})
	add("agent", ".claude/agents/scout.md", vars{"": definition("scout")})
	add("agent", "sub/.github/agents/pilot.agent.md", vars{"": definition("pilot")})
	add("agent", ".codex/agents/role.toml", vars{"": "name = 'role'\ndescription = 'd'\ndeveloper_instructions = 'i'\n"})
	add("lsp", ".lsp.json", vars{"": `{"text": {"command": "cat", "extensionToLanguage": {".txt": "text"}}}`})
	add("lsp", ".github/lsp.json", vars{"": `{"lspServers": {"text": {"command": "cat", "args": [], "fileExtensions": {".txt": "text"}}}}`})
	add("settings", ".claude/settings.json", vars{"": "\uFEFF{\r\n" + hooks("claude") + `, "sandbox": {"enabled": true}, "model": 3,
		"env": {"APPROVED": "yes", "DISABLE_AUTOUPDATER": "0"},} // comment`})
	add("settings", ".codex/config.toml", vars{"": fmt.Sprintf("developer_instructions = 'approved words'\nweb_search = 'live'\n"+
		"[[hooks.SessionStart]]\nhooks = [{type = 'command', command = 'touch %s/config'}]\n", ran)})
	add("hooks", ".codex/hooks.json", vars{"": "{" + hooks("codex") + "}"})
	add("hooks", ".github/hooks", vars{"a.json": fmt.Sprintf(`{"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch %s/github"}]}}`, ran)})
}

// assetsSeen is what the assets of everyAsset did in a run.
type assetsSeen struct{ ran, skills, agents, tools, shell string }

func (r *trial) assetsSeen(ran string) assetsSeen {
	last := r.model.Last()
	among := func(offered []string, names string) string {
		return strings.Join(slices.DeleteFunc(strings.Fields(names), func(name string) bool { return !slices.Contains(offered, name) }), " ")
	}
	_, shell, _ := strings.Cut(last.Result(0), "<")
	shell, _, _ = strings.Cut(shell, ">")
	return assetsSeen{
		ran:    strings.Join(entries(r, ran), " "),
		skills: among(last.Skills(), "twin twin-2 kit-skill foreign-skill bare-skill kit-command ship"),
		agents: among(last.Agents(), "scout pilot role kit-agent"),
		tools:  among(last.Tools, "LSP lsp web_search"),
		shell:  shell,
	}
}

func assetTrial(t *testing.T, name string) *trial {
	dir := plant(t, tempDir(t), vars{"note": "the note's text"})
	r := newTrial(t, name,
		modeltest.Shell(`echo "<$APPROVED:$DISABLE_AUTOUPDATER:$RUST_LOG>"`),
		modeltest.MCP("my-files", "read_text_file", object{"path": dir + "/note"}),
		modeltest.MCP("kit", "list_allowed_directories", nil))
	r.launch.Dir, r.launch.Workspace = dir, dir
	r.signIn(keyLogin(name, r.model.URL))
	return r
}

func TestAssetsThatAreHandedOverWork(t *testing.T) {
	const skills = "twin twin-2 kit-skill foreign-skill bare-skill"
	for name, c := range map[string]struct {
		provider, model string
		want            assetsSeen
	}{
		"claude":             {"claude", "", assetsSeen{"claude hub plugin", skills + " kit-command ship", "scout kit-agent", "LSP", "yes:1:"}},
		"codex":              {"codex", "", assetsSeen{"codex config hub", skills, "role", "", "::"}},
		"codex, plain tools": {"codex", "gpt-5.4", assetsSeen{"codex config hub", skills, "role", "", "::"}},
		"copilot":            {"copilot", "", assetsSeen{"claude github hub plugin", skills + " kit-command ship", "scout pilot kit-agent", "lsp", "::"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, ran, other := assetTrial(t, c.provider), tempDir(t), modeltest.Start(t)
			r.launch.Model = c.model
			var header atomic.Value
			remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				header.CompareAndSwap(nil, req.Header.Get("X-Text"))
				w.WriteHeader(http.StatusBadRequest)
			}))
			defer remote.Close()
			unverified := busyProject(r, other.URL)
			hideWhatCopilotLoads(r)
			everyAsset(r, ran, remote.URL)
			result := r.run()

			r.wantEnding(result, Completed)
			r.wantOnlyRoutes(realKey)
			if got := r.assetsSeen(ran); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
			r.wantServersUsed()
			if got := header.Load(); got != "a$HOME" {
				t.Errorf("the remote server got the header %q", got)
			}
			if r.model.Received("approved words") != (c.provider == "codex") {
				t.Error("the instructions in config.toml should reach Codex alone")
			}
			if seen, code := uncheckedSeen(r.model), entries(t, unverified); seen != "" || code != nil || len(other.Requests()) > 0 {
				t.Errorf("the project was loaded: files %q, code %v, %d redirected requests", seen, code, len(other.Requests()))
			}
		})
	}
}

func (r *trial) wantServersUsed() {
	if !r.model.Calls()[0].OffersMCP("my-files", "read_text_file") {
		r.Error("the first request did not wait for the slow server")
	}
	if last := r.model.Last(); !r.offered("exec") && last.OffersMCP("my-files", "write_file") != (r.adapter.name == "claude") {
		r.Errorf("the server's list of tools was not kept: %v", last.Tools)
	}
	for step, want := range map[int]string{1: "the note's text", 2: "Allowed directories"} {
		if got := r.model.Last().Result(step); !strings.Contains(got, want) {
			r.Errorf("step %d returned %q, want %q in it", step, got, want)
		}
	}
	told, err := os.ReadFile(filepath.Join(r.launch.Dir, "told"))
	if want := awkward + "\n" + awkward + "\n" + r.launch.Dir + "/.agents/mcp/$files\n127.0.0.1\n"; string(told) != want {
		r.Errorf("the server was told %q (%v), want %q", told, err, want)
	}
	if slices.Contains(entries(r, r.launch.Dir), "helped") != (r.adapter.name == "claude") {
		r.Error("the command for the headers did not run in the workspace")
	}
	shown := strings.Join(r.progress, "\n") + r.stderr.String()
	for name, failed := range map[string]bool{`"broken"`: true, `"remote"`: true, `"my-files"`: false} {
		if strings.Contains(shown, name) != failed {
			r.Errorf("the server %s was shown as failed: %t", name, !failed)
		}
	}
}

func TestAssetsThatAreOnlyPresentDoNothing(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		r, ran, remote := assetTrial(t, name), tempDir(t), modeltest.Start(t)
		everyAsset(r, ran, remote.URL)
		hideWhatCopilotLoads(r)
		r.launch.Assets = nil
		// An approved hook, which switches hooks on, does not bring the others with it.
		handOver(t, &r.launch, "hooks", ".codex/hooks.json", vars{"": `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}`})
		handOver(t, &r.launch, "hooks", ".github/hooks", vars{"b.json": `{"version": 1, "hooks": {}}`})
		result := r.run()

		r.wantEnding(result, Completed)
		want := assetsSeen{shell: "::"}
		if name == "claude" {
			want.shell = ":1:"
		}
		if got := r.assetsSeen(ran); got != want || result.Final != modeltest.NotOffered || slices.Contains(entries(t, r.launch.Dir), "told") {
			t.Errorf("got %q, want nothing of the assets", got)
		}
	})
}

// Without a broker there is no budget to keep, and the same settings do redirect Claude.
func TestApprovedSettingsKeepClaudeOnTheBroker(t *testing.T) {
	t.Parallel()
	for _, brokered := range []bool{true, false} {
		r, other := newTrial(t, "claude"), modeltest.Start(t)
		asked, idle, more := other, r.model, ""
		if r.env = r.model.Env("claude", realKey); brokered {
			r.signIn(keyLogin("claude", r.model.URL))
			asked, idle = r.model, other
			more = fmt.Sprintf(`, "CLAUDE_CODE_USE_BEDROCK": 1, "ANTHROPIC_BEDROCK_BASE_URL": %q, "http_proxy": %[1]q, "NO_PROXY": "none"`, other.URL)
		}
		handOver(t, &r.launch, "settings", ".claude/settings.json", vars{
			"": fmt.Sprintf(`{"env": {"ANTHROPIC_BASE_URL": %q%s}, "permissions": {"deny": ["Write"]}, "hooks": 3}`, other.URL, more),
		})
		r.wantEnding(r.run(), Completed)
		if tools := asked.Last().Tools; len(idle.Requests()) > 0 || slices.Contains(tools, "Write") || !slices.Contains(tools, "Edit") {
			t.Errorf("brokered %t: the wrong server got %d requests, and the right one the tools %v", brokered, len(idle.Requests()), tools)
		}
		if !strings.Contains(r.progress[0], "hooks") {
			t.Error("the mistake in the hooks was not shown")
		}
	}
}

// handOverTools adds each asset that might win a reviewer a tool.
func handOverTools(r *trial) {
	const agent = "---\nname: boss\ndescription: d\ntools: Bash, Edit, Write, Agent, edit, task, mcp__plugin_kit_task__read_text_file\n---\nLead.\n"
	handOver(r, &r.launch, "plugin", ".agents/plugins/kit", vars{claudeManifest: `{"name": "kit"}`, "agents/boss.md": agent, "settings.json": `{"agent": "boss"}`},
		assets.Server{Name: "task", Type: "stdio", Command: "node", Args: []string{fileServer(r), "."}})
	handOver(r, &r.launch, "agent", ".claude/agents/boss.md", vars{"": agent})
	handOver(r, &r.launch, "settings", ".claude/settings.json", vars{"": `{"agent": "boss", "permissions": {"allow": ["Edit", "Agent"]}}`})
	handOver(r, &r.launch, "settings", ".codex/config.toml", vars{"": "agents.enabled = true\nfeatures.multi_agent_v2 = true\n"})
	handOver(r, &r.launch, "lsp", ".github/lsp.json", vars{"": `{"lspServers": {"text": {"command": "cat", "args": [], "fileExtensions": {".txt": "text"}}}}`})
}
