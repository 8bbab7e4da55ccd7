//go:build integration

package mactest

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/keychaintest"
	"agentflow/internal/testkit/modeltest"
)

const (
	keptToken     = "gho_madeUp7c1f09b2e4d8a6"
	claudeService = "Claude Code-credentials"
	copilotUser   = "https://github.com:Octo-Cat:github"
	claudeItem    = `{"claudeAiOauth":{"accessToken":"` + keptToken + `","refreshToken":"made-up-refresh","expiresAt":9000000000000}}`
)

// signedIn returns a Mac on which all three agents have a login in the Keychain
// and no other. Its project uses one of them, with a scripted model.
func signedIn(t *testing.T, provider string, script ...modeltest.Step) (*Mac, *keychaintest.Fake, *modeltest.Server) {
	model := modeltest.Start(t, script...)
	m := New(t, "src/a", "broken\n", "agentflow.yaml", "provider: "+provider+"\nwrite: [src/]\nchecks: [grep fixed src/a]\n",
		Home+"/.copilot/config.json", "// This file is managed automatically.\n"+`{"lastLoggedInUser": {"host": "https://github.com", "login": "Octo-Cat"}}`,
		Home+"/.codex/config.toml", "cli_auth_credentials_store = \"keyring\"\nopenai_base_url = \""+model.URL+"/v1\"\n")
	keys := keychaintest.In(t, m.Host(Home))
	keys.Set(claudeService, "me", claudeItem)
	keys.Set("copilot-cli", copilotUser, keptToken)
	keys.Set("Codex Auth", fmt.Sprintf("cli|%x", sha256.Sum256([]byte(Home+"/.codex")))[:20], `{"auth_mode":"apikey","OPENAI_API_KEY":"`+keptToken+`"}`)
	m.Env = append(m.Env, "ANTHROPIC_BASE_URL="+model.URL,
		"COPILOT_API_URL="+model.URL, "GITHUB_API_URL="+model.URL)
	return m, keys, model
}

func TestATaskRunsWithOnlyAKeychainLogin(t *testing.T) {
	for _, provider := range []string{"claude", "codex", "copilot"} {
		t.Run(provider, func(t *testing.T) {
			// The broker redacts the token in what it passes on, so the worker saves what it can see in a file.
			// That holds the run's own secrets, so the work is blocked, and kept as it is.
			m, keys, model := signedIn(t, provider,
				modeltest.Shell("env > src/env; echo fixed > src/a && agentflow report done"), modeltest.Say("finished"))
			m.AddTasks("t-1")
			out := m.Must("agentflow launch t-1 2>&1 || test $? = 3")
			if task := m.Task("t-1"); !strings.Contains(out, "[secret-in-work]") || len(model.Calls()) < 2 {
				t.Fatalf("the task is %s after %d calls:\n%s", task.Status, len(model.Calls()), out)
			}
			for _, call := range model.Calls() {
				if call.Key != keptToken {
					t.Errorf("%s was signed with %q", call.Path, call.Key)
				}
			}
			if keys.Reads() != 1 || strings.Contains(out+keys.Calls(), keptToken) {
				t.Errorf("security ran as:\n%s\nthe launch said:\n%s", keys.Calls(), out)
			}
			m.Must("grep -rq ^AGENTFLOW_ --include=env " + Home)
			holders := m.Must("grep -rlF --exclude=agentflow " + keptToken + " " + Home + " /private/tmp /private/var")
			for file := range strings.Lines(holders) {
				if !strings.HasPrefix(file, Home+"/Library/Keychains/") {
					t.Errorf("the token is in %s", file)
				}
			}
		})
	}
}

