//go:build integration

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

const (
	workAndReport = "echo x > a && agentflow report done"
	emptyCredit   = "Your credit balance is too low to access the Anthropic API."
	// noRetry spares a test the minutes for which Claude Code retries.
	noRetry = "--env=CLAUDE_CODE_MAX_RETRIES=0"
)

func agentManifest(t *testing.T, name string) string {
	testenv.Tool(t, name)
	return "provider: " + name + "\nwrite: [a]\nchecks: test -s a\n"
}

func TestPassingTroubleIsWaitedOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		agent   string
		times   int
		failure modeltest.Step
	}{
		"overload":            {"claude", 5, modeltest.Fail(529)},
		"a short rate limit":  {"claude", 5, modeltest.Fail(429, "Retry-After", "1")},
		"a limit in a stream": {"codex", 4, modeltest.FailInStream("rate_limit_exceeded", "Please try again in 0.1s.")},
		"a 429 for Codex":     {"codex", 2, modeltest.Fail(429, "Retry-After", "1")},
		"Claude's 401":        {"claude", 1, modeltest.Fail(401)},
		"Codex's 401":         {"codex", 1, modeltest.Fail(401)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The budget has no room for the refused requests.
			p := newProject(t, "agentflow.yaml", agentManifest(t, c.agent)+"budget: {requests: 2, tokens: 200}\n")
			server := p.withModel(c.agent, modeltest.Shell("echo x > a"))
			server.FailFirst(c.times, c.failure)
			r := p.start("launch", "--prompt", "go", "--json").exits(0).result()
			want(t, "requests sent", len(server.Calls()), c.times+2)
			want(t, "what is charged", r.Usage.Summary(), "2 requests, 120 input, 80 cached and 20 output tokens")
		})
	}
}

func TestDroppedConnectionsAreRetriedAndCharged(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", agentManifest(t, "codex"))
	p.withModel("codex", modeltest.Shell("echo x > a")).FailFirst(7, modeltest.Drop())
	r := p.start("launch", "--prompt", "go", "--json").exits(0).result()
	want(t, "requests charged", r.Usage.Requests, 9)
	want(t, "the tokens are estimated", r.Usage.Estimated, true)
}

func TestLastingTroubleUsesNoAttempt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		agent        string
		failure      modeltest.Step
		status       int
		stop, reason string
		standing     string
	}{
		"overload":          {"claude", modeltest.FailWith(529, "Overloaded"), 124, "provider-unavailable", "answered 529: Overloaded", "open 0"},
		"a dropped network": {"claude", modeltest.Drop(), 124, "provider-unavailable", "did not answer", "open 0"},
		"a limit in a stream": {
			"codex", modeltest.FailInStream("rate_limit_exceeded", "Please try again in 0.1s."), 124, "usage-limit", "200 with rate_limit_exceeded", "open 0",
		},
		"a challenge":     {"claude", modeltest.Fail(403, "Cf-Mitigated", "challenge"), 1, "provider-challenge", "challenge page", "open 0"},
		"a revoked login": {"copilot", modeltest.FailWith(403, "OAuth token has been revoked"), 1, "key-rejected", "has been revoked", "open 0"},
		// These are the request's own fault.
		"a bad request": {"claude", modeltest.FailWith(400, "messages: "+emptyCredit), 1, "", "did not finish its turn", "blocked 0"},
		"a full window": {"codex", modeltest.FailInStream("context_length_exceeded", "too long"), 1, "", "did not finish its turn", "blocked 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "agentflow.yaml", agentManifest(t, c.agent)).withTasks(false, "t-1")
			p.withModel(c.agent, modeltest.Shell("echo x > a"), c.failure)
			r := p.start("launch", "t-1", "--json", noRetry).exits(c.status).result()
			want(t, "stop", r.Usage.Stop, c.stop)
			want(t, "the reason "+r.Reason, strings.Contains(r.Reason, c.reason), true)
			want(t, "the task", p.standings("t-1"), c.standing)
		})
	}
}

func TestFailedWorkUsesItsAttemptDespiteTrouble(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", agentManifest(t, "claude")).withTasks(false, "t-1")
	p.withModel("claude", modeltest.Shell("touch a && agentflow report done")).FailFirst(1, modeltest.Fail(529))
	p.start("launch", "t-1").exits(1).await("the check `test -s a` failed")
	want(t, "the task", p.standings("t-1"), "blocked 0")
}

