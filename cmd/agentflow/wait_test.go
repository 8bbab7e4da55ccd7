package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"agentflow/internal/workflow/status"
	"agentflow/launcher"
)

const (
	hang     = "; sleep 300"
	sixTimes = "for i in 1 2 3 4 5 6; do sleep 0.7; %s; done"
	met      = "the success predicate held"
)

func (c *call) waited() (r launcher.WaitResult) {
	c.t.Helper()
	check(c.t, json.Unmarshal([]byte(c.stdout.String()), &r))
	return r
}

func (c *call) endsAs(exit int, reason, last string) {
	c.t.Helper()
	r, seen := c.exits(exit).leavesNoProcess().waited(), ""
	if r.Wait != nil && r.Wait.Last != nil {
		seen = r.Wait.Last.Role + " " + r.Wait.Last.Predicate
	}
	state := map[int]launcher.State{0: launcher.Done, 1: launcher.Failed, 124: launcher.Stopped}[exit]
	if r.State != state || !strings.Contains(r.Reason, reason) || seen != last {
		c.t.Errorf("got %s, %q after %q; want %s, %q after %q", r.State, r.Reason, seen, state, reason, last)
	}
}

func TestWaitForABareCondition(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var requests atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, "/login", http.StatusFound)
		} else if requests.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer web.Close()
	p.start("wait", "--json", "--interval", "50ms", "--success", web.URL).endsAs(0, met, "success "+web.URL)
	want(t, "requests", requests.Load(), 3)

	c := p.start("wait", "--json", "--success", "file:ready", "--progress", "command:touch looking")
	eventually(t, "it looks", func() bool { return p.has("looking") })
	want(t, "over before the file is there", c.over(), false)
	p.write("ready", "")
	c.endsAs(0, met, "success file:ready")
	p.start("wait", "--json", "--success", "file:ready", "--failure", "command:sleep 0.3").endsAs(1, "held", "failure command:sleep 0.3")
	p.start("wait", "--json", "--success", "file:never", "--deadline", "500ms").endsAs(124, "the wait ran past", "")
}

func TestAnOldFileIsNotTheCommandsSuccess(t *testing.T) {
	t.Parallel()
	p := newProject(t, "out/report", "old\n")
	p.start("wait", "--json", "--success", "file:out/report").endsAs(0, met, "success file:out/report")
	for _, way := range [][]string{{"wait"}, {"launch", "--write", "out"}} {
		args := slices.Concat(way, []string{"--json", "--interval", "20ms", "--success", "file:out/report", "--", "sh", "-c"})
		p.start(append(args, "true")...).endsAs(1, "the file was there before the command started", "")
		p.start(append(args, "echo old > out/report"+hang)...).endsAs(0, met, "success file:out/report")
	}
}

func TestAnOldServerDoesNotStopTheCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var down atomic.Bool
	var refusals atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			refusals.Add(1)
		}
	}))
	defer web.Close()
	wait := func(predicate string, more ...string) *call {
		return p.start(append([]string{"wait", "--json", "--interval", "20ms", "--success", predicate}, more...)...)
	}
	for _, predicate := range []string{web.URL, "tcp:" + web.Listener.Addr().String()} {
		wait(predicate, "--deadline", "2s", "--", "sleep", "300").endsAs(124, "before the command started", "")
	}
	wait(web.URL, "--", "true").endsAs(0, met, "success "+web.URL)
	wait(web.URL, "--success", "output:up", "--", "sh", "-c", "echo up"+hang).exits(0)

	restart := wait(web.URL, "--", "sh", "-c", "echo READY"+hang).await("READY")
	down.Store(true)
	eventually(t, "it sees the server down", func() bool { return refusals.Load() > 0 })
	down.Store(false)
	restart.endsAs(0, met, "success "+web.URL)
}

func TestWaitRefusals(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.start("wait", "--success", "output:a", "--", "sh", "-c", "echo a").exits(0)
	for says, args := range map[string][]string{
		"missing closing )":  {"--success", "output:(", "--", "touch", "ran"},
		"closing quote":      {"--success", "command:echo 'a | b", "--", "touch", "ran"},
		"never end":          {"--success", "file:a", "--failure", "exists=a", "--", "touch", "ran"},
		"no command":         {"--success", "output:a"},
		"no kind":            {"--success", "", "--", "touch", "ran"},
		"command-not-found":  {"--", "no-such-program"},
		"cannot be progress": {"--progress", "exit", "--", "touch", "ran"},
	} {
		p.start(append([]string{"wait"}, args...)...).exits(125).await(says)
	}
	want(t, "ran", p.has("ran"), false)
	for _, args := range [][]string{{"wait"}, {"wait", "true"}, {"wait", "--deadline", "0", "--", "true"}} {
		p.start(args...).exits(2)
	}
}

