package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/fsutil"
)

func codex() *Adapter {
	return &Adapter{
		name: catalog.Codex, title: "Codex",
		npm: "@openai/codex", binary: "vendor/*/bin/codex",
		platforms: func(goos, arch string) []string { return []string{goos + "-" + arch} },
		banner:    [2]string{"codex-cli ", ""}, minVersion: "0.169.1",
		companions: codexCompanions, givesUpOn429: true,
		mockLogin: func(url, key string) []string {
			return []string{"OPENAI_API_KEY=" + key, "OPENAI_BASE_URL=" + url + "/v1"}
		},
		// Codex exits if it cannot synchronise this domain, which holds an
		// administrator's settings (openai/codex, codex-rs/config/src/loader/macos.rs).
		preferenceDomains: []string{"com.openai.codex"},
		unsupported:       codexUnsupported,
		serverFiles:       []string{codexProjectFile},
		settings:          codexReadSettings, login: codexLogin, prepare: codexPrepare, event: codexEvent, steps: codexSteps,
	}
}

// codexCompanions returns the folder of Codex's package, if file is in one. Otherwise it returns
// the program and, if present, its helper.
func codexCompanions(file string) []string {
	dir := filepath.Dir(file)
	if _, err := os.Stat(filepath.Join(dir, "..", "codex-package.json")); err == nil {
		return []string{filepath.Dir(dir)}
	}
	// Codex's newer models run every tool through this helper.
	host, err := fsutil.Canonical(filepath.Join(dir, "codex-code-mode-host"))
	if err == nil && strings.HasPrefix(filepath.Base(file), "codex") {
		return []string{file, host}
	}
	return []string{file}
}

// codexConfig starts every config.toml. Login shells are off because /etc/profile resets PATH.
// Codex's default filter of variables is off because it hides from the shell every variable with
// TOKEN or KEY in its name.
const codexConfig = `allow_login_shell = false
check_for_update_on_startup = false
web_search = "disabled"
project_doc_max_bytes = 0
analytics.enabled = false
feedback.enabled = false
skills.bundled.enabled = false
shell_environment_policy.inherit = "all"
shell_environment_policy.ignore_default_excludes = true
shell_environment_policy.exclude = ["CODEX_BROKER_TOKEN", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "RUST_LOG"]
features.apps = false
features.hooks = false
features.plugins = false
features.image_generation = false
features.shell_snapshot = false
features.skill_mcp_dependency_install = false
features.unbounded_connection_retries = false
`

func codexPrepare(s *builder) {
	// With --strict-config, a release that drops one of these settings fails
	// instead of running without it.
	s.args("exec", "--json", "--strict-config", "--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check", "--ignore-rules")
	s.model(s.Model)
	assets, err := toml.Marshal(codexAssets(s))
	s.check(err)
	s.args("-")
	s.env("CODEX_HOME=" + s.State)

	var config strings.Builder
	config.WriteString(codexConfig)
	fmt.Fprintf(&config, "agents.enabled = %t\n", writes(s.Role))
	// codexAssets may change RUST_LOG for Codex itself. The shell must get the worker's own value.
	if level := s.Getenv("RUST_LOG"); level != "" {
		fmt.Fprintf(&config, "shell_environment_policy.set.RUST_LOG = %s\n", tomlString(level))
	}
	if s.Login != nil {
		config.WriteString(codexBroker(s))
	}
	config.Write(assets)
	// Codex has no setting that turns off all of a project's skills, so each is turned off by
	// path.
	skills, err := skillFiles(projectFolders(s.Dir, ".agents/skills", ".codex/skills"))
	s.check(err)
	for _, file := range skills {
		if !fsutil.Within(s.State, file) && !fsutil.WithinAny(s.linked, file) {
			fmt.Fprintf(&config, "\n[[skills.config]]\npath = %s\nenabled = false\n", tomlString(file))
		}
	}
	s.write("config.toml", config.String())
	s.write("AGENTS.md", s.instructionsWithIndex())
}

// codexBroker returns the part of config.toml that points Codex at the broker, and gives Codex the
// run's token. With a provider of its own, Codex uses plain HTTP from the first request.
func codexBroker(s *builder) string {
	lines := []string{`model_provider = "agentflow"`}
	fields := []string{`name = "agentflow"`, "base_url = " + tomlString(s.BaseURL+"/v1"), `wire_api = "responses"`}
	if s.Login.sendsVersion && s.Version != "" {
		fields = append(fields, "http_headers.version = "+tomlString(s.Version))
	}
	if s.Login.Kind == "chatgpt-login" {
		// Codex takes its default model from the account's list only if it has a ChatGPT login. So
		// it gets one that holds the run's token, names no account and is never due for renewal.
		s.writeJSON("auth.json", object{
			"auth_mode": "chatgpt", "last_refresh": "2200-01-01T00:00:00Z",
			"tokens": object{"access_token": s.Token, "id_token": "e30.e30.none", "refresh_token": "none"},
		})
		lines = append(lines, "chatgpt_base_url = "+tomlString(s.BaseURL+"/account/"))
		fields = append(fields, "requires_openai_auth = true")
	} else {
		s.env("CODEX_BROKER_TOKEN=" + s.Token)
		fields = append(fields, `env_key = "CODEX_BROKER_TOKEN"`)
	}
	return strings.Join(lines, "\n") + "\nmodel_providers.agentflow = { " + strings.Join(fields, ", ") + " }\n"
}

// tomlString quotes text for TOML. A JSON string is a valid TOML string, except that TOML needs
// the delete character escaped.
func tomlString(text string) string {
	quoted, _ := json.Marshal(text) // No string fails.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}
