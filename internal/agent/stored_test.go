package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/agent/keychain"
	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/keychaintest"
)

const (
	claudeItem    = "Claude Code-credentials+me"
	copilotKey    = "https://github.com:Octo-Cat"
	copilotItem   = "copilot-cli+" + copilotKey + ":github"
	copilotOld    = "copilot-cli+" + copilotKey
	codexEntry    = "Codex Auth+CODEX"
	octoCat       = `{"host": "https://github.com", "login": "Octo-Cat"}`
	hubot         = `{"host": "https://github.com", "login": "hubot"}`
	copilotInFile = `, "authTokens": {"` + copilotKey + `:github": {"token": "gho_filed"}}`
)

// copilotFiles returns the config.json of a user with two accounts, with more fields.
func copilotFiles(more string) vars {
	return vars{".copilot/config.json": "// This file is managed automatically.\n" +
		`{"loggedInUsers": [` + hubot + `, ` + octoCat + `], "lastLoggedInUser": ` + octoCat + more + `}`}
}

func codexFiles(store string) vars {
	return vars{".codex/config.toml": fmt.Sprintf("cli_auth_credentials_store = %q\n", store)}
}

func both(a, b vars) vars {
	maps.Copy(a, b)
	return a
}

// A mac is what a user of macOS has stored. The keys of items are "SERVICE+ACCOUNT".
type mac struct {
	provider          string
	env, files, items vars
	state             string
}

// find sets the machine up, and looks for the login without opening it.
func (m mac) find(t *testing.T) (*Login, *keychaintest.Fake, error) {
	home, err := filepath.EvalSymlinks(plant(t, tempDir(t), m.files))
	check(t, err)
	fake := keychaintest.In(t, home)
	fake.SetState(m.state)
	for name, password := range m.items {
		service, account, _ := strings.Cut(name, "+")
		if account == "CODEX" {
			account = fmt.Sprintf("cli|%x", sha256.Sum256([]byte(home+"/.codex")))[:20]
		}
		fake.Set(service, account, password)
	}
	env := both(vars{"HOME": home, "USER": "me"}, m.env)
	settings, err := adapter(t, m.provider).ReadSettings(env.get, "")
	check(t, err)
	login, err := settings.findLogin(t.Context(), keychain.New(keychaintest.Program(t), home))
	if fake.Reads() > 0 {
		t.Errorf("finding the login read a password:\n%s", fake.Calls())
	}
	return login, fake, err
}

func (m mac) open(t *testing.T) (*Login, *keychaintest.Fake, error) {
	login, fake, err := m.find(t)
	if err == nil {
		login, err = login.Open(t.Context())
	}
	return login, fake, err
}

