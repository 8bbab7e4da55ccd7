package agent

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/base/finding"
)

const past, future = 1_000_000_000, 9_000_000_000

func jwt(expires int64) string {
	return "head." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, expires)) + ".signature"
}

func claudeFile(token string, expires int64) string {
	return fmt.Sprintf(`{"claudeAiOauth": {"accessToken": %q, "refreshToken": "refresh", "expiresAt": %d000}}`, token, expires)
}

func codexFile(token string) string {
	return fmt.Sprintf(`{"OPENAI_API_KEY": null, "tokens": {"access_token": %q, "refresh_token": "refresh", "account_id": "account-1"}}`, token)
}

func signed(t *testing.T, rt Route) string {
	h := http.Header{}
	check(t, rt.Authorize(h))
	return h.Get("Authorization") + h.Get("X-Api-Key")
}

func TestLoginChoice(t *testing.T) {
	home := plant(t, tempDir(t), vars{
		".claude/.credentials.json": claudeFile("stored", future),
		".codex/auth.json":          codexFile("stored"),
		"keyed/auth.json":           `{"auth_mode": "apikey", "OPENAI_API_KEY": "filed"}`,
	})
	plant(t, home, copilotFiles(copilotInFile))
	const anthropic, openai = "https://api.anthropic.com/v1/messages", "https://api.openai.com/v1/responses"
	for _, c := range []struct {
		provider               string
		env                    vars
		kind, header, upstream string
	}{
		{"claude", vars{"ANTHROPIC_API_KEY": " a\n", "CLAUDE_CODE_OAUTH_TOKEN": "b", "CLAUDE_CODE_USE_BEDROCK": "0"}, "api-key", "a", anthropic},
		{"claude", vars{"CLAUDE_CODE_OAUTH_TOKEN": "b"}, "oauth-token", "Bearer b", anthropic},
		{"claude", vars{}, "oauth-token", "Bearer stored", anthropic},
		{"codex", vars{"CODEX_API_KEY": "a", "OPENAI_API_KEY": "b"}, "api-key", "Bearer a", openai},
		{"codex", vars{"CODEX_HOME": home + "/keyed"}, "api-key", "Bearer filed", openai},
		{"codex", vars{}, "chatgpt-login", "Bearer stored", "https://chatgpt.com/backend-api/codex/responses"},
		{"copilot", vars{"GH_TOKEN": "a", "GITHUB_TOKEN": "b"}, "github-token", "Bearer a", "https://api.githubcopilot.com/chat/completions"},
		{"copilot", vars{}, "github-token", "Bearer gho_filed", "https://api.githubcopilot.com/chat/completions"},
		// The GitHub token must not go to a custom provider.
		{"copilot", vars{"GH_TOKEN": "a", "COPILOT_PROVIDER_BASE_URL": "http://model.test/v1"}, "custom-provider", "", "http://model.test/v1/chat/completions"},
	} {
		c.env["HOME"] = home
		login, err := adapter(t, c.provider).Login(t.Context(), c.env.get)
		check(t, err)
		rt := login.Routes[slices.IndexFunc(login.Routes, func(rt Route) bool { return rt.Model })]
		if got := signed(t, rt); login.Kind != c.kind || got != c.header || rt.Upstream != c.upstream {
			t.Errorf("%s with %v: %s, %q to %s", c.provider, c.env, login.Kind, got, rt.Upstream)
		}
		if c.header != "" && !slices.Contains(login.Secrets(), strings.TrimPrefix(c.header, "Bearer ")) {
			t.Errorf("%s with %v: the secrets are %q", c.provider, c.env, login.Secrets())
		}
	}
}

