package agent

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/assets"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/platform"
	"agentflow/internal/testkit/testenv"
)

// A machine holds files below home/, ws/ and etc/. In them and in env, TOP stands for its folder.
type machine struct {
	provider   string
	env, files vars
}

func (m machine) settings(t *testing.T) (*Settings, error) {
	top, err := filepath.EvalSymlinks(tempDir(t))
	check(t, err)
	env := vars{"HOME": top + "/home"}
	for name, value := range m.env {
		env[name] = strings.ReplaceAll(value, "TOP", top)
	}
	for name, text := range m.files {
		if platform.OS == "darwin" {
			name = strings.Replace(name, "etc/claude-code", "Library/Application Support/ClaudeCode", 1)
		}
		plant(t, top, vars{name: strings.ReplaceAll(text, "TOP", top)})
	}
	return adapter(t, m.provider).readSettings(env.get, top+"/ws", top)
}

func (m machine) login(t *testing.T) (*Login, error) {
	settings, err := m.settings(t)
	if err != nil {
		return nil, err
	}
	login, err := settings.Login(t.Context())
	if err != nil {
		return nil, err
	}
	return login.Open(t.Context())
}

// request describes the first model request of a login: its URL, and then its headers.
func request(t *testing.T, login *Login) string {
	route, h := login.Routes[slices.IndexFunc(login.Routes, func(rt Route) bool { return rt.Model })], http.Header{}
	check(t, route.Authorize(h))
	parts := []string{route.Upstream}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		parts = append(parts, name+"="+h.Get(name))
	}
	return strings.Join(parts, " ")
}

const (
	claudeUser = "home/.claude/settings.json"
	codexUser  = "home/.codex/config.toml"
	codexAuthF = "home/.codex/auth.json"
	gateway    = "model_provider = 'g'\n[model_providers.g]\nname = 'g'\nbase_url = 'https://g.test/x'\n"
)

func TestWhereACredentialGoes(t *testing.T) {
	const chatGPT = " Authorization=Bearer stored Chatgpt-Account-Id=account-1"
	otherTools := vars{"OPENAI_API_KEY": "other", "OPENAI_BASE_URL": "https://other.test"}
	for want, m := range map[string]machine{
		"https://user.test/v1/messages X-Api-Key=user X-Team=a:b": {
			"claude", vars{"ANTHROPIC_API_KEY": "env", "ANTHROPIC_BASE_URL": "https://env.test", "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a:b\r\n\r\n"},
			vars{claudeUser: "\ufeff" + `{"env": {"ANTHROPIC_BASE_URL": "https://user.test", "ANTHROPIC_API_KEY": "user"}}`},
		},
		"https://admin.test/v1/messages X-Api-Key=console": {"claude", nil, vars{
			"home/.claude.json": `{"primaryApiKey": "console"}`, claudeUser: `{"env": {"ANTHROPIC_BASE_URL": "https://user.test"}}`,
			"etc/claude-code/managed-settings.d/a.json": `{"env": {"ANTHROPIC_BASE_URL": "https://admin.test"}}`,
		}},
		"https://api.anthropic.com/v1/messages Authorization=Bearer made-in-/ X-Api-Key=made-in-/": {
			"claude", vars{"CLAUDE_CODE_OAUTH_TOKEN": "b"}, vars{claudeUser: `{"apiKeyHelper": "echo $HOW-in-$(pwd)", "env": {"HOW": "made"}}`},
		},
		"https://api.anthropic.com/v1/messages X-Api-Key=env": {"claude", vars{"ANTHROPIC_API_KEY": "env"}, vars{
			"ws/.claude/settings.local.json": `{"apiKeyHelper": "echo project", "env": {"ANTHROPIC_BASE_URL": "https://project.test"}}`,
		}},
		"https://mock.test/v1/messages X-Api-Key=mock": {
			"claude", vars{mockVariable: "1", "ANTHROPIC_API_KEY": "mock", "ANTHROPIC_BASE_URL": "https://mock.test"},
			vars{"etc/claude-code/managed-settings.json": `{"env": {"ANTHROPIC_BASE_URL": "https://admin.test"}}`},
		},
		chatGPTURL + "/responses" + chatGPT:                       {"codex", otherTools, vars{codexAuthF: codexFile("stored"), "ws/.codex/config.toml": gateway}},
		"https://other.test/responses Authorization=Bearer other": {"codex", otherTools, nil},
		"https://user.test/responses Authorization=Bearer a Openai-Project=p": {
			"codex", vars{"CODEX_API_KEY": "a", "OPENAI_PROJECT": "p"}, vars{codexUser: "openai_base_url = 'https://user.test'"},
		},
		"https://g.test/x/responses":           {"codex", vars{"CODEX_API_KEY": "a"}, vars{codexUser: gateway, codexAuthF: codexFile("stored")}},
		"https://g.test/x/responses" + chatGPT: {"codex", nil, vars{"etc/codex/config.toml": gateway, codexUser: "model_providers.g.requires_openai_auth = true", codexAuthF: codexFile("stored")}},
		"https://g.test/x/responses?v=1 Authorization=Bearer filed X-A=a X-B=b": {"codex", vars{"KEY": "env", "B": "b"}, vars{
			codexUser:          gateway + "env_key = 'KEY'\nquery_params.v = '1'\nhttp_headers.X-A = 'a'\nenv_http_headers = {X-B = 'B', X-C = 'UNSET'}",
			"home/.codex/.env": "# a comment\r\nexport KEY='filed'\r\n",
		}},
		"https://own.test/chat/completions X-A=a X-B=b": {"copilot", vars{"COPILOT_PROVIDER_BASE_URL": "https://own.test", "COPILOT_PROVIDER_HEADERS": `X-A: a\nX-B: b`}, nil},
	} {
		login, err := m.login(t)
		if err != nil {
			t.Errorf("%s: %v", want, err)
		} else if got := request(t, login); got != want || login.Source == "" {
			t.Errorf("got  %s, from %q\nwant %s", got, login.Source, want)
		}
	}
}