func TestKeychainLoginChoice(t *testing.T) {
	claudeKept, claudeFiled := claudeFile("kept", future), vars{".claude/.credentials.json": claudeFile("filed", future)}
	for name, c := range map[string]struct {
		mac
		kind, header string
		reads        int
	}{
		"claude before its file": {mac{"claude", nil, claudeFiled, vars{claudeItem: claudeKept}, ""}, "oauth-token", "Bearer kept", 1},
		"claude with no item":    {mac{"claude", nil, claudeFiled, nil, ""}, "oauth-token", "Bearer filed", 0},
		"claude when locked":     {mac{"claude", nil, claudeFiled, vars{claudeItem: claudeKept}, "locked"}, "oauth-token", "Bearer filed", 1},
		"claude's variable": {
			mac{"claude", vars{"CLAUDE_CODE_OAUTH_TOKEN": "set"}, nil, vars{claudeItem: claudeKept}, "exits 1"}, "oauth-token", "Bearer set", 0,
		},
		"claude in hexadecimal": {mac{"claude", nil, nil, vars{claudeItem: `{"name": "Zoë", ` + claudeKept[1:]}, ""}, "oauth-token", "Bearer kept", 1},
		"claude's Console key": {
			mac{"claude", nil, nil, vars{claudeItem: `{"mcpOAuth": {}}`, "Claude Code+me": "sk-ant-kept"}, ""}, "api-key", "sk-ant-kept", 2,
		},
		"claude's own folder": {
			mac{"claude", vars{"CLAUDE_CONFIG_DIR": "/Users/zoe\u0308/work/"}, nil, vars{claudeItem: "{}", "Claude Code-credentials-1dd939f9+me": claudeKept}, ""},
			"oauth-token", "Bearer kept", 1,
		},
		"claude's storage folder": {
			mac{"claude", vars{"CLAUDE_CONFIG_DIR": "/a", "CLAUDE_SECURESTORAGE_CONFIG_DIR": "/b"}, nil, vars{"Claude Code-credentials-9812b0b9+me": claudeKept}, ""},
			"oauth-token", "Bearer kept", 1,
		},
		"claude's unusual user": {
			mac{"claude", vars{"USER": "me@corp.test"}, nil, vars{"Claude Code-credentials+claude-code-user": claudeKept}, ""}, "oauth-token", "Bearer kept", 1,
		},
		"copilot's last account": {
			mac{"copilot", nil, copilotFiles(copilotInFile), vars{copilotItem: "gho_kept", copilotOld: "gho_old", "copilot-cli+https://github.com:hubot:github": "gho_other"}, ""},
			"github-token", "Bearer gho_kept", 1,
		},
		"copilot's only account": {
			mac{"copilot", nil, vars{".copilot/config.json": `{"loggedInUsers": [` + octoCat + `]}`}, vars{copilotItem: "gho_kept"}, ""}, "github-token", "Bearer gho_kept", 1,
		},
		"copilot's older item":    {mac{"copilot", nil, copilotFiles(""), vars{copilotOld: "gho_old"}, ""}, "github-token", "Bearer gho_old", 1},
		"copilot's file is newer": {mac{"copilot", nil, copilotFiles(copilotInFile), vars{copilotOld: "gho_old"}, ""}, "github-token", "Bearer gho_filed", 0},
		"copilot's older file": {
			mac{"copilot", nil, copilotFiles(`, "copilotTokens": {"` + copilotKey + `": "gho_filed"}`), nil, ""}, "github-token", "Bearer gho_filed", 0,
		},
		"copilot set to plain text": {
			mac{"copilot", nil, both(copilotFiles(copilotInFile), vars{".copilot/settings.json": `{"storeTokenPlaintext": true}`}), vars{copilotItem: "gho_kept"}, ""},
			"github-token", "Bearer gho_filed", 0,
		},
		"codex's ChatGPT login": {
			mac{"codex", nil, both(codexFiles("auto"), vars{".codex/auth.json": codexFile("filed")}), vars{codexEntry: codexFile("kept")}, ""}, "chatgpt-login", "Bearer kept", 1,
		},
		"codex's key": {mac{"codex", nil, codexFiles("keyring"), vars{codexEntry: `{"auth_mode": "apikey", "OPENAI_API_KEY": "kept"}`}, ""}, "api-key", "Bearer kept", 1},
		"codex by default": {
			mac{"codex", nil, vars{".codex/auth.json": codexFile("filed")}, vars{codexEntry: codexFile("kept")}, ""}, "chatgpt-login", "Bearer filed", 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			login, fake, err := c.open(t)
			check(t, err)
			for _, rt := range login.Routes {
				if got := signed(t, rt); login.Kind != c.kind || got != c.header {
					t.Errorf("%s, signed with %q", login.Kind, got)
				}
			}
			if fake.Reads() != c.reads || !slices.Contains(login.Secrets(), strings.TrimPrefix(c.header, "Bearer ")) {
				t.Errorf("the secrets are %q, and security ran as:\n%s", login.Secrets(), fake.Calls())
			}
		})
	}
}

