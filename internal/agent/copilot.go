package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/platform"
)

func copilot() *Adapter {
	return &Adapter{
		name: catalog.Copilot, title: "Copilot CLI",
		npm: "@github/copilot", binary: "copilot",
		platforms: func(goos, arch string) []string { return []string{goos + "-" + arch, goos + "musl-" + arch} },
		banner:    [2]string{"GitHub Copilot CLI ", "."}, minVersion: "1.0.102",
		versionArgs: []string{"--no-auto-update"},
		versionEnv:  func(cache string) []string { return []string{"COPILOT_PKG_CACHE_HOME=" + cache} },
		plugins: pluginSupport{
			manifests: append(copilotManifests(), claudeManifest),
			// Copilot is told to ignore skills in the workspace, and then ignores a plugin's too.
			ignoresSkills: true,
			parts:         []string{"commands", "hooks/hooks.json", "hooks.json"},
			// Copilot's tool for language servers can rename, which is an edit.
			writerParts: []string{"agents", "lsp.json"},
		},
		mockLogin: func(url, key string) []string {
			return []string{
				"COPILOT_PROVIDER_API_KEY=" + key, "COPILOT_PROVIDER_BASE_URL=" + url,
				"COPILOT_PROVIDER_TYPE=anthropic", "COPILOT_MODEL=claude-sonnet-4.5",
			}
		},
		uniqueSkillNames: true, unsupported: noHeadersHelper,
		login: copilotLogin, prepare: copilotPrepare, event: copilotEvent, usage: copilotUsage,
	}
}

// copilotLogin finds Copilot's credential for a custom provider, if one is set, or else for
// GitHub.
func copilotLogin(o loginSearch) (*Login, error) {
	find := gitHubLogin
	if o.getenv("COPILOT_PROVIDER_BASE_URL") != "" {
		find = customLogin
	}
	login, err := find(o)
	if err != nil {
		return nil, err
	}
	login.modelVariable = "COPILOT_MODEL"
	login.model = o.getenv(login.modelVariable)
	return login, nil
}

const copilotSetToken = "set COPILOT_GITHUB_TOKEN to a fine-grained token with the Copilot Requests permission, or to the output of `gh auth token`"

func gitHubLogin(o loginSearch) (*Login, error) {
	getenv := o.getenv
	login := func(read func() (credential, error)) (*Login, error) { return gitHubRoutes(getenv, read) }
	token := cmp.Or(getenv("COPILOT_GITHUB_TOKEN"), getenv("GH_TOKEN"), getenv("GITHUB_TOKEN"))
	switch host := cmp.Or(getenv("COPILOT_GH_HOST"), getenv("GH_HOST"), "github.com"); {
	case !strings.EqualFold(host, "github.com"):
		return nil, copilotOtherHost(host)
	case token == "":
		return copilotStored(o, login)
	}
	return login(func() (credential, error) { return copilotBearer(token) })
}

func copilotBearer(token string) (credential, error) {
	if strings.HasPrefix(token, "ghp_") {
		return credential{}, finding.Finding{Code: finding.LoginInvalid, Problem: "Copilot does not accept a classic personal access token", Next: copilotSetToken}
	}
	return bearer(token), nil
}

func copilotOtherHost(host string) error {
	return finding.Finding{
		Code:    finding.LoginNotBrokered,
		Problem: fmt.Sprintf("the broker holds Copilot logins for github.com, not for %q", host),
		Next:    passInAdvice("COPILOT_GITHUB_TOKEN COPILOT_GH_HOST", "HOST") + ", for each host that it needs",
	}
}

// gitHubRoutes returns the login that signs Copilot's requests with the token from read.
func gitHubRoutes(getenv func(string) string, read func() (credential, error)) (*Login, error) {
	models, modelsErr := baseURL(getenv, "COPILOT_API_URL", "https://api.githubcopilot.com")
	github, githubErr := baseURL(getenv, "GITHUB_API_URL", "https://api.github.com")
	if err := errors.Join(modelsErr, githubErr); err != nil {
		return nil, finding.From(err)
	}
	// The token may give access to the operator's repositories. So the only requests to GitHub's
	// own API that pass are those for the account's plan and its organisation's policy.
	login, err := newLogin("github-token", read,
		sideRoute(http.MethodGet, github, "/copilot_internal/user"),
		sideRoute(http.MethodGet, github, "/copilot_internal/managed_settings"),
		sideRoute(http.MethodGet, github, "/copilot/mcp_registry"), // Without an answer, every MCP server is blocked.
		sideRoute(http.MethodGet, models, "/models"),
		sideRoute(http.MethodPost, models, "/auto"), // These two choose a model.
		sideRoute(http.MethodPost, models, "/models/session"),
		modelRoute(models, "/chat/completions"), modelRoute(models, "/responses"), modelRoute(models, "/v1/messages"))
	if err != nil {
		return nil, err
	}
	login.TokenPrefix = "github_pat_"
	return login, nil
}