func TestRunsThatAreCutShortAreNotFreeForEver(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", agentManifest(t, "claude")).
		withTasks(false, `t-1 "metadata": {"agentflow": {"version": 1, "excused": 4}}`)
	p.withModel("claude", modeltest.Shell("echo x > a"), modeltest.Fail(529))
	p.start("launch", "t-1", noRetry).exits(124)
	want(t, "after the fifth", p.standings("t-1"), "open 0")
	p.start("launch", "t-1", noRetry).exits(124).await("so this one uses an attempt")
	want(t, "after the sixth", p.standings("t-1"), "blocked 0")
}

func TestEmptyCreditParksNoTask(t *testing.T) {
	t.Parallel()
	p := pullProject(t, false, agentManifest(t, "claude"), "t-1", "t-2")
	p.withModel("claude", modeltest.FailWith(400, emptyCredit))
	p.pull("--once").start().ends(124).await("claude is paused until").await(emptyCredit)
	want(t, "the next heartbeat", p.pull("--once").start().ends(0).states(), "idle")
	want(t, "the tasks", p.standings("t-1", "t-2"), "open 0, open 0")
}

func TestAnUnknownErrorDoesNotParkTheWholeQueue(t *testing.T) {
	t.Parallel()
	p := pullProject(t, false, agentManifest(t, "codex"), "t-1", "t-2", "t-3", "t-4")
	p.withModel("codex", modeltest.FailWith(400, "this model is not supported"))
	p.pull().start().ends(1).await("3 runs in a row got no answer")
	want(t, "the tasks", p.standings("t-1", "t-2", "t-3", "t-4"), "blocked 0, blocked 0, blocked 0, open 0")
}

// Codex prints nothing while its model reasons.
func TestReasoningIsNotSilence(t *testing.T) {
	t.Parallel()
	for progress, status := range map[string]int{"output": 0, "output:.": 124} {
		t.Run(progress, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "agentflow.yaml", agentManifest(t, "codex"))
			p.withModel("codex", modeltest.Shell("echo x > a").AfterReasoning(25*time.Second))
			r := p.start("launch", "--prompt", "go", "--json", "--silence=15s", "--progress", progress).exits(status).result()
			want(t, "stop", r.Usage.Stop, "")
		})
	}
}

func storeClaudeLogin(dir string, end time.Time) error {
	login := fmt.Sprintf(`{"claudeAiOauth": {"accessToken": %q, "expiresAt": %d}}`, madeUpKey, end.UnixMilli())
	return os.WriteFile(filepath.Join(dir, ".credentials.json"), []byte(login), 0o600)
}

func TestALoginThatExpiresInMidRunUsesNoAttempt(t *testing.T) {
	t.Parallel()
	p, home := pullProject(t, false, agentManifest(t, "claude"), "t-1"), t.TempDir()
	check(t, storeClaudeLogin(home, time.Now().Add(48*time.Hour)))
	model := modeltest.Start(t, modeltest.Shell("echo x > a"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := storeClaudeLogin(home, time.Now().Add(-time.Minute)); err != nil {
			t.Error(err)
		}
		model.ServeHTTP(w, r)
	}))
	defer server.Close()
	p.env = append(p.env, "CLAUDE_CONFIG_DIR="+home, "ANTHROPIC_BASE_URL="+server.URL)
	c := p.pull().start().await("start claude once to renew it").await("for the login to be renewed")
	want(t, "a warning for a login that should have lasted", strings.Contains(c.signal(syscall.SIGTERM).ends(143).output(), "login-expiring"), false)
	want(t, "the task", p.standings("t-1"), "open 0")
}

func TestALoginThatWillExpireIsNamed(t *testing.T) {
	t.Parallel()
	p, home := pullProject(t, false, agentManifest(t, "claude"), "t-1"), t.TempDir()
	server, end := modeltest.Start(t, modeltest.Shell(workAndReport)), time.Now().Add(time.Hour)
	check(t, storeClaudeLogin(home, end))
	p.env = append(p.env, "CLAUDE_CONFIG_DIR="+home, "ANTHROPIC_BASE_URL="+server.URL)
	expiry := "expires at " + end.UTC().Format(time.RFC3339)

	p.start("doctor").await(expiry).await("claude setup-token")
	c := p.pull("--deadline=10m").start().ends(0).await(expiry).await("claude setup-token")
	want(t, "warnings of a pull whose run ends in time", strings.Count(c.output(), expiry), 1)

	server.FailFirst(1, modeltest.Say("ok"))
	r := p.start("launch", "--prompt", "go", "--json", "--no-checks").exits(0).await(expiry).result()
	want(t, "findings of a launch whose deadline is later", codes(r), "login-expiring")
}
