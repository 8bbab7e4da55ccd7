//go:build integration

package main

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	specs "github.com/opencontainers/runtime-spec/specs-go"

	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

func TestAgentCompletesATaskOnOCI(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"claude": "--backend=oci", "codex": "--runtime=runsc"} {
		for _, user := range []string{"this user", "the other"} {
			t.Run(name+"/"+user, func(t *testing.T) {
				t.Parallel()
				testenv.Tool(t, name)
				become := func(*project) func() { return func() {} }
				if user == "the other" {
					become = asTheOtherUser(t, name)
				}
				testAgentTask(t, name, become, flag)
			})
		}
	}
}

func TestPullUsesTheProxyOnOCI(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		allowed, other := newHost(t, (*httptest.Server).Start), newHost(t, (*httptest.Server).Start)
		// An empty --noproxy sends even loopback to the proxy.
		p := pullProject(t, true, fmt.Sprintf(`
command: test -e /run/agentflow/init && curl -fsS --noproxy '' %s > out/answer && ! curl -fs --noproxy '' %s && agentflow report done --summary fetched
write: [out/]
checks: test -e /run/agentflow/init && grep -q answered out/answer
`, allowed.URL, other.URL), "t-1")
		c := p.pull("--runtime", runtime, "--allow-host", allowed.entry()).start().ends(0).await("denied: connect to").await("fetched")
		want(t, "runs", c.states(), "t-1 done")
		want(t, "requests to each host", fmt.Sprint(allowed.requests.Load(), other.requests.Load()), "1 0")
		want(t, "committed", p.git("show", "agentflow/t-1:out/answer"), "answered")
		want(t, "status", p.task("t-1").Status, "closed")
	})
}

// These cases have the container's init look at something, or end a command.
func TestWaitsOnOCI(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		names := []string{"a server's port", "a server's health", "a rewritten file", "a command", "a command that hangs", "a silent hang", "a pipe for a folder"}
		cases := slices.DeleteFunc(waitCases(), func(c waitCase) bool { return !slices.Contains(names, c.name) })
		want(t, "cases", len(cases), len(names))
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				c.start(t, 8080, "launch", "--write", "out/", "--runtime", runtime).endsAs(c.exit, c.reason, strings.ReplaceAll(c.last, "PORT", "8080"))
			})
		}
	})
}

func TestOwnTerminalOnOCI(t *testing.T) { testOwnTerminal(t, "--backend=oci") }

func eachRuntime(t *testing.T, test func(t *testing.T, runtime string)) {
	t.Parallel()
	for _, name := range testenv.Runtimes() {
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

// Each launch is killed a little later after its runtime has appeared, and the
// last while its check runs.
func TestALauncherKilledAtAnyMomentLeavesNothing(t *testing.T) {
	eachRuntime(t, func(t *testing.T, runtime string) {
		limits, own := "file_size: 1MB", testenv.OwnCgroups()
		if own != nil {
			limits = "memory: 256MiB, cpus: 1"
		}
		p := limitedProject(t, limits, "command: 'true'\nchecks: echo CHECKING; sleep 300\n")
		for _, delay := range []time.Duration{0, 2, 5, 10, 20, 40, 80, 160, 320, -1} {
			c := p.start("launch", "--runtime", runtime)
			eventually(t, "the runtime has started", func() bool { return c.over() || mentioning(t, p.state) > 0 })
			time.Sleep(delay * time.Millisecond)
			if delay < 0 {
				c.await("CHECKING\n")
			}
			c.signal(syscall.SIGKILL).exits(-1)
			run, after := p.state+"/runs/"+p.shown().Run, fmt.Sprintf(", after %d ms", delay)
			cgroups := notedCgroups(t, run)
			if delay < 0 {
				want(t, "the crash leaves cgroups", len(cgroups) > 0, own != nil)
			}
			p.recover(0)
			want(t, "processes"+after, mentioning(t, p.state), 0)
			mounts, err := os.ReadFile("/proc/self/mountinfo")
			check(t, err)
			want(t, "a mount"+after, strings.Contains(string(mounts), p.root), false)
			gone := append([]string{run + "/worker", run + "/checks"}, cgroups...)
			for _, dir := range own {
				gone = append(gone, dir+"/agentflow") // As a runtime would call its own.
			}
			for _, dir := range gone {
				_, err := os.Lstat(dir)
				want(t, dir+" has gone"+after, os.IsNotExist(err), true)
			}
		}
	})
}

func notedCgroups(t *testing.T, run string) (dirs []string) {
	for _, box := range []string{"worker", "checks"} {
		var note struct{ Folders []string }
		if data, _ := os.ReadFile(run + "/" + box + "/cgroups.json"); len(data) > 0 {
			check(t, json.Unmarshal(data, &note))
		}
		dirs = append(dirs, note.Folders...)
	}
	return dirs
}

func TestNoCommandRunsARuntimeBesideTheWorkspace(t *testing.T) {
	t.Parallel()
	p := newProject(t, "bin/.keep", "", "app/agentflow.yaml", "command: 'true'")
	check(t, os.Symlink(testenv.Tool(t, "runc"), p.dir+"/bin/runc"))
	top := p.dir
	p.dir += "/app"
	p.start("doctor", "--runtime", "../bin/runc").await("blocked")
	commitAll(t, top)
	for command, status := range map[string]int{"launch": 125, "preflight": 1, "doctor": 1} {
		p.start(command, "--runtime", "../bin/runc").exits(status).await("a worker could replace")
	}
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
