//go:build !standin

package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"agentflow/internal/base/finding"
)

func TestMemoryBackedFoldersAreBounded(t *testing.T) {
	var machine unix.Sysinfo_t
	check(unix.Sysinfo(&machine))
	memory, total := int(machine.Totalram)*int(machine.Unit), 0
	for line := range strings.Lines(shell(t, openBox(t, emptySpec(t)), `stat -f -c '%n %S %b %c' /tmp "$HOME" /dev/shm`)) {
		var folder string
		var block, blocks, inodes int
		must(fmt.Sscan(line, &folder, &block, &blocks, &inodes))
		want(t, "the size of "+folder+" is bounded", blocks > 0 && block*blocks <= memory/4, true)
		want(t, "the inodes of "+folder+" are bounded", inodes > 0 && inodes<<10 <= memory/32, true)
		total += block * blocks
	}
	want(t, "together they take at most half", total > 0 && total <= memory/2, true)
}

func TestCommandsAreTheKernelsFirstChoice(t *testing.T) {
	const lower = "{ echo 999 >/proc/self/oom_score_adj; } 2>/dev/null || echo refused; "
	want(t, "unconfined", string(must(exec.Command("sh", "-c", lower+"cat /proc/self/oom_score_adj").Output())), "999\n")
	box, own := openBox(t, emptySpec(t)), content("/proc/self/oom_score_adj")
	// The init takes its own score back just after the command has started.
	script := lower + "cat /proc/self/oom_score_adj; until [ $(cat /proc/1/oom_score_adj) = " + own + " ]; do :; done"
	want(t, "a command", shell(t, box, script), "refused\n1000")
	want(t, "a predicate", must(box.Run(t.Context(), []string{"grep", "-qx", "1000", "/proc/self/oom_score_adj"}, testEnv)), 0)
}

func TestOnlyTheSandboxsOwnSocketsCanBeReached(t *testing.T) {
	root := must(os.MkdirTemp("/tmp", "t"))
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	check(os.MkdirAll(root+"/ws/src", 0o755))
	check(os.MkdirAll(root+"/lib/deep", 0o755))
	box := openBox(t, specFor(t, root, Rule{Path: "ws/src", Access: Write}, Rule{Path: "lib", Access: Read}))
	for _, socket := range []string{"host.sock", "src/host.sock", "../lib/deep/host.sock"} {
		l := must(net.Listen("unix", root+"/ws/"+socket))
		t.Cleanup(func() { _ = l.Close() })
		want(t, "unconfined: "+socket, actUnconfined(root+"/ws", "dial unix "+socket), "ok")
		// Before ABI 9 the socket is masked, and root may open a mask.
		if got := actIn(t, box, "dial unix "+socket); got != "EACCES" && (got != "ECONNREFUSED" || must(llsyscall.LandlockGetABIVersion()) >= 9) {
			t.Errorf("%s: got %s", socket, got)
		}
	}
	for _, socket := range []string{"src/own.sock", "/tmp/own.sock", "/dev/shm/own.sock"} {
		want(t, "its own server at "+socket, actIn(t, box, "serve unix "+socket), "ok")
	}
}

// inOwnMounts runs the calling test again in a mount namespace of its own, and reports whether this
// is that second run.
func inOwnMounts(t *testing.T) bool {
	const marker = "own-mounts"
	if os.Args[len(os.Args)-1] == marker {
		return true
	}
	cmd := exec.Command(must(executable()), "-test.v", "-test.run=^"+t.Name()+"$", "-runtime="+*testRuntime, marker)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func TestARunStopsBeforeItsDiskIsFull(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	const (
		fill  = "i=0; while head -c 200000 /dev/zero >src/$((i+=1)); do sleep 0.01; done"
		touch = "i=0; while true >src/$((i+=1)); do [ $((i%20)) != 0 ] || sleep 0.01; done"
	)
	for name, c := range map[string]struct {
		options, script string
		access          Access
		used            int
		stopped         bool
	}{
		"bytes":           {"size=16m", fill, Write, 0, true},
		"inodes":          {"size=16m,nr_inodes=2000", touch, Write, 0, true},
		"scratch":         {"size=16m", fill, Scratch, 0, true},
		"all at once":     {"size=8m", "head -c 20000000 /dev/zero >src/big", Write, 0, true},
		"a tiny disk":     {"size=8m", "head -c 2000000 /dev/zero >src/a; sleep 0.05", Write, 0, false},
		"nearly full":     {"size=8m", "head -c 300000 /dev/zero >src/a; sleep 0.05", Write, 7_700_000, false},
		"without a bound": {"size=0,nr_inodes=0", "echo >src/a", Write, 0, false},
	} {
		root := tree(t, nil)
		check(unix.Mount("small", root, "tmpfs", 0, c.options))
		t.Cleanup(func() { _ = unix.Unmount(root, unix.MNT_DETACH) })
		check(os.MkdirAll(root+"/ws/src", 0o755))
		check(os.WriteFile(root+"/used", make([]byte, c.used), 0o600))
		spec := specFor(t, root, Rule{Path: "ws/src", Access: c.access})
		spec.Private = root + "/box"
		box := openBox(t, spec)
		out, exit := runIn(t, box, "sh", "-c", c.script)
		want(t, name+": stopped", exit.Limit == LimitDisk && exit.OverLimit, c.stopped)
		want(t, name+": explained", finding.Has(box.Findings().Err(), finding.DiskLow), c.stopped)
		if name != "all at once" {
			want(t, name+": errors of writes", out, "")
		}
		want(t, name+": room for the record", os.WriteFile(root+"/record", make([]byte, 200_000), 0o600), nil)
	}
}
