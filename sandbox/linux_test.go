//go:build linux && !standin

package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/finding"
	"agentflow/sandbox/internal/confine"
)

func init() { modes["host"] = restrictedHost }

func TestOnlyPrivateMountsAreWritable(t *testing.T) {
	want(t, "mounts that are not read-only", shell(t, openBox(t, emptySpec(t)), `awk '$6 !~ /^ro/ {print $5}' /proc/self/mountinfo | sort | xargs`),
		"/dev/pts /dev/shm /run/agentflow/home /tmp")
}

func TestProcessLimit(t *testing.T) {
	const sixty = "i=0; while [ $i -lt 60 ]; do sleep 300 & i=$((i+1)); done; sleep 1"
	spec := emptySpec(t)
	_, exit := runIn(t, openBox(t, spec), "sh", "-c", sixty)
	want(t, "under the limit", exit, Exit{})
	spec = emptySpec(t)
	spec.Processes = 20
	out, exit := runIn(t, openBox(t, spec), "sh", "-c", sixty+"; sleep 30")
	// In a container every user is uid 0, so the count may get there before the kernel.
	if (os.Getuid() == 0 || spec.Backend == OCI) && exit.OverLimit || exit.Status != 0 && strings.Contains(out, "fork") {
		return
	}
	t.Errorf("over the limit: %+v, %q", exit, out)
}

func TestTheProcessLimitOutlastsTheCommand(t *testing.T) {
	for limit, says := range map[int]bool{500: true, 20: false} {
		spec := emptySpec(t)
		spec.Processes = limit
		p, out := start(t, openBox(t, spec), Command{Argv: []string{"sh", "-c", `
			(while kill -0 $$; do sleep 0.1; done; for i in $(seq 60); do sleep 300 >/dev/null & done; sleep 3; echo all started) 2>/dev/null &`}})
		<-p.Done()
		want(t, fmt.Sprint("sixty under a limit of ", limit), awaitEnd(t, out, out) == "all started\n", says)
		must(p.Stop())
	}
}

func TestSourceIsWhatIsSeen(t *testing.T) {
	root := tree(t, map[string]string{"ws/skill/a": "edited", "ws/skill/AGENTS.md": "edited", "copy/a": "verified", "copy/AGENTS.md": "verified", "copy/.env": "x"})
	box := openBox(t, specFor(t, root, Rule{Path: "ws", Access: Write},
		Rule{Path: "ws/skill", Access: Read, Source: root + "/copy"}, Rule{Path: "ws/skill/AGENTS.md", Access: Read},
		Rule{Path: "ws/skill/.env", Access: Hidden}))
	want(t, "content", shell(t, box, "cat skill/a skill/AGENTS.md"), "verifiedverified")
	want(t, "write", actIn(t, box, "write skill/a"), "EROFS")
	want(t, "hidden", actIn(t, box, "read skill/.env"), "EACCES")
}

func TestALinkSwappedInCannotRedirectAMount(t *testing.T) {
	root := tree(t, map[string]string{"ws/real/src/": "", "outside/src/": "", "ws/swapped": "->../outside"})
	openBox(t, specFor(t, root, Rule{Path: "ws/real/src", Access: Write}))
	_, _, err := Open(context.Background(), specFor(t, root, Rule{Path: "ws/swapped/src", Access: Write}))
	if err == nil || !strings.Contains(err.Error(), "symbolic links") {
		t.Errorf("got %v", err)
	}
}

func TestSedInPlace(t *testing.T) {
	root := tree(t, map[string]string{"ws/one": "old", "ws/two": "old"})
	box := openBox(t, specFor(t, root, Rule{Path: "ws/one", Access: Write}))
	shell(t, box, "sed -i s/old/new/ one; ! sed -i s/old/new/ two")
	must(box.Close())
	want(t, "files", names(root+"/ws")+" "+content(root+"/ws/one")+content(root+"/ws/two"), "one two newold")
}

func TestThrowawayCopy(t *testing.T) {
	withoutOverlays := func(spec Spec) *Box {
		box, _, err := open(context.Background(), must(backendFor(spec, false)), spec)
		check(err)
		return box
	}
	testThrowawayView(t, withoutOverlays)
	testReplacedPaths(t, withoutOverlays)
}