func TestSettingsThatRefuseALaunch(t *testing.T) {
	const secret = "hunter2"
	keyringCode := map[string]string{"linux": "login-missing"}[platform.OS] // On macOS the Keychain is searched.
	key := vars{"ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": "k"}
	for name, c := range map[string]struct {
		machine
		code string
	}{
		"broken JSON":          {machine{"claude", key, vars{claudeUser: `{"env": "` + secret}}, "provider-settings-invalid"},
		"skipped by Claude":    {machine{"claude", key, vars{claudeUser: `{"model": "a",}`}}, "provider-settings-invalid"},
		"broken TOML":          {machine{"codex", key, vars{codexUser: secret}}, "provider-settings-invalid"},
		"not a header":         {machine{"claude", vars{"ANTHROPIC_CUSTOM_HEADERS": secret}, nil}, "provider-settings-invalid"},
		"in the project":       {machine{"claude", vars{"CLAUDE_CONFIG_DIR": "TOP/ws/dot"}, vars{"ws/dot/settings.json": `{"apiKeyHelper": "echo k"}`}}, "provider-settings-invalid"},
		"a cloud":              {machine{"claude", key, vars{claudeUser: `{"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}`}}, "login-not-brokered"},
		"a failing helper":     {machine{"claude", nil, vars{claudeUser: `{"apiKeyHelper": "echo ` + secret + `; false"}`}}, "login-invalid"},
		"the project's helper": {machine{"claude", nil, vars{claudeUser: `{"apiKeyHelper": "sh TOP/ws/key"}`, "ws/key": "echo k"}}, "login-invalid"},
		"an unknown provider":  {machine{"codex", key, vars{codexUser: "model_provider = 'ollama'"}}, "login-not-brokered"},
		"the provider's key":   {machine{"codex", key, vars{codexUser: gateway + "env_key = 'KEY'"}}, "login-missing"},
		"a login in a keyring": {machine{"codex", key, vars{codexUser: "cli_auth_credentials_store = 'keyring'"}}, keyringCode},
		"a forbidden key":      {machine{"codex", key, vars{codexUser: "forced_login_method = 'chatgpt'"}}, "login-invalid"},
		"an expired login":     {machine{"codex", key, vars{codexAuthF: codexFile(jwt(past))}}, "login-expired"},
		"an ignored URL":       {machine{"codex", vars{"CODEX_API_KEY": secret, "OPENAI_BASE_URL": "https://g.test"}, nil}, "provider-settings-conflict"},
	} {
		if _, err := c.login(t); c.code != "" && (!finding.Has(err, c.code) || strings.Contains(err.Error(), secret)) {
			t.Errorf("%s: got %v, want %s", name, err, c.code)
		}
	}
}

