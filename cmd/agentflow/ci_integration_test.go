//go:build integration

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/ui"
	"agentflow/internal/testkit/testenv"
)

func TestGitHubAction(t *testing.T) {
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	readYAML(t, "action.yml", &action)
	script := action.Runs.Steps[1].Run
	want(t, "an expression in the script", strings.Contains(script, "${{"), false)
	p := ciProject(t)
	// A build of the checkout would fail.
	p.write("go.work", "broken")
	p.write(ciSkillFile, ciSkill+"Then push.\n")
	approveAs(p, "author")
	// The action sets its own GOFLAGS. Without the tests' flags too, it would compile every package again.
	bin := t.TempDir()
	wrapper := fmt.Sprintf("#!/bin/sh\nGOFLAGS=%s\" $GOFLAGS\" exec %s \"$@\"\n", ui.Word(os.Getenv("GOFLAGS")), ui.Word(testenv.Tool(t, "go")))
	check(t, os.WriteFile(bin+"/go", []byte(wrapper), 0o755))
	run := func(status int, says string, env ...string) {
		t.Helper()
		step := exec.Command("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script)
		step.Dir, step.Env = p.dir, slices.Concat(os.Environ(), []string{
			"GITHUB_ACTION_PATH=" + testenv.ModuleRoot(), "GITHUB_WORKSPACE=" + p.dir, "RUNNER_TEMP=" + p.root + "/tmp", "FOLDER=.",
			"PATH=" + bin + ":" + os.Getenv("PATH"),
		}, env)
		out, err := step.CombinedOutput()
		if step.ProcessState.ExitCode() != status || !strings.Contains(string(out), says) {
			t.Errorf("%q: %v, want status %d and %q:\n%s", env, cmp.Or[any](err, "passed"), status, says, out)
		}
	}
	run(0, "own keys were believed")
	run(1, "fetch-depth: 0", "TARGET=main")
	p.git("update-ref", "refs/remotes/origin/main", "main")
	run(1, "::error file=agentflow.lock,line=", "TARGET=refs/heads/main", "SARIF_FILE=$(exit 9) found.sarif")
	sarif, err := os.ReadFile(p.dir + "/$(exit 9) found.sarif")
	check(t, err)
	want(t, "SARIF names the key", strings.Contains(string(sarif), `"ruleId": "key-new"`), true)
	run(0, "found nothing", "TARGET=main", "BASE=change", "MANIFEST=../agentflow.yaml", "FOLDER=.agents")
	run(1, "lies in the checkout", "GITHUB_ACTION_PATH="+p.dir+"/.agents")
}
