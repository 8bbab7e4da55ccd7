package preflight

import (
	"os"
	"slices"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/treetest"
	"agentflow/manifest"
)

func TestSettings(t *testing.T) {
	runPairs(t, map[string]pair{
		"no command":       {with(""), tree{manifestFile: "write: [a]"}, "command-missing", "agentflow.yaml"},
		"empty manifest":   {with(""), tree{manifestFile: ""}, "manifest-invalid", "agentflow.yaml:1"},
		"dangling link":    {with(""), tree{manifestFile: "-> gone"}, "manifest-unreadable", "leads nowhere"},
		"missing policy":   {with("policy: strict"), with("policy: p.yaml"), "policy-missing", "p.yaml"},
		"malformed policy": {with("policy: p.yaml", tree{"ws/p.yaml": "env: [TZ]"}), tree{"ws/p.yaml": "\nenvv: [TZ]"}, "policy-unknown-field", "p.yaml:2"},
		"malformed lock":   {with(""), tree{"ws/agentflow.lock": "["}, "lock-invalid", "agentflow.lock:1"},
		"only in a stage":  {with("stages: {a: {write: x}}"), with("stages:\n  a: {write: .git}"), "grant-protected", "agentflow.yaml:3"},
		"in every stage":   {with("stages: {a: {}, b: {}}"), with("inputs: x\nstages: {a: {}, b: {}}"), "input-missing", ""},
	})
}

func TestAllFindingsComeAtOnce(t *testing.T) {
	world(t, tree{
		manifestFile: "command: [absent]\nrequires: [lacking]\nwrite: [../x, .git]\nread: [nothing]\nenv: [TOKEN]\n" +
			"inputs: [gone, {path: big, bytes: 1}]\nbudget: {input_bytes: 2}\nskills: [login]",
		"ws/big": "123",
	})
	const all = "command-not-found requirement-unrunnable grant-outside-workspace grant-protected read-missing consent-needed " +
		"input-missing input-size-mismatch input-too-large skill-missing"
	wantCodes(t, Check(t.Context(), Request{}), all, "")
	wantCodes(t, refusal(t, nil), all, "")
	if entries, err := os.ReadDir("."); err != nil || len(entries) != 2 {
		t.Errorf("the workspace now holds %v, %v", entries, err)
	}
	if entries, err := os.ReadDir(open(t, Request{}).StateDir()); err != nil || len(entries) != 0 {
		t.Errorf("the state folder holds %v, %v", entries, err)
	}
}

func TestRequests(t *testing.T) {
	world(t, nil)
	sh := []string{"sh"}
	for _, c := range []struct {
		request Request
		codes   string
	}{
		{Request{Command: sh, Wait: manifest.Wait{Deadline: time.Second}, Env: []string{"A=1"}}, ""},
		{Request{}, "manifest-missing"},
		{Request{Command: sh, Manifest: "other.yaml"}, "manifest-missing"},
		{Request{Command: sh, Wait: manifest.Wait{Deadline: -1}}, "limit-missing"},
		{Request{Command: sh, Wait: manifest.Wait{Silence: -1}}, "limit-missing"},
		{Request{Command: sh, Wait: manifest.Wait{Deadline: 1<<63 - 1}}, "limit-missing"},
		{Request{Command: sh, Env: []string{"HOME=/", "AGENTFLOW_RUN"}}, "env-reserved env-reserved"},
		{Request{Command: sh, Backend: "chroot"}, "backend-unknown"},
	} {
		wantCodes(t, Check(t.Context(), c.request), c.codes, "")
	}
}

func TestFindingTheWorkspace(t *testing.T) {
	root := world(t, with("", tree{
		"ws/a/b/": "", "ws/nested/.git/": "", "ws/shared/a/": "", "home/agentflow.yaml": "", "home/project/": "", "link": "-> ws/a", "yml/agentflow.yml": "",
	}))
	treetest.Must(t, os.Chmod("shared", 0o777|os.ModeSticky))
	for dir, want := range map[string]string{
		"ws/a/b": "ws", "link": "ws", "ws/nested": "ws/nested", "ws/shared/a": "ws/shared/a", "home/project": "home/project",
	} {
		if got := open(t, Request{Dir: root + "/" + dir}).Workspace(); got != root+"/"+want {
			t.Errorf("from %s: got %s, want %s", dir, got, want)
		}
	}
	wantCodes(t, Check(t.Context(), Request{Dir: root + "/yml"}), "manifest-invalid", "agentflow.yml")

	// As in a container, where root works in a checkout that another user owns.
	t.Run("under another owner", func(t *testing.T) { treetest.Unprivileged(t, root) })
	if got := open(t, Request{Dir: "a/b"}).Workspace(); got != root+"/ws" {
		t.Errorf("got %s", got)
	}
}

func TestUnsafeWorkspaces(t *testing.T) {
	for name, c := range map[string]struct{ dir, variable, value, codes, text string }{
		"beneath HOME":       {dir: "home/project"},
		"HOME":               {dir: "home", codes: "workspace-unsafe", text: "is or contains HOME"},
		"above HOME":         {dir: ".", codes: "workspace-unsafe", text: "is or contains HOME"},
		"a link to HOME":     {dir: "link", codes: "workspace-unsafe", text: "is or contains HOME"},
		"HOME by a link":     {"home", "HOME", "link", "workspace-unsafe", "is or contains HOME"},
		"holds the state":    {"ws", "XDG_STATE_HOME", "ws/state", "workspace-unsafe", "own folder"},
		"links to consent":   {"ws", "XDG_CONFIG_HOME", "ws/out", "workspace-unsafe", "own folder"},
		"inside the state":   {dir: "home/.local/state/agentflow/runs", codes: "workspace-unsafe", text: "is inside"},
		"a task's worktree":  {dir: "home/.local/state/agentflow/worktrees/p/t"},
		"state set apart":    {dir: "ws", variable: "XDG_STATE_HOME", value: "state"},
		"holds linked state": {"home/project", "XDG_STATE_HOME", "link/project/state", "workspace-unsafe", "own folder"},
	} {
		t.Run(name, func(t *testing.T) {
			root := world(t, tree{"link": "-> home", "ws/out": "-> ../config"})
			treetest.Must(t, os.MkdirAll(root+"/"+c.dir, 0o755))
			if c.variable != "" {
				t.Setenv(c.variable, root+"/"+c.value)
			}
			_, err := Open(Request{Dir: root + "/" + c.dir})
			wantCodes(t, finding.From(err), c.codes, c.text)
		})
	}
	world(t, nil)
	wantCodes(t, Check(t.Context(), Request{Dir: "/dev"}), "workspace-unsafe", "replaces")
	t.Setenv("HOME", "")
	wantCodes(t, Check(t.Context(), Request{}), "home-unknown", "")
}

func TestEnvironmentIsAnAllowList(t *testing.T) {
	world(t, nil)
	for _, name := range []string{"TZ", "GIVEN", "SECRET"} {
		t.Setenv(name, "x")
	}
	t.Setenv("PATH", ".:/bin::bin")
	j := plan(t, Request{Command: []string{"sh"}, Env: []string{"GIVEN", "SET=1", "UNSET"}}, nil)
	if !slices.Equal(j.WorkerEnv, []string{"GIVEN=x", "PATH=/bin", "SET=1", "TZ=x"}) || !slices.Equal(j.CheckEnv, []string{"PATH=/bin", "TZ=x"}) {
		t.Errorf("the worker gets %q, and checks %q", j.WorkerEnv, j.CheckEnv)
	}
}