func TestKeychainLoginFindings(t *testing.T) {
	const secret = "hunter2"
	kept := vars{claudeItem: claudeFile(secret, future)}
	for name, c := range map[string]struct {
		mac
		code, words string
	}{
		"no item":           {mac{"claude", nil, nil, nil, ""}, "login-missing", `"Claude Code-credentials" of account "me"`},
		"another folder's":  {mac{"claude", vars{"CLAUDE_CONFIG_DIR": "/b"}, nil, kept, ""}, "login-missing", "credentials-9812b0b9"},
		"only MCP tokens":   {mac{"claude", nil, nil, vars{claudeItem: `{"mcpOAuth": "` + secret + `"}`}, ""}, "login-missing", "claude auth login"},
		"locked":            {mac{"claude", nil, nil, kept, "locked"}, "keychain-locked", "or set CLAUDE_CODE_OAUTH_TOKEN"},
		"locked, old file":  {mac{"claude", nil, vars{".claude/.credentials.json": claudeFile(secret, past)}, kept, "locked"}, "keychain-locked", "unlock-keychain"},
		"denied, with file": {mac{"claude", nil, vars{".claude/.credentials.json": claudeFile(secret, future)}, kept, "denied"}, "keychain-denied", "allow"},
		"cut short":         {mac{"claude", nil, nil, vars{claudeItem: `{"claudeAiOauth": {"accessToken": "` + secret}, ""}, "login-invalid", "not JSON"},
		"too large":         {mac{"claude", nil, nil, vars{claudeItem: kept[claudeItem] + strings.Repeat(" ", maxFileBytes)}, ""}, "login-invalid", "1 MiB"},
		"expired":           {mac{"claude", nil, nil, vars{claudeItem: claudeFile(secret, past)}, ""}, "login-expired", "Keychain item"},
		"no token":          {mac{"copilot", nil, copilotFiles(""), vars{copilotItem: `{"a": "` + secret + `"}`}, ""}, "login-invalid", "copilot login"},
		"classic token":     {mac{"copilot", nil, copilotFiles(""), vars{copilotItem: "ghp_" + secret}, ""}, "login-invalid", "classic"},
		"empty":             {mac{"copilot", nil, copilotFiles(""), vars{copilotItem: ""}, ""}, "login-invalid", "other than a token"},
		"long token":        {mac{"copilot", nil, copilotFiles(""), vars{copilotItem: strings.Repeat(secret, maxTokenBytes)}, ""}, "login-invalid", "other than a token"},
		"signed out":        {mac{"copilot", nil, vars{".copilot/config.json": "{}"}, vars{copilotItem: secret}, ""}, "login-missing", "copilot login"},
		"broken config":     {mac{"copilot", nil, vars{".copilot/config.json": `{"` + secret}, nil, ""}, "login-invalid", "not JSON"},
		"another account's": {mac{"copilot", nil, copilotFiles(""), vars{"copilot-cli+https://github.com:hubot:github": secret}, ""}, "login-missing", "copilot login"},
		"another host's": {
			mac{"copilot", nil, vars{".copilot/config.json": `{"lastLoggedInUser": {"host": "https://corp.test", "login": "me"}}`}, vars{"copilot-cli+https://corp.test:me:github": secret}, ""},
			"login-not-brokered", "corp.test",
		},
		"codex, denied": {mac{"codex", nil, codexFiles("keyring"), vars{codexEntry: codexFile(secret)}, "denied"}, "keychain-denied", "or set CODEX_API_KEY"},
	} {
		t.Run(name, func(t *testing.T) {
			_, fake, err := c.open(t)
			wantCode(t, err, c.code)
			f := finding.From(err)[0]
			if text := f.Problem + f.Next + fake.Calls(); strings.Contains(text, secret) || !strings.Contains(f.Problem+f.Next, c.words) || fake.Reads() > 1 {
				t.Errorf("%s", text)
			}
		})
	}
}

func TestKeychainLoginSignsOnlyOnceOpened(t *testing.T) {
	found, fake, err := mac{provider: "claude", items: vars{claudeItem: claudeFile("first", future)}}.find(t)
	check(t, err)
	if err := found.Routes[0].Authorize(http.Header{}); found.Kind != Unopened || !errors.Is(err, errUnopened) {
		t.Fatalf("%s: %v", found.Kind, err)
	}
	login, err := found.Open(t.Context())
	check(t, err)
	fake.Set("Claude Code-credentials", "me", claudeFile("renewed", future))
	if got := signed(t, login.Routes[0]); got != "Bearer renewed" || !slices.Equal(login.Secrets(), []string{"first", "refresh", "renewed"}) {
		t.Errorf("signed with %q; the secrets are %q", got, login.Secrets())
	}
	fake.Delete("Claude Code-credentials", "me")
	wantCode(t, login.Routes[0].Authorize(http.Header{}), "login-missing")
}

func TestCodexAccountFollowsLinks(t *testing.T) {
	dir := plant(t, tempDir(t), vars{"real/config.toml": ""})
	check(t, os.Symlink("real", dir+"/link"))
	if link, target := codexAccount(dir+"/link"), codexAccount(dir+"/real"); link != target || target == codexAccount(dir) {
		t.Errorf("%s for the link, and %s for its target", link, target)
	}
}