// restrictedHost is the body of a process with its own user, mount and network
// namespaces. It takes one thing away, opens a sandbox and prints the result.
func restrictedHost(args []string) {
	runtime.LockOSThread()
	deny := func(number uint32, errno unix.Errno) {
		filter := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, {Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jf: 1},
			{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}, {Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		}
		check(unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&unix.SockFprog{Len: 4, Filter: &filter[0]})), 0, 0))
	}
	if args[0] != "loopback" {
		request := must(unix.NewIfreq("lo"))
		request.SetUint16(unix.IFF_UP)
		check(unix.IoctlIfreq(must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)), unix.SIOCSIFFLAGS, request))
	}
	spec := Spec{Backend: Linux, Dir: args[1] + "/ws", Private: args[1] + "/box", Processes: 100, Rules: []Rule{{Path: args[1] + "/ws", Access: Scratch}}}
	for _, p := range []string{"/usr", "/lib", "/lib64"} {
		spec.Rules = append(spec.Rules, Rule{Path: p, Access: Read})
	}
	switch args[0] {
	case "namespaces": // The limit of this test's own user namespace.
		check(os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0))
	case "proc": // As Docker masks parts of its /proc.
		check(unix.Mount("tmpfs", "/proc/sys", "tmpfs", 0, ""))
	case "mount": // As AppArmor denies the first use of a capability.
		deny(unix.SYS_MOUNT, unix.EPERM)
	case "landlock":
		deny(unix.SYS_LANDLOCK_CREATE_RULESET, unix.EOPNOTSUPP)
	case "seccomp":
		deny(unix.SYS_SECCOMP, unix.EINVAL)
	case "overlay": // A folder with a mount inside cannot be a layer.
		check(unix.Mount("tmpfs", args[1]+"/ws/mounted", "tmpfs", 0, ""))
	}
	box, _, err := Open(context.Background(), spec)
	for _, f := range finding.From(err) {
		fmt.Println(f.Code, f.Problem, f.Next)
	}
	if err == nil {
		must(box.Close())
		fmt.Println("opened")
	}
}

func TestAMissingMechanismRefuses(t *testing.T) {
	for without, says := range map[string][]string{
		"nothing":    {"opened"},
		"overlay":    {"opened"},
		"namespaces": {"userns-refused", "max_user_namespaces"},
		"proc":       {"proc-refused", "systempaths=unconfined"},
		"mount":      {"userns-refused", "AppArmor"},
		"landlock":   {"kernel-unsupported", "Landlock"},
		"seccomp":    {"kernel-unsupported", "seccomp"},
		"loopback":   {"probe-dead-control", "loopback"},
	} {
		root := tree(t, map[string]string{"ws/mounted/": ""})
		cmd := exec.Command(must(executable()), "host", without, root)
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		for _, text := range says {
			if err != nil || !strings.Contains(string(out), text) {
				t.Errorf("without %s: no %q in %q, %v", without, text, out, err)
			}
		}
		want(t, "left behind without "+without, names(root), "ws")
	}
}

func TestRefusalNamesAppArmor(t *testing.T) {
	err := confine.Failed(confine.StageNetwork, unix.EPERM)
	f := finding.From(refusal(err, func(name string) string {
		return map[string]string{"kernel/apparmor_restrict_unprivileged_userns": "1"}[name]
	}))[0]
	if !strings.HasPrefix(f.Problem, "AppArmor restricts") || !strings.Contains(f.Next, "give agentflow an AppArmor profile") {
		t.Errorf("got %+v", f)
	}
}

// The kernel treats uid 0 apart, so every test runs again as the other kind of user.
func TestAsTheOtherUser(t *testing.T) {
	runAsTheOtherUser(t, ".", "TestOnlyPrivateMountsAreWritable")
}

// runAsTheOtherUser runs the tests that match pattern, of which example must be one.
func runAsTheOtherUser(t *testing.T, pattern, example string) {
	dir := tree(t, map[string]string{"test": string(must(os.ReadFile(must(executable()))))})
	check(os.Chmod(dir, 0o777))
	cmd := exec.Command(dir+"/test", "-test.run="+pattern, "-test.skip=AsTheOtherUser|InitCannotBePaused", "-test.v")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir, "TMPDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if os.Getuid() != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
	}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+example) {
		t.Errorf("%v\n%s", err, out)
	}
}
