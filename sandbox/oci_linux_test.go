package sandbox

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/finding"
)

func init() {
	modes["echo-server"] = func([]string) {
		l := must(net.Listen("tcp4", "127.0.0.1:8080"))
		fmt.Println("ready")
		conn := must(l.Accept())
		_, _ = io.Copy(conn, conn)
	}
}

var allRuntimes = []string{"runc", "crun", "runsc"}

func onOCI(runtime string, spec Spec) Spec {
	spec.Backend, spec.Runtime = OCI, runtime
	return spec
}

// The built-in back end's own tests, run again.
func TestEveryRuntimeKeepsTheGuarantees(t *testing.T) {
	const everywhere = "Ownership|ArgumentsArriveByteForByte|Lookup|Listeners|Seccomp|NetworkNamespace|ProcessLimit|SourceIsWhatIsSeen|" +
		"ALinkSwappedInCannotRedirectAMount|GrantForOneFile|SedInPlace|ScratchIsThrownAway|NoPlaceholderAppearsOnTheHost"
	// docs/oci.md says what gVisor does otherwise.
	const onLinux = everywhere + "|Terminal|Looks|EveryThreadIsConfined|LandlockClosesPipesInReadOnlyFolders|ThrowawayView|ThrowawayCopy"
	for runtime, tests := range map[string]string{"runc": onLinux, "crun": onLinux, "runsc": everywhere} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			out, err := exec.Command(must(executable()), "-test.v", "-test.run=^Test("+tests+")$", "-runtime="+runtime).CombinedOutput()
			if passed := strings.Count(string(out), "\n--- PASS"); err != nil || passed != strings.Count(tests, "|")+1 {
				t.Errorf("%d passed: %v\n%s", passed, err, out)
			}
		})
	}
}

func TestAServerInsideCanBeDialled(t *testing.T) {
	for _, runtime := range allRuntimes {
		box := openBox(t, onOCI(runtime, emptySpec(t)))
		_, out := start(t, box, Command{Argv: []string{"agentflow", "echo-server"}})
		ready(t, out)
		conn := must(box.Dial(t.Context(), "127.0.0.1:8080"))
		check(conn.SetDeadline(time.Now().Add(time.Minute)))
		must(fmt.Fprintln(conn, runtime))
		want(t, "the answer", must(bufio.NewReader(conn).ReadString('\n')), runtime+"\n")
		check(conn.Close())
	}
}

func TestGVisorRefusesATerminal(t *testing.T) {
	box := openBox(t, onOCI("runsc", emptySpec(t)))
	want(t, "the kernel", shell(t, box, "uname -r") != strings.TrimSpace(content("/proc/sys/kernel/osrelease")), true)
	if _, _, err := box.Terminal(); !finding.Has(err, "runtime-no-terminal") {
		t.Errorf("got %v", err)
	}
}

// childOf returns the one child of a process.
func childOf(t *testing.T, parent int) int {
	for _, entry := range must(os.ReadDir("/proc")) {
		if strings.Contains(content("/proc/"+entry.Name()+"/status"), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			return must(strconv.Atoi(entry.Name()))
		}
	}
	t.Fatalf("%d has no child", parent)
	return 0
}

func TestKillingTheRuntimeEndsTheContainer(t *testing.T) {
	for _, runtime := range allRuntimes {
		box := openBox(t, onOCI(runtime, emptySpec(t)))
		p, out := start(t, box, Command{Argv: []string{"sh", "-c", "agentflow stray; sleep 300"}, Limit: time.Hour, Grace: time.Hour})
		r := ready(t, out)
		check(syscall.Kill(childOf(t, box.helper.process.Pid), syscall.SIGKILL))
		awaitEnd(t, out, r)
		<-p.Done()
		if _, err := p.Stop(); err == nil || !strings.Contains(err.Error(), runtime+" ended (signal: killed)") {
			t.Errorf("%s: got %v", runtime, err)
		}
	}
}

func TestARuntimeThatIsUnfitRefuses(t *testing.T) {
	runc := must(exec.LookPath("runc"))
	root := tree(t, map[string]string{
		"ws/out/runc": "->" + runc, "ws/runc": "->" + runc, "broken": "#!/bin/sh\necho out of order >&2; exit 3", "hangs": "#!/bin/sh\n/bin/sleep 300",
		// It runs the init, but in no container.
		"careless": "#!/bin/sh\nexec " + must(executable()) + " " + roleContained,
	})
	spec := func(runtime string) Spec {
		return onOCI(root+runtime, specFor(t, root, Rule{Path: "ws/out", Access: Write}))
	}
	openBox(t, spec("/ws/runc"))
	for runtime, says := range map[string][2]string{
		"/absent": {"runtime-missing", "absent"}, "/ws/out/runc": {"runtime-missing", "worker's reach"},
		"/broken": {"runtime-failed", "(exit status 3): out of order"}, "/careless": {"runtime-failed", "not the first process"},
	} {
		s := spec(runtime)
		if _, _, err := Open(t.Context(), s); !finding.Has(err, says[0]) || !strings.Contains(err.Error(), says[1]) {
			t.Errorf("%s: got %v", runtime, err)
		}
		want(t, "left behind", names(strings.TrimSuffix(s.Private, "/box")), "")
	}
	// Open waits for the helper, and so for all that is in its PID namespace.
	brief, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, _, err := Open(brief, spec("/hangs")); err == nil {
		t.Error("a runtime that hangs opened a sandbox")
	}
}

// Pins must be mounted in the container's own namespace, also for a folder on the root.
func TestPinsSurviveTheRuntime(t *testing.T) {
	t.Setenv("TMPDIR", "/var/tmp")
	for _, runtime := range allRuntimes {
		root := tree(t, map[string]string{"ws/pinned/.git/": "", "ws/free/": ""})
		box := openBox(t, onOCI(runtime, specFor(t, root, Rule{Path: "ws", Access: Write}, Rule{Path: "ws/pinned/.git", Access: Read})))
		want(t, runtime+", a free folder", actIn(t, box, "rename free moved"), "ok")
		want(t, runtime+", a pinned one", actIn(t, box, "rename pinned other"), "EBUSY")
	}
}

// An image is shared and untrusted: its links lead nowhere, and it is never written.
func TestImageIsTheRoot(t *testing.T) {
	root := tree(t, map[string]string{"ws/src/": "", "outside/": ""})
	image := tree(t, map[string]string{
		"etc/motd": "pinned", "tmp": "->" + root + "/outside", "run": "->/etc", "proc": "->/etc", "dev": "->/etc", "usr": "->/etc",
	})
	for _, runtime := range allRuntimes {
		spec := onOCI(runtime, specFor(t, root, Rule{Path: "ws/src", Access: Write}))
		spec.Image = image
		box := openBox(t, spec)
		want(t, "the image's files", shell(t, box, "cat /etc/motd; echo; echo /etc/*"), "pinned\n/etc/alternatives /etc/motd")
		want(t, "a write to it", actIn(t, box, "write /etc/motd"), "EROFS")
		want(t, "a new file in it", actIn(t, box, "create /new"), "EROFS")
		want(t, "links left", shell(t, box, "echo x > /tmp/x; echo x > src/"+runtime+"; for f in /tmp /run /proc /dev /usr; do readlink $f || :; done"), "")
		want(t, "the work", content(root+"/ws/src/"+runtime), "x")
	}
	want(t, "the image", names(image)+", "+names(image+"/etc"), "dev etc proc run tmp usr, motd")
	want(t, "where its link leads", len(must(os.ReadDir(root+"/outside"))), 0)
}
