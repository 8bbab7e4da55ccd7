package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

func codex() *Adapter {
	return &Adapter{
		name: catalog.Codex, title: "Codex",
		npm: "@openai/codex", binary: "vendor/*/bin/codex",
		platforms: func(goos, arch string) []string { return []string{goos + "-" + arch} },
		banner:    [2]string{"codex-cli ", ""}, oldest: "0.177.3",
		versionEnv: func(string) []string { return nil },
		companions: codexCompanions,
		mockLogin: func(url, key string) []string {
			return []string{"OPENAI_API_KEY=" + key, "OPENAI_BASE_URL=" + url + "/v1"}
		},
		// Codex exits if it cannot synchronise this domain, which holds an
		// administrator's settings (openai/codex, codex-rs/config/src/loader/macos.rs).
		preferenceDomains: []string{"com.openai.codex"},
		lacks:             codexLacks,
		login:             codexLogin, prepare: codexPrepare, event: codexEvent,
	}
}

// codexCompanions returns Codex's whole package, or else the program and its helper.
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

func codexLogin(o search) (*Login, error) {
	getenv := o.getenv
	if key := cmp.Or(getenv("CODEX_API_KEY"), getenv("OPENAI_API_KEY")); key != "" {
		return codexRoute(getenv, "api-key", openAIURL, bearer(key).fixed)
	}
	if getenv("CODEX_ACCESS_TOKEN") != "" {
		return nil, finding.Finding{
			Code:    finding.LoginNotBrokered,
			Problem: "the broker cannot hold the login in CODEX_ACCESS_TOKEN",
			Next:    passIn("CODEX_ACCESS_TOKEN", "chatgpt.com --allow-host auth.openai.com"),
		}
	}
	return codexStored(o)
}

const (
	openAIURL  = "https://api.openai.com/v1"
	chatGPTURL = "https://chatgpt.com/backend-api/codex"
)

// codexRoute returns the login that sends Codex's requests to service, signed by read.
func codexRoute(getenv func(string) string, kind, service string, read func() (credential, error)) (*Login, error) {
	base, err := baseURL(getenv, "OPENAI_BASE_URL", service)
	if err != nil {
		return nil, err
	}
	route := modelRoute(base, "/responses")
	route.Path = "/v1/responses"
	return newLogin(kind, read, route)
}

// A login shell would run /etc/profile, which resets PATH. The default filter
// would keep from the shell any variable with TOKEN or KEY in its name.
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

// A provider of our own uses plain HTTP at once and asks for nothing but
// responses, whichever login the broker holds.
const codexBroker = `model_provider = "agentflow"
model_providers.agentflow = { name = "agentflow", base_url = %s, env_key = "CODEX_BROKER_TOKEN", wire_api = "responses", request_max_retries = 1, stream_max_retries = 2 }
`

func codexPrepare(s *setup) {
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
	if level := s.Getenv("RUST_LOG"); level != "" { // The shell gets the worker's, not the one set for Codex.
		fmt.Fprintf(&config, "shell_environment_policy.set.RUST_LOG = %s\n", tomlString(level))
	}
	if s.Login != nil {
		fmt.Fprintf(&config, codexBroker, tomlString(s.BaseURL+"/v1"))
		s.env("CODEX_BROKER_TOKEN=" + s.Token)
	}
	config.Write(assets)
	// Codex has no switch for all of a project's skills, only one for each.
	skills, err := skillFiles(projectFolders(s.Dir, ".agents/skills", ".codex/skills"))
	s.check(err)
	for _, file := range skills {
		if !fsutil.Within(s.State, file) && !fsutil.WithinAny(s.linked, file) {
			fmt.Fprintf(&config, "\n[[skills.config]]\npath = %s\nenabled = false\n", tomlString(file))
		}
	}
	s.write("config.toml", config.String())
	s.write("AGENTS.md", s.Instructions)
}

// tomlString relies on a JSON string being a TOML one, but for the delete character.
func tomlString(text string) string {
	quoted, _ := json.Marshal(text) // No string fails.
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}
