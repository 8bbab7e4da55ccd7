//go:build !standin

package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
	"agentflow/sandbox/internal/cgroup"
)

var (
	outOfMemory = Exit{Status: 137, OverLimit: true, Limit: LimitMemory}
)

// TestCgroupLimits asserts the refusal where the user has no cgroup, as in TestAsTheOtherUser.
func TestCgroupLimits(t *testing.T) {
	spec := limitedSpec(t, Spec{Memory: 64 << 20, CPUs: 1})
	box, _, err := Open(context.Background(), spec)
	if err != nil && testenv.OwnCgroups() == nil {
		wantUnenforceable(t, spec, err, "cannot be enforced here", "out of the policy")
		t.Log("refused:", err)
		return
	}
	check(err)
	must(box.Close())
	t.Run("memory", testMemory)
	t.Run("cpus", testCPUs)
	t.Run("fixed", testLimitsAreFixed)
	t.Run("removed", testCgroupsAreRemoved)
	if own := testenv.OwnCgroups(); own != nil && os.Getuid() == 0 {
		t.Run("delegated", func(t *testing.T) { testDelegated(t, own) })
	}
}

func testMemory(t *testing.T) {
	// dd holds its buffer for as long as its reader leaves the pipe full.
	const hold = `hold() { dd if=/dev/zero bs=$1 count=1 2>/dev/null | { head -c1 >/dev/null; shift; "$@"; }; }; `
	free := openBox(t, limitedSpec(t, Spec{}))
	limited := func() *Box { return openBox(t, limitedSpec(t, Spec{Memory: 48 << 20})) }
	_, exit := runIn(t, limited(), "sh", "-c", hold+"hold 20M true; hold 20M true; hold 20M true")
	want(t, "one at a time", exit, Exit{})
	for what, script := range map[string]string{
		"one process":           "hold 60M true",
		"several small ones":    "hold 20M hold 20M hold 20M true",
		"a file in /tmp":        "head -c 60M /dev/zero > /tmp/f; rm /tmp/f",
		"files in HOME and shm": "head -c 30M /dev/zero | tee ~/f > /dev/shm/f; rm ~/f /dev/shm/f",
	} {
		_, exit = runIn(t, free, "sh", "-c", hold+script)
		want(t, what+", with no limit", exit, Exit{})
		_, exit = runIn(t, limited(), "sh", "-c", hold+script+"; true")
		want(t, what, exit, outOfMemory)
	}
	out, exit := runIn(t, limited(), "sh", "-c", hold+"trap 'echo outlived' TERM; hold 60M true; sleep 300")
	want(t, "a command that goes on without its child", exit, outOfMemory)
	want(t, "it lived until its deadline", strings.Contains(out, "outlived"), false)
	_, exit = runIn(t, limited(), "sh", "-c", "kill -KILL $$")
	want(t, "another SIGKILL", exit, Exit{Status: 137})
}

func testCPUs(t *testing.T) {
	const spin = `i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done`
	_, exit := runIn(t, openBox(t, limitedSpec(t, Spec{Memory: 64 << 20})), "sh", "-c", spin)
	want(t, "with no limit", exit, Exit{})
	box := openBox(t, limitedSpec(t, Spec{CPUs: 0.05}))
	for try := 0; !exit.Throttled && try < 500; try++ {
		_, exit = runIn(t, box, "sh", "-c", spin)
	}
	want(t, "with the limit", exit, Exit{Throttled: true})
	want(t, "the highest real-time priority", shell(t, box, "ulimit -Hr"), "0")
}

func testLimitsAreFixed(t *testing.T) {
	box := openBox(t, limitedSpec(t, Spec{Memory: 64 << 20, CPUs: 1, Rules: []Rule{{Path: "/sys/fs/cgroup", Access: Read}}}))
	dirs := box.limits.group.Dirs()
	for _, dir := range dirs {
		if *testRuntime != "runsc" { // Its /proc shows no cgroup of the host.
			want(t, "a member", strings.Contains(shell(t, box, "cat /proc/self/cgroup"), filepath.Base(dir)), true)
		}
	}
	quota := ""
	for _, dir := range dirs {
		for _, name := range []string{"../cgroup.procs", "memory.max", "memory.memsw.limit_in_bytes", "cpu.max", "cpu.cfs_quota_us"} {
			if file := filepath.Join(dir, name); content(file) != "<none>" {
				want(t, "open "+file+", unconfined", actUnconfined("/", "write "+file), "ok")
				want(t, "open "+file, actIn(t, box, "write "+file), "EROFS")
				quota = file
			}
		}
	}
	p, _ := start(t, box, Command{Argv: []string{"sleep", "300"}})
	check(os.WriteFile(quota, []byte("90000"), 0))
	<-p.Done()
	if _, err := p.Stop(); !finding.Has(err, "limit-lifted") {
		t.Errorf("after a change from outside: %v", err)
	}
}

