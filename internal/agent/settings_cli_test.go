//go:build integration

package agent

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

// Each case runs the CLI by hand and then through the adapter, with the same home and variables.
// Both runs must send the same credential, headers, model and effort to the same place.
func TestCLIChoosesAsItDoesOutside(t *testing.T) {
	const subscription = `{"claudeAiOauth": {"accessToken": "stored", "expiresAt": 9000000000000, "scopes": ["user:inference"], "subscriptionType": "max"}}`
	for name, c := range map[string]machine{
		"a subscription": {"claude", vars{"ANTHROPIC_BASE_URL": "URL"}, vars{".claude/.credentials.json": subscription}},
		"a gateway in settings": {"claude", vars{"ANTHROPIC_API_KEY": "env", "ANTHROPIC_DEFAULT_HAIKU_MODEL": "our-haiku"}, vars{
			".claude/settings.json": `{"model": "haiku", "apiKeyHelper": "echo made", "env": {"ANTHROPIC_BASE_URL": "URL/g", "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a"}}`,
		}},
		"a ChatGPT login": {"codex", vars{"OPENAI_API_KEY": "other", "OPENAI_PROJECT": "p"}, vars{
			".codex/config.toml": "openai_base_url = 'URL/g'\nfeatures.enable_request_compression = false",
			".codex/auth.json": fmt.Sprintf(`{"auth_mode": "chatgpt", "last_refresh": "2200-01-01T00:00:00Z",
				"tokens": {"access_token": %q, "id_token": %[1]q, "refresh_token": "r", "account_id": "account-1"}}`, jwt(future)),
		}},
		"a provider in config.toml": {"codex", vars{"CODEX_API_KEY": "openai", "KEY": "gateway"}, vars{
			".codex/config.toml": "model = 'gpt-5.4'\nmodel_reasoning_effort = 'high'\nmodel_provider = 'g'\n" +
				"model_providers.g = {name = 'g', base_url = 'URL/g', env_key = 'KEY', http_headers = {X-Team = 'a'}}",
		}},
	} {
		t.Run(c.provider+", "+name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, c.provider)
			if c.files[".codex/auth.json"] != "" {
				r.model.CodexModels = smallPlan(r)
			}
			operator, env := vars{"HOME": tempDir(t)}, []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
			for name, text := range c.files {
				plant(t, operator["HOME"], vars{name: strings.ReplaceAll(text, "URL/", r.model.URL+"/")})
			}
			for name, value := range c.env {
				operator[name] = strings.ReplaceAll(value, "URL", r.model.URL)
			}
			for name, value := range operator {
				env = append(env, name+"="+value)
			}
			byHand := map[string][]string{
				"claude": {"-p", "--output-format=stream-json", "--verbose"},
				"codex":  {"exec", "--json", "--skip-git-repo-check", "--disable=plugins", "--disable=apps", "-c", "analytics.enabled=false"},
			}[c.provider]
			r.env = append(r.env, "HTTPS_PROXY="+r.model.URL, "NO_PROXY=127.0.0.1") // Other hosts then fail at once.
			r.wantEnding(r.exec(Invocation{Argv: append([]string{r.launch.Install.File}, byHand...), Env: env, Stdin: []byte("go")}), Completed)
			outside := choices(r.model.Last())

			r.signIn(operator)
			r.wantEnding(r.run(), Completed)
			if inside := choices(r.model.Last()); inside != outside {
				t.Errorf("inside  %s\noutside %s", inside, outside)
			}
		})
	}
}

// smallPlan returns the models of a ChatGPT plan that lacks Codex's default. The API has none of them.
func smallPlan(r *trial) (models []json.RawMessage) {
	cmd := exec.Command(r.launch.Install.File, "debug", "models", "--bundled")
	cmd.Env = []string{"HOME=" + r.home}
	out, err := cmd.Output()
	check(r, err)
	var bundled struct{ Models []object }
	check(r, json.Unmarshal(out, &bundled))
	for _, model := range bundled.Models[1:] {
		model["supported_in_api"] = false
		data, err := json.Marshal(model)
		check(r, err)
		models = append(models, data)
	}
	return models
}

func choices(r modeltest.Request) string {
	parts := []string{r.Path, r.Model, regexp.MustCompile(`"effort":"\w+"`).FindString(r.Body)}
	for name := range strings.FieldsSeq("Authorization X-Api-Key ChatGPT-Account-ID OpenAI-Project Version X-Team") {
		parts = append(parts, name+"="+r.Header.Get(name))
	}
	return strings.Join(parts, " ")
}

// Copilot has no switch for its request to index a repository on GitHub, and must work without an answer.
func TestCLIOfCopilotInARepositoryOnGitHub(t *testing.T) {
	t.Parallel()
	r := newTrial(t, "copilot", modeltest.Shell("sleep 1"))
	testenv.Git(t, r.launch.Dir, "init", "-q")
	testenv.Git(t, r.launch.Dir, "remote", "add", "origin", "https://github.com/acme/app.git")
	r.signIn(vars{
		"COPILOT_GITHUB_TOKEN": realKey, "COPILOT_API_URL": r.model.URL, "GITHUB_API_URL": r.model.URL,
		"HOME": plant(t, tempDir(t), vars{".copilot/settings.json": `{"model": "gpt-5.4"}`}),
	})
	r.wantEnding(r.run(), Completed)
	for _, request := range r.unrouted {
		if target, ok := strings.CutPrefix(request, "CONNECT "); ok && target != r.launch.Login.Needless+":443" {
			t.Errorf("the CLI also tried %s", target)
		}
	}
	if got := r.model.Last().Model; got != "gpt-5.4" {
		t.Errorf("asked for %s, and not for the model in the user's settings", got)
	}
}