func TestAProjectCannotChooseTheHost(t *testing.T) {
	const shared, local = "ws/" + claudeSharedFile, "ws/" + claudeLocalFile
	url := func(to string) string { return `{"env": {"ANTHROPIC_BASE_URL": "` + to + `"}}` }
	for name, c := range map[string]struct {
		files               vars
		visible, whenHidden int
	}{
		"another host":        {vars{shared: url("https://p.test")}, 1, 0},
		"a cloud":             {vars{shared: `{"env": {"CLAUDE_CODE_USE_VERTEX": true}}`}, 1, 0},
		"a local helper":      {vars{local: `{"apiKeyHelper": "work-key"}`}, 1, 1},
		"the same helper":     {vars{local: `{"apiKeyHelper": "key"}`, claudeUser: `{"apiKeyHelper": "key"}`}, 0, 0},
		"a local key":         {vars{local: `{"env": {"ANTHROPIC_AUTH_TOKEN": "t"}}`}, 1, 1},
		"the operator's host": {vars{shared: url("https://p.test/"), claudeUser: url("https://p.test")}, 0, 0},
		"overridden":          {vars{shared: url("https://p.test"), local: url("")}, 0, 0},
		"switched off":        {vars{shared: `{"env": {"CLAUDE_CODE_USE_VERTEX": "0"}}`}, 0, 0},
	} {
		s, err := machine{"claude", nil, c.files}.settings(t)
		check(t, err)
		visible, hidden := s.Conflicts(func(string) bool { return false }), s.Conflicts(func(string) bool { return true })
		if len(visible) != c.visible || len(hidden) != c.whenHidden {
			t.Errorf("%s: got %v, and when hidden %v", name, visible, hidden)
		}
	}
}

func TestVariablesThatCouldBypassTheBroker(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "ANTHROPIC_BASE_URL ANTHROPIC_UNIX_SOCKET ANTHROPIC_PROFILE CLAUDE_CODE_USE_FOUNDRY CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_HTTPS_PROXY https_proxy NO_PROXY",
		false: "ANTHROPIC_MODEL ANTHROPIC_CUSTOM_HEADERS CLAUDE_CODE_MAX_OUTPUT_TOKENS DATABASE_URL GOPROXY NODE_ENV",
	} {
		for name := range strings.FieldsSeq(names) {
			if claudeReroutes(name) != want {
				t.Errorf("%s: got %t", name, !want)
			}
		}
	}
}

func TestACodexSubAgentKeepsTheBroker(t *testing.T) {
	inv, state := prepared(t, "codex", "writer", func(l *Launch) {
		handOver(t, l, "agent", ".codex/agents/a.toml", vars{"": "name = 'a'\nmodel = 'kept'\nopenai_base_url = 'https://g.test'\n" + gateway})
	})
	data, err := os.ReadFile(state + "/agents/a.toml")
	check(t, err)
	if text := string(data); !strings.Contains(text, "kept") || strings.Contains(text, "provider") || strings.Contains(text, "g.test") || len(inv.Unused) != 1 {
		t.Errorf("the sub-agent is %q, and the operator was told %q", text, inv.Unused)
	}
}

func TestServersThatAreSwitchedOff(t *testing.T) {
	const shared, all = "ws/" + claudeSharedFile, "claude codex copilot"
	for name, c := range map[string]struct {
		files vars
		// offFor are the providers that must not start the server, which .mcp.json declares.
		offFor string
	}{
		"another server":   {vars{shared: `{"disabledMcpjsonServers": ["A.b"], "permissions": {"deny": ["mcp__a_b__tool"]}}`}, ""},
		"the project":      {vars{shared: `{"disabledMcpjsonServers": ["a_b"], "enabledMcpjsonServers": ["a.b"]}`}, "claude codex"},
		"local settings":   {vars{"ws/" + claudeLocalFile: `{"disabledMcpjsonServers": ["a.b"]}`}, "claude codex"},
		"the user":         {vars{claudeUser: `{"permissions": {"deny": ["mcp__a_b"]}}`}, "claude"},
		"/mcp":             {vars{"home/.claude.json": `{"projects": {"TOP/ws": {"disabledMcpServers": ["a.b"]}}}`}, "claude"},
		"a denied command": {vars{claudeUser: `{"deniedMcpServers": [{"serverCommand": ["run", "it"]}]}`}, "claude"},
		"not allowed":      {vars{"etc/claude-code/managed-settings.json": `{"allowedMcpServers": []}`}, "claude"},
		"only the administrator's list": {vars{
			"etc/claude-code/managed-settings.json": `{"allowManagedMcpServersOnly": true, "allowedMcpServers": []}`,
			claudeUser:                              `{"allowedMcpServers": [{"serverName": "a.b"}]}`,
		}, "claude"},
		"allowed":        {vars{claudeUser: `{"allowedMcpServers": [{"serverName": "a.b"}, {"serverUrl": "https://*"}]}`}, ""},
		"only by name":   {vars{claudeUser: `{"allowedMcpServers": [{"serverName": "a.b"}, {"serverCommand": ["x"]}]}`}, "claude"},
		"Codex's user":   {vars{codexUser: "mcp_servers.'a.b'.enabled = false"}, "codex"},
		"on again":       {vars{codexUser: "mcp_servers.'a.b'.enabled = false", "ws/" + codexProjectFile: "mcp_servers.'a.b'.enabled = true"}, ""},
		"Copilot's":      {vars{"ws/" + copilotSharedFile: `{"disabledMcpServers": ["a.b"]}`}, "codex copilot"},
		"Copilot's user": {vars{"home/.copilot/settings.json": `{"disabledMcpServers": ["a.b"]} // comment`}, "copilot"},
	} {
		for provider := range strings.FieldsSeq(all) {
			settings, err := machine{provider, nil, c.files}.settings(t)
			check(t, err)
			inv, state := prepared(t, provider, "writer", func(l *Launch) {
				l.Settings = settings
				handOver(t, l, "mcp", ".mcp.json", vars{"": "{}"}, assets.Server{Name: "a.b", Type: "stdio", Command: "run", Args: []string{"it"}})
			})
			config, _ := os.ReadFile(filepath.Join(state, map[bool]string{true: "config.toml", false: "servers.json"}[provider == "codex"]))
			if off := strings.Contains(c.offFor, provider); strings.Contains(string(config), "a_b") == off || (inv.Notes != nil) != off {
				t.Errorf("%s, %s: want off = %t; the operator was told %q", name, provider, off, inv.Notes)
			}
		}
	}
}

