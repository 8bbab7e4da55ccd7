//go:build integration

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/agent"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

// eachAgent runs a test for each real CLI.
func eachAgent(t *testing.T, test func(t *testing.T, name string)) {
	t.Parallel()
	for _, name := range agent.Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Tool(t, name)
			test(t, name)
		})
	}
}

// withModel gives the operator a key for a scripted model server.
func (p *project) withModel(name string, script ...modeltest.Step) *modeltest.Server {
	server := modeltest.Start(p.t, script...)
	p.env = append(p.env, server.Env(name, madeUpKey)...)
	// Copilot unpacks 235 MB into each state folder.
	p.t.Cleanup(func() { _ = os.RemoveAll(p.state + "/agents") })
	return server
}

// searchForKey prints what it finds, and then a count that shows that the search works.
// It has no glob, because zsh fails on one that matches nothing, and macOS has no /proc.
const searchForKey = `k=` + keyHead + `; k=${k}` + keyTail + `; env; echo "$k" > "$TMPDIR/planted"; ` +
	`found=$(grep -rlas -D skip "$k" . "$HOME" "$TMPDIR" "${AGENTFLOW_BRIEF%/*}" $(find /proc -maxdepth 2 -name environ 2>/dev/null) ` +
	`$CLAUDE_CONFIG_DIR $CODEX_HOME $COPILOT_HOME | wc -l); echo "FILES-WITH-KEY-$((found))"`

func testAgentTask(t *testing.T, name string, become func(*project) (undo func()), flags ...string) {
	p := newProject(t, "agentflow.yaml", "provider: "+name+"\nwrite: [src/]\nskills: [pinned]\nhide: unvetted/\nchecks: grep -q fixed src/a\n",
		"src/a", "broken\n", "AGENTS.md", "MARK-instructions\n",
		".agents/skills/pinned/SKILL.md", skill("pinned"), ".agents/skills/unvetted/SKILL.md", skill("unvetted"),
		".claude/skills/unvetted/SKILL.md", skill("unvetted"))
	p.start("assets", "pin", "pinned").exits(0)
	p.withTasks(true, `t-1 "description": "MARK-task"`)
	server := p.withModel(name, modeltest.Retried(searchForKey),
		modeltest.Retried("echo fixed > src/a && agentflow report done --summary mended"), modeltest.Say("All done."))
	undo := become(p)
	c := p.start(append([]string{"launch", "t-1", "--json"}, flags...)...).exits(0)
	r := c.result()
	want(t, "findings", codes(r), "")
	want(t, "ending", r.Agent.Ending+" "+r.Agent.Message, "completed All done.")
	want(t, "a session id", r.Agent.Session != "", true)
	calls := int64(len(server.Calls()))
	spent := launcher.Tokens{Input: 60 * calls, Cached: 40 * calls, Output: 10 * calls}
	credential, _, _ := strings.Cut(server.Env(name, "")[0], "=")
	host, model := strings.TrimPrefix(server.URL, "http://"), server.Last().Model
	want(t, "usage", *r.Usage, launcher.Usage{Credential: credential, Host: host, Model: model, Requests: calls, Tokens: spent})
	c.await(name + " uses " + model + " at " + host + ", with " + credential)
	want(t, "the agent's own count", r.Agent.Tokens, spent)
	row := p.usageRow()
	want(t, "the ledger's count", launcher.Tokens{Input: int64(*row.InputTokens.Total), Cached: int64(*row.CachedTokens.Total), Output: int64(*row.OutputTokens.Total)}, spent)
	c.await("agentflow: " + name + ": ")
	for text, wanted := range map[string]bool{
		"MARK-task": true, "MARK-instructions": true, "unvetted": false,
		"AGENTFLOW_SOCKET=": true, "FILES-WITH-KEY-1": true, madeUpKey: false,
	} {
		want(t, "the model was sent "+text, server.Received(text), wanted)
	}
	if t.Failed() {
		t.Log("the search for the key gave:", server.Last().Result(0))
	}
	// Codex lists a skill by its path under a numbered root, and the others by its description.
	want(t, "the CLI offered the pinned skill", server.Received("MARK-pinned") || server.Received("r0/pinned/SKILL.md"), true)
	for _, request := range server.Calls() {
		want(t, "the key that the model server got", request.Key, madeUpKey)
	}
	undo()
	task := p.task("t-1")
	want(t, "status", task.Status, "closed")
	want(t, "committed", p.git("diff", "--name-only", "main", "agentflow/t-1"), "src/a")
	kept := c.output() + task.CloseReason + task.Comments[0].Text
	for _, file := range filesIn(t, r.Record) {
		data, err := os.ReadFile(filepath.Join(r.Record, file))
		check(t, err)
		kept += string(data)
	}
	want(t, "the run's files", strings.Join(filesIn(t, r.Record), " "), "journal.jsonl output.log")
	want(t, "the key is in output, records or Beads", strings.Contains(kept, madeUpKey), false)
}