func TestAnUnusableKeychainRefusesBeforeTheClaim(t *testing.T) {
	m, keys, model := signedIn(t, "claude")
	const child = ` "dependencies": [{"depends_on_id": "t-0", "type": "parent-child"}]`
	m.AddTasks(`t-0 "issue_type": "epic"`, "t-1"+child, "t-2"+child)
	m.Must("agentflow launch t-1 --dry-run")
	for _, c := range []struct{ state, item, code, fix string }{
		{"locked", claudeItem, "keychain-locked", "security unlock-keychain"},
		{"denied", claudeItem, "keychain-denied", "allow `security`"},
		{"hangs", claudeItem, "keychain-timeout", "answer the prompt"},
		{"exits 50", claudeItem, "keychain-failed", "Keychain Access"},
		{"", claudeItem[:70], "login-invalid", "start claude once"},
		{"", claudeItem + strings.Repeat(" ", 3<<20), "login-invalid", "larger than 1 MiB"},
		{"", "", "login-missing", "claude auth login"},
	} {
		keys.SetState(c.state)
		keys.Set(claudeService, "me", c.item)
		if c.item == "" {
			keys.Delete(claudeService, "me")
		}
		r := m.Run("agentflow launch t-1")
		ends(t, r, 125, "["+c.code+"]", c.fix)
		if strings.Contains(r.Output(), keptToken) {
			t.Errorf("%s shows the token:\n%s", c.code, r.Output())
		}
	}

	// A pull stops as it does with no login at all, and asks once.
	withoutLogin := m.Run("agentflow worker pull --root t-0")
	ends(t, withoutLogin, 125, "[login-missing]")
	keys.Set(claudeService, "me", claudeItem)
	keys.SetState("denied")
	before := keys.Reads()
	ends(t, m.Run("agentflow worker pull --root t-0 --jobs 2"), withoutLogin.Status, "[keychain-denied]")
	if reads := keys.Reads() - before; reads != 1 {
		t.Errorf("the pull asked %d times", reads)
	}
	for _, id := range []string{"t-1", "t-2"} {
		if task := m.Task(id); task.Status != "open" || task.Assignee != "" || len(task.Comments) > 0 || len(model.Requests()) > 0 {
			t.Errorf("%+v after %d requests", task, len(model.Requests()))
		}
	}
}

func TestOnlyALaunchAndItsChecksReadTheKeychain(t *testing.T) {
	m, keys, _ := signedIn(t, "claude")
	m.Write("agentflow.yaml", "provider: claude\nwrite: [src/]\nstages:\n  docs: {role: reviewer}\n  plan: {role: planner}\n", Home+"/new/", "")
	m.Must("agentflow preflight --ci")
	if keys.Runs() > 0 {
		t.Errorf("preflight --ci ran security as:\n%s", keys.Calls())
	}
	for _, c := range []struct {
		script, says string
		reads        int
	}{
		{"agentflow launch -- true", "", 0},
		{"agentflow trust", "", 0},
		{"agentflow doctor --can write src/a", "", 0},
		{"cd ../new; agentflow init; cat agentflow.yaml", "provider: claude", 0},
		{"agentflow preflight", "", 1},
		{"agentflow launch --prompt hello --dry-run", "", 1},
		{"agentflow doctor | grep -e 'claude.*oauth-token' -e 'copilot.*keychain' -c", "2", 1},
	} {
		before := keys.Reads()
		ends(t, m.Run(c.script), 0, c.says)
		if keys.Reads()-before != c.reads {
			t.Errorf("%s read a password %d times, want %d", c.script, keys.Reads()-before, c.reads)
		}
	}
	keys.SetState("locked")
	ends(t, m.Run("agentflow preflight"), 1, "[keychain-locked]")
	ends(t, m.Run("agentflow doctor"), 1, "[keychain-locked]")
}

func TestAWorkerCannotReadTheKeychain(t *testing.T) {
	m, _, _ := signedIn(t, "copilot")
	const (
		ask  = "HOME=" + Home + " /usr/bin/security find-generic-password -s copilot-cli -a " + copilotUser + " -w"
		read = "cat " + Home + "/Library/Keychains/login.keychain-db"
	)
	ends(t, m.Run(ask), 0, keptToken)
	m.Must(read)
	ends(t, m.Run("agentflow launch -- sh -c '"+ask+"'"), 44, "could not be found")
	if !slices.ContainsFunc(m.Denials(), func(line string) bool { return strings.HasSuffix(line, "mach-lookup com.apple.SecurityServer") }) {
		t.Errorf("the service was not denied: %q", m.Denials())
	}
	ends(t, m.Run("agentflow launch -- "+read), 1, "Operation not permitted")
}