func TestWaitInsideAWorker(t *testing.T) {
	t.Parallel()
	p := newProject(t, "out/.keep", "")
	// Like an agent's shell tool, the worker shows nothing of the command's output.
	launch := func(script string) *call {
		return p.start("launch", "--json", "--silence", "3s", "--write", "out/", "--", "sh", "-c", script+" >/dev/null 2>&1")
	}
	steps := "-- sh -c '" + fmt.Sprintf(sixTimes, "echo step") + "'"
	working, chatty := launch("agentflow wait --progress output:step "+steps), launch("agentflow wait --progress output:other "+steps)
	idle := launch("agentflow wait --success file:never")
	working.endsAs(0, "ended cleanly", "success exit:0")
	chatty.endsAs(124, "printed nothing for 3s", "")
	idle.endsAs(124, "printed nothing for 3s", "")

	// The inner wait ends its own processes, and leaves the worker's.
	p.start("launch", "--write", "out/", "--", "sh", "-ec", `sleep 300 & own=$!
		agentflow wait --success output:up -- sh -c 'sleep 300 & echo $! > out/pid; echo up; wait'
		kill -0 $own; if kill -0 $(cat out/pid); then exit 9; fi`).exits(0)
	p.start("launch", "--", "agentflow", "wait", "--cleanup", "ops", "--", "true").exits(125).await("the cleanup owner is the launch's")
}

func TestPredicatesAreConfined(t *testing.T) {
	t.Parallel()
	p := newProject(t, "out/.keep", "", "../outside", "")
	launch := func(success, script string) *call {
		return p.start("launch", "--json", "--write", "out/", "--env", "KEY=made-up", "--success", success, "--", "sh", "-ec", script)
	}
	launch("file:out/a", "ln -s .keep out/a").exits(0)
	launch("file:out/b", "ln -s /usr out/b").endsAs(1, "path escapes", "")
	launch("command:touch out/c", "true").exits(0)
	launch("command:touch c", "true").exits(1)
	launch("command:test ! -e ../outside", "true").exits(0)
	launch(`command:test -z "$KEY$AGENTFLOW_SOCKET"`, `test -n "$KEY"`).exits(0)

	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	p.start("wait", "--success", "tcp:"+l.Addr().String()).exits(0)
	if runtime.GOOS == "linux" {
		launch("tcp:"+l.Addr().String(), "true").endsAs(1, "never held", "")
		launch("tcp:31801", `test "${HTTP_PROXY##*:}" = 31801`).endsAs(1, "the launcher's own port", "")
	}
}

func TestALookKillsOnlyItsOwnProcesses(t *testing.T) {
	t.Parallel()
	p := newProject(t, "out/.keep", "")
	p.start("launch", "--write", "out/", "--look-timeout", "1s", "--interval", "1h", "--progress", "command:sleep 300 & echo $! > out/pid; wait", "--",
		"sh", "-ec", `sleep 300 & own=$!
		until test -s out/pid; do sleep 0.1; done
		while kill -0 $(cat out/pid); do sleep 0.1; done
		kill -0 $own`).exits(0)
}

func TestFilePredicatesSeeWhatTheWorkerSees(t *testing.T) {
	t.Parallel()
	p := newProject(t, "sub/.keep", "", "agentflow.yaml", `
command: echo x > staged; echo x > new/file; echo x > tmp/file; sleep 300
write: [staged, new/]
scratch: [tmp/]
wait:
  success:
    - file: staged
    - changed:new/file
    - {exists: tmp/file}
`)
	c := p.command("launch", "--json")
	c.Dir += "/sub"
	c.start().exits(0)
	want(t, "changed", fmt.Sprint(c.result().Changed), "[new/file staged]")
}

func TestSlowReaderIsNotSilence(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.start("wait", "--", "sh", "-c", `{ agentflow wait --silence 1s -- head -c 1000000 /dev/zero; echo "status $?" >&2; } | { sleep 3; wc -c; }`).
		exits(0).await("status 0").await("1000000")
}

func (p *project) status(args ...string) (s status.Status) {
	p.t.Helper()
	check(p.t, json.Unmarshal([]byte(p.start(append([]string{"status", "--json"}, args...)...).exits(0).stdout.String()), &s))
	return s
}

func TestCleanupOwner(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"launch", "wait"} {
		p := newProject(t)
		own := p.start(way, "--json", "--", "true").exits(0).waited()
		want(t, "the default owner", own.Wait.Cleanup, "launcher")
		p.start("status").exits(0).await("Nothing is running")
		p.start("status", "--clear", own.Run).exits(1).await("cleanup-none")

		ended := p.start(way, "--json", "--cleanup", "ops", "--", "sh", "-c", "exec 9<&0; sleep 300 & exit 1").exits(1).leavesNoProcess().waited()
		c := p.start(way, "--cleanup", "ops", "--progress", "output:step", "--", "sh", "-c", "echo step; read go")
		var live status.Run
		eventually(t, "the progress is on record", func() bool {
			if runs := p.status().Runs; len(runs) == 1 {
				live = runs[0]
			}
			return live.Wait.Last != nil
		})
		want(t, "state", live.State, "running")
		p.start("status", "--clear", live.Run).exits(1).await("still live")
		c.signal(syscall.SIGKILL).exits(-1).leavesNoProcess()
		p.start("status").exits(0).await("failed, left to ops").await("dead, left to ops").await("progress `output:step`")

		p.start("runs", "recover").exits(0)
		p.start("status").exits(0).await("recovered, left to ops")
		left := p.status("--clear", ended.Run)
		if len(left.Runs) != 0 || len(left.Inherited) != 1 || left.Inherited[0].Run != live.Run || left.Inherited[0].Wait.Last == nil {
			t.Errorf("%s: got %+v", way, left)
		}
		want(t, "entries left", len(p.status("--clear", live.Run).Inherited), 0)
	}
}