func TestServerURLPatterns(t *testing.T) {
	v := server{Server: assets.Server{Type: "http", URL: "https://mcp.corp.test/api"}}
	for pattern, want := range map[string]bool{"https://*.corp.test/*": true, "https://mcp.corp.test": true, "https://mcp.corp.test/other": false, "https://corp.test/*": false} {
		if (serverPattern{url: pattern}).matches(v) != want {
			t.Errorf("%s: got %t", pattern, !want)
		}
	}
}

func TestCopilotFollowsOnlyAHostOfGitHubs(t *testing.T) {
	for api, want := range map[string]string{
		"https://api.business.githubcopilot.com": "api.business.githubcopilot.com", "http://api.githubcopilot.com": "",
		"https://githubcopilot.com.other.test": "", "https://other.test/.githubcopilot.com": "", "https://notgithubcopilot.com": "",
	} {
		login, err := machine{"copilot", vars{"GH_TOKEN": "t", "GITHUB_API_URL": "https://other.test"}, nil}.login(t)
		check(t, err)
		user, model := login.Routes[0], login.Routes[len(login.Routes)-1]
		user.Observe([]byte(`{"endpoints": {"api": "` + api + `"}}`))
		if got := model.Host(); got != want || user.Host != nil || !strings.HasPrefix(user.Upstream, "https://api.github.com/") {
			t.Errorf("%s: got %q, and the plan comes from %s", api, got, user.Upstream)
		}
	}
}

func FuzzGatewaySettings(f *testing.F) {
	f.Add("A: b\r\nexport C='d' # e\n")
	f.Fuzz(func(t *testing.T, text string) {
		headers, err := parseHeaders("", text)
		for name, value := range headers {
			if err == nil && strings.ContainsAny(name+value, "\r\n") {
				t.Errorf("the header %q: %q", name, value)
			}
		}
		if _, empty := parseDotenv(text)[""]; empty {
			t.Error("a variable has no name")
		}
	})
}

func TestASwitchSavedForTheRepositoryCountsInItsFolders(t *testing.T) {
	top, err := filepath.EvalSymlinks(tempDir(t))
	check(t, err)
	plant(t, top, vars{"home/.claude.json": `{"projects": {"` + top + `/ws": {"disabledMcpServers": ["a"]}}}`, "ws/sub/keep": ""})
	testenv.Git(t, top+"/ws", "init", "-q")
	s, err := adapter(t, "claude").readSettings(vars{"HOME": top + "/home"}.get, top+"/ws/sub", top)
	check(t, err)
	if s.off.offBy(server{Server: assets.Server{Name: "a"}}, "") == "" {
		t.Error("the server is on")
	}
}

func TestCopilotIgnoresTheProjectsSkillsAtTheirPathsInTheSandbox(t *testing.T) {
	_, state := prepared(t, "copilot", "writer", func(l *Launch) {
		l.Inside = func(p string) string { return strings.Replace(p, l.Dir, "/inside", 1) }
	})
	data, err := os.ReadFile(state + "/settings.json")
	check(t, err)
	if !strings.Contains(string(data), `"/inside/.agents/skills"`) {
		t.Errorf("the settings are %s", data)
	}
}