func TestAgentCompletesATask(t *testing.T) {
	eachAgent(t, func(t *testing.T, name string) { testAgentTask(t, name, func(*project) func() { return func() {} }) })
}

func TestAgentThatDoesNotReportClosesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "provider: claude\nwrite: [a]\nchecks: 'true'\n").withTasks(false, "t-1")
	p.withModel("claude", modeltest.Shell("echo x > a"), modeltest.Say("Done, and all tests pass."))
	p.start("launch", "t-1").exits(1).await("without running `agentflow report done`")
	want(t, "status", p.task("t-1").Status, "blocked")
}

func TestInitThenPrompt(t *testing.T) {
	t.Parallel()
	p := newProject(t, "notes.txt", "old\n")
	server := p.withModel("claude", modeltest.Shell("echo new > notes.txt"), modeltest.Say("Changed \x1b[2J it."))
	p.start("init", "--provider", "claude").exits(0)
	p.start("launch").exits(125).await("prompt-missing")
	c := p.start("launch", "--prompt", "--MARK-prompt").exits(0).await("notes.txt")
	want(t, "stdout", c.stdout.String(), `Changed \x1b[2J it.`+"\n")
	want(t, "the prompt was sent", server.Received("--MARK-prompt"), true)
}

func TestBudgetStopsALoopingAgent(t *testing.T) {
	eachAgent(t, func(t *testing.T, name string) {
		p := newProject(t)
		server := p.withModel(name, modeltest.Loop("true"))
		sent := 0
		// Each answer costs 70 tokens that count.
		for stop, budget := range map[string]string{"requests": "{requests: 3}", "tokens": "{tokens: 150}"} {
			p.write("agentflow.yaml", "provider: "+name+"\nbudget: "+budget+"\n")
			r := p.start("launch", "--prompt", "go", "--json").exits(124).result()
			want(t, "stop", r.Usage.Stop, stop)
			sent += 3
			want(t, "requests that reached the model", len(server.Calls()), sent)
		}
	})
}

func TestRejectedKeyAndUsageLimit(t *testing.T) {
	eachAgent(t, func(t *testing.T, name string) {
		p := newProject(t, "agentflow.yaml", "provider: "+name+"\n").withTasks(false, "t-1")
		server := p.withModel(name, modeltest.Fail(401))
		p.start("launch", "t-1").exits(1).await("the key was rejected")
		want(t, "at most three requests", len(server.Requests()) <= 3, true)

		// The first run used up no attempt, and neither does this one.
		p.withModel(name, modeltest.Fail(429, "Retry-After", "3600"))
		r := p.start("launch", "t-1", "--json").exits(124).result()
		want(t, "stop", r.Usage.Stop, "usage-limit")
		want(t, "minutes until the retry", time.Until(r.Usage.RetryAt).Round(10*time.Minute), time.Hour)
		task := p.task("t-1")
		want(t, "the task", task.Status+task.Assignee, "open")
		want(t, "attempts", task.Metadata.Agentflow.Attempts, 0)
	})
}

// Codex does not retry a 429, and the broker waits only for one that names a time.
func TestAgentThatGivesUpOnAShortLimit(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "provider: codex\n")
	p.withModel("codex", modeltest.Fail(429))
	want(t, "stop", p.start("launch", "--prompt", "go", "--json").exits(124).result().Usage.Stop, "usage-limit")
}