// customLogin returns the login for the model service at COPILOT_PROVIDER_BASE_URL.
func customLogin(o loginSearch) (*Login, error) {
	getenv := o.getenv
	base, err := baseURL(getenv, "COPILOT_PROVIDER_BASE_URL", "")
	if err != nil {
		return nil, err
	}
	kind := strings.ToLower(cmp.Or(getenv("COPILOT_PROVIDER_TYPE"), "openai"))
	if kind != "openai" && kind != "anthropic" || getenv("COPILOT_PROVIDER_API_KEY_COMMAND") != "" || getenv("COPILOT_PROVIDER_HEADERS") != "" {
		return nil, finding.Finding{
			Code:    finding.LoginNotBrokered,
			Problem: "the broker holds custom providers of type openai or anthropic, with no key command or extra headers",
			Next:    passInAdvice("COPILOT_PROVIDER_BASE_URL NAME", "HOST") + ", for each variable that the provider needs",
		}
	}
	var c credential // A local model needs no key.
	switch key, token := getenv("COPILOT_PROVIDER_API_KEY"), getenv("COPILOT_PROVIDER_BEARER_TOKEN"); {
	case token != "":
		c = bearer(token)
	case key != "" && kind == "anthropic":
		c = inHeader("X-Api-Key", "", key)
	case key != "":
		c = bearer(key)
	}
	route := modelRoute(base, "/chat/completions")
	if kind == "anthropic" {
		route = modelRoute(strings.TrimSuffix(base, "/v1"), "/v1/messages")
	} else if getenv("COPILOT_PROVIDER_WIRE_API") == "responses" {
		route = modelRoute(base, "/responses")
	}
	login, err := newLogin("custom-provider", c.fixed, route)
	if err != nil {
		return nil, err
	}
	login.needsModel = getenv("COPILOT_PROVIDER_MODEL_ID") == ""
	login.env = []string{"COPILOT_PROVIDER_TYPE=" + kind}
	for _, setting := range []string{"WIRE_API", "MODEL_ID", "WIRE_MODEL", "MAX_PROMPT_TOKENS", "MAX_OUTPUT_TOKENS"} {
		if name := "COPILOT_PROVIDER_" + setting; getenv(name) != "" {
			login.env = append(login.env, name+"="+getenv(name))
		}
	}
	return login, nil
}

func copilotPrepare(s *builder) {
	// The tools are an allow list, so that a new release of Copilot cannot add one. The names of
	// the search and edit tools depend on the model. MCP tools are allowed with mcp:* and not by
	// server name, because a server could have the name of a built-in tool.
	tools := "bash,read_bash,write_bash,stop_bash,list_bash,view,grep,rg,glob,skill,mcp:*"
	if writes(s.Role) {
		tools += ",create,edit,apply_patch,task,read_agent,list_agents,write_agent"
	}
	hooks, lsp := copilotAssets(s)
	if lsp && writes(s.Role) { // With this tool, Copilot also reads the project's .github/lsp.json.
		tools += ",lsp"
	}
	// Unlike COPILOT_ALLOW_ALL=true, --allow-all does not trust the folder's hooks and servers.
	s.args("--output-format=json", "--allow-all", "--available-tools="+tools, "--no-ask-user",
		"--no-auto-update", "--disable-client-telemetry", "--no-remote-export", "--disable-builtin-mcps",
		"--no-custom-instructions", "--usage-output-file="+filepath.Join(s.State, copilotUsageFile))
	if text := s.instructionsWithIndex(); text != "" {
		// --no-custom-instructions also drops user-level instruction files, so the text goes in
		// the prompt.
		s.out.Stdin = slices.Concat([]byte("The project's instructions:\n\n"+text+"\n\n"), s.out.Stdin)
	}
	s.writeJSON("settings.json", map[string]any{
		"ignoredSkillsLocations": append(projectFolders(s.Dir, ".agents/skills", ".claude/skills", ".github/skills"), s.Dir),
		"disabledSkills":         s.withoutVerifiedSkills("customize-cloud-agent", "discover-resources", "github-pr-media"),
		"disableAllHooks":        !hooks,
		"memory":                 false,
		"sandbox":                map[string]bool{"enabled": false},
		"extensions":             map[string]string{"mode": "disabled"},
		"customAgents":           map[string]bool{"defaultLocalOnly": true},
		"ide":                    map[string]bool{"autoConnect": false},
	})
	s.env("COPILOT_HOME="+s.State, "COPILOT_PKG_CACHE_HOME="+s.Cache, "COPILOT_CACHE_HOME="+filepath.Join(s.State, "cache"),
		"COPILOT_ALLOW_ALL=false", "COPILOT_DISABLE_KEYTAR=1", "USE_TGREP=false",
		"COPILOT_DISABLE_LOGIN_SHELL_ENV=1") // /etc/profile would reorder PATH.
	if platform.OS == "darwin" && s.Getenv("NODE_EXTRA_CA_CERTS") == "" {
		// Copilot takes its root certificates from the Keychain, which the sandbox blocks. Without
		// root certificates, it fails even on a plain HTTP request.
		s.env("NODE_EXTRA_CA_CERTS=/etc/ssl/cert.pem")
	}
	if s.Login == nil {
		s.model(s.Model)
		return
	}
	s.model(cmp.Or(s.Model, s.Login.model))
	s.env(s.Login.env...)
	if s.Login.Kind == "custom-provider" {
		s.env("COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL="+s.BaseURL, "COPILOT_PROVIDER_API_KEY="+s.Token)
		return
	}
	s.env("COPILOT_GITHUB_TOKEN="+s.Token, "COPILOT_API_URL="+s.BaseURL, "COPILOT_DEBUG_GITHUB_API_URL="+s.BaseURL,
		"COPILOT_CLI_DISABLE_WEBSOCKET_RESPONSES=true")
}

// withoutVerifiedSkills returns names without those that a verified skill declares.
func (s *builder) withoutVerifiedSkills(names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return s.declared[[2]string{"skill", name}] != "" })
}