func testCgroupsAreRemoved(t *testing.T) {
	for how, end := range map[string]func(*Box){
		"Close":   func(b *Box) { must(b.Close()) },
		"Discard": func(b *Box) { b.helper.hangUp(); check(Discard(b.private)) },
		"Salvage": func(b *Box) { b.helper.hangUp(); check(Salvage(b.private)) },
	} {
		box := openBox(t, limitedSpec(t, Spec{Memory: 64 << 20, CPUs: 1}))
		start(t, box, Command{Argv: []string{"sleep", "300"}})
		dirs := box.limits.group.Dirs()
		for _, dir := range dirs {
			must(os.Stat(dir))
		}
		end(box)
		for _, dir := range dirs {
			want(t, dir+" after "+how, content(dir+"/cgroup.procs"), "<none>")
		}
	}
}

// testDelegated runs the test as a user in two cgroups, before and after they are made that user's.
func testDelegated(t *testing.T, own []string) {
	const nobody = 65534
	home := tree(t, map[string]string{"test": string(must(os.ReadFile(must(executable()))))})
	check(os.Chmod(home, 0o777))
	var dirs []string
	for _, parent := range own {
		dirs = append(dirs, must(os.MkdirTemp(parent, "agentflow-test-")))
	}
	t.Cleanup(func() { check(cgroup.Remove(dirs)) })
	run := func() string {
		cmd := exec.Command("sh", "-c", "read go; exec ./test -test.run='^TestCgroupLimits$' -test.v -runtime="+*testRuntime)
		cmd.Dir, cmd.Env = home, append(os.Environ(), "HOME="+home, "TMPDIR="+home)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		var out strings.Builder
		cmd.Stdout, cmd.Stderr = &out, &out
		stdin := must(cmd.StdinPipe())
		check(cmd.Start())
		for _, dir := range dirs {
			check(os.Chmod(dir, 0o755))
			check(os.WriteFile(dir+"/cgroup.procs", fmt.Append(nil, cmd.Process.Pid), 0))
		}
		check(stdin.Close())
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, &out)
		}
		return out.String()
	}
	out := run()
	want(t, "refused in\n"+out, strings.Contains(out, "refused:") && strings.Contains(out, "permission denied"), true)
	for _, dir := range dirs {
		check(os.Chown(dir, nobody, nobody))
		check(os.Chown(dir+"/cgroup.procs", nobody, nobody))
	}
	out = run()
	want(t, "enforced in\n"+out, strings.Contains(out, "--- PASS: TestCgroupLimits/memory"), true)
}

func TestTheBundleShowsTheLimits(t *testing.T) {
	spec := limitedSpec(t, Spec{Memory: 64 << 20, CPUs: 0.5})
	spec.Backend = OCI
	config := must(Describe(spec))
	for text, shown := range map[string]bool{`limits.memory": "67108864"`: true, `limits.cpus": "0.5"`: true, "limits.file_size": false} {
		want(t, text, strings.Contains(config, text), shown)
	}
}

func TestCgroupRefusalsNameTheFix(t *testing.T) {
	for fix, e := range map[string]cgroup.Error{
		"--scope -p Delegate=yes agentflow": {Parent: "/c", V2: true, Err: cgroup.ErrShared},
		"-p Delegate=yes":                   {Parent: "/c", V2: true, Err: syscall.EACCES},
		"user@.service":                     {Parent: "/c", V2: true, Err: cgroup.ErrNotDelegated},
		"swapaccount=1":                     {Parent: "/c", Err: cgroup.ErrSwapUncounted},
		"limit the container":               {Parent: "/c", V2: true, Err: syscall.EROFS},
		"launch as root":                    {Parent: "/c", Err: syscall.EACCES},
		"no more processors":                {Parent: "/c", Controller: cgroup.CPU, Err: syscall.EINVAL},
	} {
		if f := finding.From(explainCgroup(&e))[0]; !strings.Contains(f.Next, fix) || !strings.Contains(f.Problem, e.Err.Error()) {
			t.Errorf("%v: got %+v", e.Err, f)
		}
	}
}
