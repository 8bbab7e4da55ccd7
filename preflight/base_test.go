package preflight

import (
	"os"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

// branch commits base as main, in ws, and then changes the checkout.
func branch(t *testing.T, base, head tree) {
	t.Helper()
	root := world(t, base)
	testenv.Git(t, root+"/ws", "init", "-q", "-b", "main")
	testenv.Git(t, root+"/ws", "add", "-A")
	testenv.Git(t, root+"/ws", "commit", "-q", "--allow-empty", "-m", "base")
	head.Write(t, root)
}

func againstMain(t *testing.T) finding.List { return inCI(t, CIRequest{Base: "main"}) }

func TestWidening(t *testing.T) {
	const review = "write: [a]\nstages:\n  review:\n    role: reviewer\n"
	// Each case is the base, a change that is no wider, a wider one, and its finding.
	for _, c := range [][4]string{
		{"write: [src]", "write: [src/a, ./src/]", "write:\n- src\n- src2", `4: write: lets a worker change "src2"`},
		{"write: [src/a]", "", "write: [src/a/..]", `2: write: lets a worker change "src`},
		{"write: [a]\nscratch: [b]", "scratch: [a/x, b/y]", "scratch: [c]", `2: scratch: lets a worker fill "c"`},
		{"read: [~/a]", "read: [~/a/b]", "read: [/a]", `2: read: shows "/a"`},
		{"read: [/a]", "read: [/a/]", "read: [/a/b/../../etc]", `2: read: shows "/`},
		{"read: [../a]", "read: [../a/b]", "read: [..]", `2: read: shows ".."`},
		{"read: [/a]", "inputs: [/a/b, agentflow.yaml]", "inputs: [/b]", `2: inputs: shows "/b"`},
		{`network: ["*.a.test"]`, "network: [x.A.test]", "network: [x.a.test:22]", `2: network: lets a worker reach "x.a.test:22"`},
		{"wait: {failure: 'file:a'}", "wait: {failure: [{file: b}, {file: a}]}", "wait: {failure: 'file:b'}", `2: wait.failure: goes on despite "file:a"`},
		{"wait: {success: 'file:a'}", "wait: {success: {exists: a}}", "wait: {success: 'exit:1'}", `2: wait.success: takes ["exit:1"] for success`},
		{"wait: {progress: report}", "wait: {progress: [report]}", "wait: {progress: output}", `2: wait.progress: takes ["output"] for progress`},
		{"local_servers: false", "", "local_servers: true", "2: local_servers: opens every TCP port"},
		{"env: [A]", "env: [A, LANG]", "env: [B]", `2: env: passes in "B"`},
		{"hide: [a, b]", "hide: [c, b, a]", "hide: [a]", `2: hide: stops hiding "b"`},
		{"hide: [a]", "hide: [a]", "", `1: hide: stops hiding "a"`},
		{`hide: ["!a.pem"]`, "", `hide: ["!.env"]`, `2: hide: exposes ".env"`},
		{`hide: ["!a", "a*"]`, `hide: [b, "!a", "a*"]`, `hide: ["a*", "!a"]`, `2: hide: exposes "a"`},
		{"toolchains: [go]", "", "toolchains: [go, node]", `2: toolchains: shows the installation and caches of "node"`},
		{"toolchains: [go]", "toolchains: [go]", "toolchains: [go]\npackages: [go]", `3: packages: lets "go" download`},
		{"requires: [jq]", "requires: [shell]", "requires: [aws]", `2: requires: shows the installation of "aws"`},
		{"role: reviewer", "role: reviewer\nwrite: [a]", "role: writer", "2: role: makes a writer of a reviewer"},
		{"", "role: reviewer", "role: planner", "2: role: makes a planner of a writer"},
		{"checks: [a, b]", "checks: [b, c, a]", `checks: [a, "b || true"]`, `2: checks: lets a task close without "b"`},
		{"budget: {attempts: 3}", "budget: {attempts: 2}", "budget:\n  attempts: 4", "3: budget.attempts: allows 4 in place of 3"},
		{"budget: {input_bytes: 9}", "budget: {input_bytes: 8}", "", "1: budget.input_bytes: allows"},
		{"", "wait: {deadline: 1m}", "wait: {deadline: 3h}", "2: wait.deadline: allows 3h0m0s in place of 2h0m0s"},
		{"", "wait: {silence: 1m}", "wait: {silence: 11m}", "2: wait.silence: allows 11m0s"},
		{"write: [a]", review, "stages:\n  docs:\n    write: [b]", `4: write: lets a worker change "b", which the base does not, in the stage docs`},
		{review, review + "  docs:\n    write: [a/b]", "", "1: role: makes a writer of a reviewer, which the base does not, in the stage review"},
		{review, review, "env: [A]\n" + review, `2: env: passes in "A", which the base does not`},
	} {
		t.Run(c[3], func(t *testing.T) {
			branch(t, with(c[0]), nil)
			wantCodes(t, againstMain(t), "", "")
			with(c[1]).Write(t, "..")
			wantCodes(t, againstMain(t), "", "")
			with(c[2]).Write(t, "..")
			wantCodes(t, inCI(t, CIRequest{}), "", "")
			wantCodes(t, againstMain(t), "permission-widened", "agentflow.yaml:"+c[3])
		})
	}
}

func wantWidened(t *testing.T, says ...string) {
	t.Helper()
	got := againstMain(t)
	for _, text := range says {
		wantCodes(t, got, strings.Repeat("permission-widened ", len(says)), text)
	}
}

func TestAnotherWorker(t *testing.T) {
	branch(t, tree{manifestFile: "provider: claude\nbudget: {requests: 5, tokens: 5}"}, tree{manifestFile: "provider: codex\nbudget: {requests: 6, tokens: 7}"})
	wantWidened(t, ":1: provider: runs codex in place of claude", ":2: budget.requests: allows 6", ":2: budget.tokens: allows 7")
	branch(t, with(""), tree{manifestFile: "command: [sh, x]"})
	wantWidened(t, `:1: command: runs ["sh" "x"]`)
}

func TestLooseningALimit(t *testing.T) {
	const file = "ws/policy.yaml"
	branch(t, with("policy: policy.yaml", tree{file: "limits: {memory: 1GB, cpus: 2}"}), tree{file: "limits: {memory: 1GB, cpus: 1.5, file_size: 9GB}"})
	wantCodes(t, againstMain(t), "", "")
	tree{file: "limits:\n  cpus: 2.5\n"}.Write(t, "..")
	wantWidened(t, "policy.yaml:1: limits.memory: allows any amount in place of 1000000000", "policy.yaml:2: limits.cpus: allows 2.5 in place of 2")
}

func TestWideningThroughThePolicy(t *testing.T) {
	const file = "ws/policy.yaml"
	branch(t, with("policy: policy.yaml\nenv: [A]", tree{file: "hide: [a]\n"}), tree{file: "\ufeff# Narrower.\r\nextends: strict\r\nhide: [b, a]\r\n"})
	wantCodes(t, againstMain(t), "", "")
	tree{file: "read:\n- /opt\nenv:\n- A\nhide:\n- '!.env'\nlimits:\n  processes: 5000\n  log_bytes: 1GiB\n"}.Write(t, "..")
	wantWidened(t, `policy.yaml:2: read: shows "/opt"`, `policy.yaml:4: env: passes in "A"`, `policy.yaml:5: hide: stops hiding "a"`,
		`policy.yaml:6: hide: exposes ".env"`, "policy.yaml:8: limits.processes: allows 5000", "policy.yaml:9: limits.log_bytes")
	branch(t, with("policy: strict"), with("policy: default"))
	wantCodes(t, slices.DeleteFunc(againstMain(t), func(f Finding) bool { return !strings.Contains(f.Problem, "stops hiding") }),
		"permission-widened", `agentflow.yaml:2: policy: stops hiding ".env.*", "*.env"`)
}

func TestALinkCannotMoveAGrant(t *testing.T) {
	base := with("write: [out, src]", tree{"ws/out": "-> build", "ws/src/up": "-> ../secret", "ws/build/a": "", "ws/secret/a": ""})
	branch(t, base, with("write: [out, build/a]"))
	wantCodes(t, againstMain(t), "", "")
	with("write: [src/up]").Write(t, "..")
	wantWidened(t, `"secret" through the link "src/up"`)
	branch(t, base, tree{"ws/out": "-> secret"})
	wantWidened(t, `"secret" through the link "out"`)
}

func TestWithoutAManifestTheDefaultPolicyIsTheCeiling(t *testing.T) {
	const modest = "write: [src]\nread: [node_modules]\ntoolchains: [go]\nchecks: [a]\nbudget: {attempts: 3}\n"
	branch(t, nil, with(modest))
	wantCodes(t, againstMain(t), "", "")
	with(modest+"network: [a.test]\nenv: [A]\npackages: [go]\nhide: ['!.env']\ninputs: [~/a]").Write(t, "..")
	wantWidened(t, "a.test", `"A"`, "download", ".env", "~/a")
}

func TestABranchCannotChooseItsManifest(t *testing.T) {
	branch(t, with("", tree{"ws/app/agentflow.yaml": "command: [sh]", "ws/app/sub/a": ""}), nil)
	inSub := func() finding.List { return inCI(t, CIRequest{Dir: "app/sub", Base: "main"}) }
	wantCodes(t, inSub(), "", "")
	tree{"app/sub/agentflow.yaml": "command: [sh]\nwrite: [.]"}.Write(t, ".")
	wantCodes(t, inSub(), "manifest-missing", "../agentflow.yaml: is the manifest of this folder in the base")
	for _, file := range []string{"app/sub/agentflow.yaml", "app/agentflow.yaml", "agentflow.yaml"} {
		treetest.Must(t, os.Remove(file))
		if file != "app/sub/agentflow.yaml" {
			wantCodes(t, inSub(), "manifest-missing", "this branch deletes it")
		}
	}
	wantCodes(t, inCI(t, CIRequest{Base: "main", Manifest: "agentflow.yaml"}), "manifest-missing", "")
}

func TestAnUnusableBaseFails(t *testing.T) {
	for says, base := range map[string]tree{
		"agentflow.yaml:2":   with("writes: [a]"),
		"agentflow.lock":     with("", tree{"ws/agentflow.lock": "["}),
		"it is not there":    with("policy: gone.yaml"),
		"not a regular file": {manifestFile: "-> real.yaml", "ws/real.yaml": "command: [sh]"},
	} {
		branch(t, base, with(""))
		treetest.Must(t, os.RemoveAll("agentflow.lock"))
		wantCodes(t, inCI(t, CIRequest{}), "", "")
		wantCodes(t, againstMain(t), "base-invalid", says)
	}
	branch(t, with(""), nil)
	for _, name := range []string{"origin/main", "--all", strings.Repeat("1", 40), "main:agentflow.yaml", "main..main"} {
		wantCodes(t, inCI(t, CIRequest{Base: name}), "base-unknown", name)
	}
	wantCodes(t, againstMain(t), "", "")
	testenv.Git(t, ".", "tag", "main")
	wantCodes(t, againstMain(t), "revision-ambiguous", "refs/tags/main")
	world(t, with(""))
	wantCodes(t, againstMain(t), "base-unknown", "needs a Git checkout")
}
