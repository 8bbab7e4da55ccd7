package main

import (
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"agentflow/internal/testenv"
	"agentflow/launcher"
)

func TestAgentCompletesATaskOnOCI(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"claude": "--backend=oci", "codex": "--runtime=runsc"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Tool(t, name)
			testAgentTask(t, name, func(*project) func() { return func() {} }, flag)
		})
	}
}

func eachRuntime(t *testing.T, test func(t *testing.T, runtime string)) {
	t.Parallel()
	for _, name := range []string{"runc", "crun", "runsc"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, testenv.Tool(t, name))
		})
	}
}

// mentioning counts the processes that have text among their arguments.
func mentioning(t *testing.T, text string) (count int) {
	processes, err := os.ReadDir("/proc")
	check(t, err)
	for _, process := range processes {
		if argv, _ := os.ReadFile("/proc/" + process.Name() + "/cmdline"); strings.Contains(string(argv), text) {
			count++
		}
	}
	return count
}

func TestAKilledLauncherLeavesNoContainer(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		p := newProject(t, "file", "old\n", "out/.keep", "")
		p.becomeUser()
		c := p.start("launch", "--runtime", runtime, "--write", "file", "--write", "out", "--", "sh", "-c",
			"exec 9<&0; echo worker > file; echo {} > out/.mcp.json; setsid sleep 300 & echo READY; wait").await("READY")
		bundle := p.state + "/runs/" + p.shown().Run + "/worker/bundle"
		want(t, "the runtime is running", mentioning(t, bundle) > 0, true)
		want(t, "the runtime's state on the disk", len(filesIn(t, bundle)), 0)
		c.signal(syscall.SIGKILL).exits(-1).leavesNoProcess()
		p.awaitSandbox()
		want(t, "the runtime's processes, once the lock is free", mentioning(t, bundle), 0)
		p.write("out/CLAUDE.md", "a person's")
		p.recover(0)
		want(t, "what recovery left", strings.Join(filesIn(t, p.dir+"/out"), " "), ".keep CLAUDE.md")
		published, _ := os.ReadFile(p.dir + "/file")
		want(t, "the staged file", string(published), "worker\n")
		_, err := os.Lstat(bundle)
		want(t, "the bundle's folder has gone", os.IsNotExist(err), true)
	})
}

func TestOnlyTheOperatorChoosesARuntime(t *testing.T) {
	t.Parallel()
	runc := testenv.Tool(t, "runc")
	p := newProject(t, "bin/.keep", "")
	check(t, os.Symlink(runc, p.dir+"/bin/runc"))
	check(t, os.Symlink(runc, p.root+"/runc"))
	refused := func(code, says string, flags ...string) {
		t.Helper()
		c := p.start(append(append([]string{"launch", "--json"}, flags...), "--", "/bin/sh", "-c", "echo RAN")...).exits(125).await(says)
		want(t, strings.Join(flags, " "), codes(c.result()), code)
	}
	p.start("launch", "--runtime", "../runc", "--", "true").exits(0)
	refused("runtime-missing", "a worker could replace", "--runtime", "bin/runc")
	refused("runtime-missing", "absent", "--runtime", "absent")
	refused("runtime-failed", "exit status 1", "--runtime", "/bin/false")
	refused("backend-unavailable", "--runtime is for", "--runtime", "runc", "--backend", "linux")
	p.start("doctor", "--runtime", "/bin/false").exits(1).await("[runtime-failed]")
	p.start("doctor", "--backend", "oci").await("oci " + runc).await("blocked")
	p.env = append(p.env, "PATH="+p.dir+"/bin")
	refused("runtime-missing", "a worker could replace", "--backend", "oci")
}

func TestDryRunPrintsTheBundle(t *testing.T) {
	t.Parallel()
	p := newProject(t, "src/a", "")
	var summary launcher.Summary
	var config specs.Spec
	c := p.start("launch", "--backend", "oci", "--write", "src", "--dry-run", "--json", "--", "true").exits(0)
	check(t, json.Unmarshal([]byte(c.stdout.String()), &summary))
	check(t, json.Unmarshal([]byte(summary.Profile), &config))
	modes := map[string]string{}
	for _, m := range config.Mounts {
		modes[m.Destination] = m.Options[1]
	}
	want(t, "the workspace, and the write path", modes[p.dir]+" "+modes[p.dir+"/src"], "ro rw")
}