func TestLoginFindings(t *testing.T) {
	const secret = "hunter2"
	for _, c := range []struct {
		provider, code string
		env, files     vars
	}{
		{"claude", "login-missing", nil, nil},
		{"codex", "login-missing", nil, nil},
		{"copilot", "login-missing", nil, nil},
		{"claude", "login-not-brokered", vars{"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_API_KEY": secret}, nil},
		{"codex", "login-not-brokered", vars{"CODEX_ACCESS_TOKEN": secret}, nil},
		{"copilot", "login-not-brokered", vars{"GH_HOST": "corp.test", "GH_TOKEN": secret}, nil},
		{"copilot", "login-not-brokered", vars{"COPILOT_PROVIDER_BASE_URL": "https://model.test", "COPILOT_PROVIDER_TYPE": "azure"}, nil},
		{"claude", "provider-url-invalid", vars{"ANTHROPIC_API_KEY": "k", "ANTHROPIC_BASE_URL": "https://u:" + secret + "@model.test"}, nil},
		{"codex", "provider-url-invalid", vars{"OPENAI_API_KEY": "k", "OPENAI_BASE_URL": "model.test"}, nil},
		{"copilot", "provider-url-invalid", vars{"GH_TOKEN": "k", "COPILOT_API_URL": "https://model.test/?key=" + secret}, nil},
		{"claude", "login-invalid", vars{"ANTHROPIC_API_KEY": secret + "\nmore"}, nil},
		{"copilot", "login-invalid", vars{"GH_TOKEN": "ghp_" + secret}, nil},
		{"claude", "login-invalid", nil, vars{".claude/.credentials.json": "{}"}},
		{"codex", "login-invalid", nil, vars{".codex/auth.json": `{"tokens": "` + secret}},
		{"codex", "login-invalid", nil, vars{".codex/auth.json": codexFile(secret) + strings.Repeat(" ", maxFileBytes)}},
		{"claude", "login-expired", nil, vars{".claude/.credentials.json": claudeFile(secret, past)}},
		{"codex", "login-expired", nil, vars{".codex/auth.json": codexFile(jwt(past))}},
	} {
		env := vars{"HOME": plant(t, tempDir(t), c.files)}
		maps.Copy(env, c.env)
		_, err := adapter(t, c.provider).Login(t.Context(), env.get)
		wantCode(t, err, c.code)
		if f := finding.From(err)[0]; strings.Contains(f.Problem+f.Next, secret) || c.code == "login-not-brokered" && !strings.Contains(f.Next, "--env") {
			t.Errorf("%s: %+v", c.provider, f)
		}
	}
}

func TestStoredLoginIsNeverTakenFromTheWorkingFolder(t *testing.T) {
	dir := plant(t, tempDir(t), vars{".codex/auth.json": codexFile("planted")})
	t.Chdir(dir)
	_, err := codex().Login(t.Context(), vars{"HOME": dir}.get)
	check(t, err)
	_, err = codex().Login(t.Context(), vars{}.get)
	wantCode(t, err, "login-missing")
}

func TestStoredLoginIsReadAtEachRequest(t *testing.T) {
	for _, c := range []struct{ provider, file, first, renewed, expired string }{
		{"claude", ".claude/.credentials.json", claudeFile("first", future), claudeFile("renewed", future), claudeFile("old", past)},
		{"codex", ".codex/auth.json", codexFile("first"), codexFile("renewed"), codexFile(jwt(past))},
	} {
		home := plant(t, tempDir(t), vars{c.file: c.first})
		login, err := adapter(t, c.provider).Login(t.Context(), vars{"HOME": home}.get)
		check(t, err)
		plant(t, home, vars{c.file: c.renewed})
		if got := signed(t, login.Routes[0]); got != "Bearer renewed" || !slices.Equal(login.Secrets(), []string{"first", "refresh", "renewed"}) {
			t.Errorf("%s: signed with %q; the secrets are %q", c.provider, got, login.Secrets())
		}
		plant(t, home, vars{c.file: c.expired})
		wantCode(t, login.Routes[0].Authorize(http.Header{}), "login-expired")
		check(t, os.Remove(filepath.Join(home, c.file)))
		check(t, syscall.Mkfifo(filepath.Join(home, c.file), 0o600))
		wantCode(t, login.Routes[0].Authorize(http.Header{}), "login-invalid")
	}
}

// A run's findings and its reason reach the task, which other people read.
func TestALoginsProblemsLeaveItsPathOut(t *testing.T) {
	const file = ".claude/.credentials.json"
	home := plant(t, tempDir(t), vars{file: claudeFile("stored", time.Now().Add(time.Hour).Unix())})
	login, err := adapter(t, "claude").Login(t.Context(), vars{"HOME": home}.get)
	check(t, err)
	check(t, os.Remove(filepath.Join(home, file)))
	gone, _ := errors.AsType[finding.Finding](login.Routes[0].Authorize(http.Header{}))
	for _, text := range []string{login.CheckLasts(Night).Error(), gone.Problem} {
		if !strings.HasPrefix(text, "the stored login ") || strings.Contains(text, home) {
			t.Errorf("got %q", text)
		}
	}
}
