package provider

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"agentflow/internal/finding"
	"agentflow/internal/fsutil"
)

func codex() *Adapter {
	return &Adapter{
		name: "codex", title: "Codex",
		npm: "@openai/codex", binary: "vendor/*/bin/codex",
		platforms: func(goos, arch string) []string { return []string{goos + "-" + arch} },
		banner:    [2]string{"codex-cli ", ""}, oldest: "0.177.3",
		versionEnv: func(string) []string { return nil },
		// Codex does not send OPENAI_API_KEY by itself.
		credentials: []string{"CODEX_API_KEY", "CODEX_ACCESS_TOKEN"},
		// Codex exits if it cannot synchronise this domain, which holds an
		// administrator's settings (openai/codex, codex-rs/config/src/loader/macos.rs).
		preferenceDomains: []string{"com.openai.codex"},
		lacks:             codexLacks,
		login:             codexLogin, prepare: codexPrepare, event: codexEvent,
	}
}

func codexLogin(getenv func(string) string) (*Login, error) {
	login := func(kind, service string, read func() (credential, error)) (*Login, error) {
		base, err := baseURL(getenv, "OPENAI_BASE_URL", service)
		if err != nil {
			return nil, err
		}
		route := modelRoute(base, "/responses")
		route.Path = "/v1/responses"
		return newLogin(kind, read, route)
	}
	const api = "https://api.openai.com/v1"
	if key := cmp.Or(getenv("CODEX_API_KEY"), getenv("OPENAI_API_KEY")); key != "" {
		return login("api-key", api, bearer(key).fixed)
	}
	if getenv("CODEX_ACCESS_TOKEN") != "" {
		return nil, finding.Finding{
			Code:    "login-not-brokered",
			Problem: "the broker cannot hold the login in CODEX_ACCESS_TOKEN",
			Next:    passIn("CODEX_ACCESS_TOKEN", "chatgpt.com --allow-host auth.openai.com"),
		}
	}
	stored := storedLogin{
		path:  loginPath(getenv, "CODEX_HOME", ".codex", "auth.json"),
		renew: "start codex once to renew it, or run `codex login`",
	}
	if !stored.exists() {
		return nil, finding.Finding{
			Code:    "login-missing",
			Problem: "Codex has no key or auth.json; agentflow does not open the system's credential store",
			Next:    `set OPENAI_API_KEY, or run: codex login -c cli_auth_credentials_store=file`,
		}
	}
	var auth codexAuth
	if err := stored.read(&auth); err != nil {
		return nil, err
	}
	if auth.Key != "" && (auth.Mode == "apikey" || auth.Tokens.Access == "") {
		return login("api-key", api, bearer(auth.Key).fixed)
	}
	return login("chatgpt-login", "https://chatgpt.com/backend-api/codex", stored.chatGPTToken)
}

type codexAuth struct {
	Mode   string `json:"auth_mode"`
	Key    string `json:"OPENAI_API_KEY"`
	Tokens struct {
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token"`
		ID      string `json:"id_token"`
		Account string `json:"account_id"`
	}
}

func (s storedLogin) chatGPTToken() (credential, error) {
	var auth codexAuth
	if err := s.read(&auth); err != nil {
		return credential{}, err
	}
	if auth.Tokens.Access == "" {
		return credential{}, s.invalid("holds neither a key nor a ChatGPT access token")
	}
	c := bearer(auth.Tokens.Access)
	c.secrets = append(c.secrets, auth.Tokens.Refresh, auth.Tokens.ID)
	if auth.Tokens.Account != "" {
		c.header["ChatGPT-Account-ID"] = auth.Tokens.Account
	}
	return c, s.checkExpiry(expiry(auth.Tokens.Access))
}

// expiry returns the time in a JWT, or zero. It only spares the operator a
// failed launch: the service judges the token.
func expiry(token string) int64 {
	_, rest, _ := strings.Cut(token, ".")
	payload, _, _ := strings.Cut(rest, ".")
	var claims struct{ Exp float64 }
	if data, err := base64.RawURLEncoding.DecodeString(payload); err != nil || json.Unmarshal(data, &claims) != nil {
		return 0
	}
	return int64(claims.Exp)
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