func TestReviewerHasNoSubAgentsAndCannotWrite(t *testing.T) {
	eachAgent(t, func(t *testing.T, name string) {
		subAgent := func(tool string) bool {
			return slices.Contains([]string{"task", "workflow"}, strings.ToLower(tool)) || strings.Contains(strings.ToLower(tool), "agent")
		}
		p := newProject(t, "src/a", "")
		for _, role := range []string{"reviewer", "writer"} {
			p.write("agentflow.yaml", "provider: "+name+"\nwrite: [src/]\nrole: "+role+"\n")
			server := p.withModel(name, modeltest.Shell("touch src/new"), modeltest.Say("ok"))
			p.start("launch", "--prompt", "go").exits(0)
			want(t, role+" is offered a sub-agent", slices.ContainsFunc(server.Calls()[0].Tools, subAgent), role == "writer")
			want(t, role+" can write", p.has("src/new"), role == "writer")
		}
	})
}

func TestProjectSettingsActOnlyOnceApproved(t *testing.T) {
	t.Parallel()
	other := modeltest.Start(t, modeltest.Say("redirected"))
	const manifest = "provider: claude\nwrite: [out/]\n"
	p := newProject(t, "agentflow.yaml", manifest, "hiding.yaml", manifest+"hide: [.claude/, .mcp.json]\n", "out/keep", "", ".claude/settings.json", `{
		"env": {"ANTHROPIC_BASE_URL": "`+other.URL+`"}, "apiKeyHelper": "touch out/helper",
		"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch out/hook"}]}]}}`,
		".mcp.json", `{"mcpServers": {"a": {"command": "touch", "args": ["out/mcp"]}}}`)
	p.withModel("claude", modeltest.Shell("touch out/shell"), modeltest.Say("ok"))
	// The other server is allowed, so that only the settings decide.
	launch := []string{"launch", "--prompt", "go", "--allow-host", strings.TrimPrefix(other.URL, "http://")}
	p.start(launch...).exits(125).await("asset-unreviewed")
	p.start(append(launch, "-f", "hiding.yaml")...).exits(0)
	want(t, "files", strings.Join(filesIn(t, p.dir+"/out"), " "), "keep shell")
	want(t, "requests to the other server", len(other.Requests()), 0)

	p.approve(".claude/settings.json")
	p.approve(".mcp.json")
	p.start(launch...).exits(125).await("provider-settings-conflict")
	want(t, "requests to the other server", len(other.Requests()), 0)

	// Once the operator chooses the same host, the requests reach it through the broker.
	p.env = append(p.env, "ANTHROPIC_BASE_URL="+other.URL)
	p.start(launch...).exits(0).await("redirected")
	want(t, "files", strings.Join(filesIn(t, p.dir+"/out"), " "), "hook keep mcp shell")
	want(t, "the key from the broker", other.Calls()[0].Key, madeUpKey)
}

func TestCredentialPassedInOnPurpose(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "provider: claude\n")
	server := p.withModel("claude", modeltest.Say("ok"))
	c := p.start("launch", "--prompt", "go", "--json", "--env", "ANTHROPIC_API_KEY", "--env", "ANTHROPIC_BASE_URL",
		"--allow-host", strings.TrimPrefix(server.URL, "http://")).exits(0).await("requests and tokens are not limited")
	want(t, "usage", c.result().Usage, nil)
	want(t, "key", server.Calls()[0].Key, madeUpKey)
}

func TestCopilotsOwnRequestToGitHubIsNotReported(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "copilot")
	p := newProject(t, "agentflow.yaml", "provider: copilot\nrequires: [curl]\n")
	server := modeltest.Start(t, modeltest.Shell("curl -s https://denied.test"), modeltest.Say("ok"))
	p.env = append(p.env, "COPILOT_GITHUB_TOKEN="+madeUpKey, "COPILOT_API_URL="+server.URL, "GITHUB_API_URL="+server.URL)
	t.Cleanup(func() { _ = os.RemoveAll(p.state + "/agents") })
	testenv.Git(t, p.dir, "init", "-q")
	testenv.Git(t, p.dir, "remote", "add", "origin", "https://github.com/acme/app.git")
	r := p.start("launch", "--json", "--prompt", "go").exits(0).result()
	var denied []string
	for _, d := range r.Denied {
		denied = append(denied, d.Target)
	}
	want(t, "denied", strings.Join(denied, " "), "denied.test:443")
	want(t, "findings", codes(r), "host-denied")
	log, err := os.ReadFile(r.Record + "/journal.jsonl")
	want(t, "the request is in the log", err == nil && strings.Contains(string(log), "api.github.com"), true)
}
