//go:build integration && !standin

package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/testkit/testenv"
)

func init() {
	modes["echo-server"] = func([]string) {
		l := must(net.Listen("tcp4", "127.0.0.1:8080"))
		fmt.Println("ready")
		conn := must(l.Accept())
		_, _ = io.Copy(conn, conn)
	}
	// ask finishes sending before it reads, as socat and nc do.
	modes["ask"] = func(args []string) {
		conn := must(net.DialUnix("unix", nil, &net.UnixAddr{Name: args[0]}))
		must(io.WriteString(conn, "question"))
		check(conn.CloseWrite())
		must(io.Copy(os.Stdout, conn))
	}
}

var allRuntimes = testenv.Runtimes()

func onOCI(runtime string, spec Spec) Spec {
	spec.Backend, spec.Runtime = OCI, runtime
	return spec
}

// The built-in back end's own tests, run again.
func TestEveryRuntimeKeepsTheGuarantees(t *testing.T) {
	t.Parallel()
	const everywhere = "Ownership|ArgumentsArriveByteForByte|Lookup|Listeners|TheDeepestRuleDecides|ProcessLimit|SourceIsWhatIsSeen|" +
		"ALinkSwappedInCannotRedirectAMount|GrantForOneFile|SedInPlace|ScratchIsThrownAway|NoPlaceholderAppearsOnTheHost|" +
		"Looks|TheProcessLimitOutlastsTheCommand|FileSizeLimit|CgroupLimits"
	// docs/oci.md says what gVisor does otherwise.
	const onLinux = everywhere + "|Terminal|OnlyPrivateMountsAreWritable|ThrowawayView|ThrowawayCopy|" +
		"MemoryBackedFoldersAreBounded|CommandsAreTheKernelsFirstChoice|OnlyTheSandboxsOwnSocketsCanBeReached|" +
		"SecretsSavedDuringARunAreHidden|ALiveFolderHidesTheUsersSecretsAndNotTheWorkers|AShieldFollowsTheUsersFolder"
	for _, runtime := range allRuntimes {
		tests := map[string]string{"runc": onLinux, "crun": onLinux, "runsc": everywhere}[runtime]
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(must(executable()), "-test.v", "-test.run=^Test("+tests+")$", "-runtime="+runtime)
			if runtime != "runc" { // Whose cgroup it is does not depend on the runtime.
				cmd.Args = append(cmd.Args, "-test.skip=TestCgroupLimits/delegated")
			}
			out, err := cmd.CombinedOutput()
			if passed := strings.Count(string(out), "\n--- PASS"); err != nil || passed != strings.Count(tests, "|")+1 {
				t.Errorf("%d passed: %v\n%s", passed, err, out)
			}
		})
	}
}

// It runs the other tests of this file again.
func TestOCIAsTheOtherUser(t *testing.T) {
	var tests []string
	for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)`).FindAllStringSubmatch(content("oci_linux_test.go"), -1) {
		tests = append(tests, match[1])
	}
	runAsTheOtherUser(t, "^("+strings.Join(tests, "|")+")$", "TestPinsSurviveTheRuntime")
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

func TestCommandsReachTheCallersSocket(t *testing.T) {
	for _, runtime := range allRuntimes {
		box := openBox(t, onOCI(runtime, emptySpec(t)))
		l, socket, err := box.Listen()
		check(err)
		ended := make(chan error)
		go func() {
			conn, err := l.Accept()
			for ; err == nil; conn, err = l.Accept() {
				fmt.Fprintf(conn, "answer to %s;", must(io.ReadAll(conn)))
				check(conn.Close())
			}
			ended <- err
		}()
		want(t, runtime, shell(t, box, "agentflow ask "+socket+"; agentflow ask "+socket), "answer to question;answer to question;")
		check(l.Close())
		want(t, "Accept ends with the listener", errors.Is(<-ended, net.ErrClosed), true)
	}
}

// gVisor has no Landlock, and a read-only mount stops neither.
func TestGVisorReachesNoSocketOrPipeOfTheHost(t *testing.T) {
	root := tree(t, map[string]string{"ws/": ""})
	defer must(net.Listen("unix", root+"/ws/socket")).Close()
	check(syscall.Mkfifo(root+"/ws/pipe", 0o600))
	defer must(os.OpenFile(root+"/ws/pipe", os.O_RDWR, 0)).Close()
	box := openBox(t, onOCI("runsc", specFor(t, root)))
	want(t, "both are seen", shell(t, box, "echo *"), "pipe socket")
	for action, confined := range map[string]string{"dial unix socket": "EPERM", "write pipe": "EPERM"} {
		want(t, action+", unconfined", actUnconfined(root+"/ws", action), "ok")
		want(t, action, actIn(t, box, action), confined)
	}
}

// It is the init that counts processes, and gVisor does not shield it from signals.
func TestGVisorsInitCannotBePaused(t *testing.T) {
	t.Parallel()
	stopped := func(t *testing.T, then string) (*Box, *Process, *os.File) {
		t.Parallel()
		box := openBox(t, onOCI("runsc", emptySpec(t)))
		p, out := start(t, box, Command{Argv: []string{"sh", "-c", "sleep 1; kill -STOP 1; sleep 1; echo ready;" + then + "sleep 300"}, Limit: time.Hour})
		ready(t, out)
		return box, p, out
	}
	for name, c := range map[string]struct{ then, says string }{"for good": {"", "gave no answer"}, "for a while": {"kill -CONT 1;", "runsc ended"}} {
		t.Run(name, func(t *testing.T) {
			_, p, out := stopped(t, c.then)
			awaitEnd(t, out, out)
			if _, err := p.Stop(); err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v", err)
			}
		})
	}
	t.Run("to outlive the caller", func(t *testing.T) {
		box, _, out := stopped(t, "sleep 15; echo outlived;")
		box.helper.hangUp()
		want(t, "output", awaitEnd(t, out, out), "")
	})
}

func TestCrunWorksOrSaysWhyNot(t *testing.T) {
	box, _, err := Open(t.Context(), onOCI("crun", emptySpec(t)))
	if err == nil {
		must(box.Close())
	} else if !testenv.MixedCgroups() || !finding.Has(err, "runtime-failed") || !strings.Contains(err.Error(), "hybrid mode") {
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
		"/absent": {"runtime-missing", "absent"}, "/ws/out/runc": {"runtime-missing", "where a worker could replace it"},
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
		"etc/motd": "pinned", "tmp": "->" + root + "/outside", "run": "->/etc", "proc": "->/etc", "dev": "->/etc", "usr": "->/etc", "sys": "->/etc",
	})
	for _, runtime := range allRuntimes {
		spec := onOCI(runtime, specFor(t, root, Rule{Path: "ws/src", Access: Write}))
		spec.Image = image
		box := openBox(t, spec)
		want(t, "the image's files", shell(t, box, "cat /etc/motd; echo; echo /etc/*"), "pinned\n/etc/alternatives /etc/motd")
		want(t, "a write to it", actIn(t, box, "write /etc/motd"), "EROFS")
		want(t, "a new file in it", actIn(t, box, "create /new"), "EROFS")
		want(t, "links left", shell(t, box, "echo x > /tmp/x; echo x > src/"+runtime+"; for f in /tmp /run /proc /dev /usr /sys; do readlink $f || :; done"), "")
		want(t, "the work", content(root+"/ws/src/"+runtime), "x")
	}
	want(t, "the image", names(image)+", "+names(image+"/etc"), "dev etc proc run sys tmp usr, motd")
	want(t, "where its link leads", len(must(os.ReadDir(root+"/outside"))), 0)
}

// The image has links, or files of its own, wherever the sandbox mounts or masks.
func TestAnImageRedirectsNoMountOrMask(t *testing.T) {
	t.Setenv("TMPDIR", "/var/tmp")
	root := tree(t, map[string]string{"ws/.env": "secret", "ws/.beads/db": "secret", "ws/x/.git/config": "", "ws/file": "host"})
	for name, files := range map[string]map[string]string{
		"links": {"var": "->/decoy", "run/agentflow": "->/decoy", "proc/keys": "->" + root + "/ws/file", "dev/null": "->" + root + "/ws/.env", "decoy/": ""},
		"files": {
			root + "/ws/.env": "->file", root + "/ws/x": "->/decoy", root + "/ws/file": "image", "run/agentflow/init": "#!/bin/sh\n",
			"run/agentflow/share/agentflow": "#!/bin/sh\n", "run/agentflow/denied": "->" + root + "/ws/file", "proc": "", "dev/null": "image", "tmp": "", "decoy/": "",
		},
	} {
		for _, runtime := range allRuntimes {
			spec := onOCI(runtime, specFor(t, root, Rule{Path: "ws", Access: Write}, Rule{Path: "ws/.env"}, Rule{Path: "ws/.beads"}, Rule{Path: "ws/x/.git", Access: Read}))
			spec.Image = tree(t, files)
			box, what := openBox(t, spec), runtime+" on "+name+": "
			for action, result := range map[string]string{"write file": "ok", "read .env": "EACCES", "read .beads/db": "ENOENT", "write x/.git/config": "EROFS", "rename x y": "EBUSY"} {
				want(t, what+action, actIn(t, box, action), result)
			}
			want(t, what+"what is seen", shell(t, box, "cat file /dev/null; echo /decoy/*; agentflow act read /proc/self/status"), "host/decoy/*\nok")
		}
	}
}

func TestTheRuntimeReadsOnlyPlainAccountFiles(t *testing.T) {
	const group = "root:x:0:\n"
	open := func(files map[string]string, grow int64) error {
		spec := onOCI("runc", specFor(t, tree(t, map[string]string{"ws/": ""})))
		spec.Image = tree(t, files)
		if grow > 0 {
			check(os.Truncate(spec.Image+"/etc/group", grow))
		}
		box, _, err := Open(t.Context(), spec)
		if err == nil {
			must(box.Close())
		}
		return err
	}
	check(open(map[string]string{"etc/group": group, "etc/passwd": ""}, 0))
	check(open(map[string]string{"etc/group": "->../store/group", "store/group": group}, 0))
	for _, err := range []error{
		open(map[string]string{"etc/group": "->/dev/null"}, 0),
		open(map[string]string{"etc/passwd": "->/proc/self/status"}, 0),
		open(map[string]string{"etc/group/": ""}, 0),
		open(map[string]string{"etc/group": group}, 17<<20),
	} {
		if !finding.Has(err, "image-unsafe") || !strings.Contains(err.Error(), "is not a regular file") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnImageNeedsAStaticInit(t *testing.T) {
	spec := onOCI("runc", emptySpec(t))
	spec.Image = tree(t, nil)
	openBox(t, spec)
	l := must(planWith(must(backendFor(Spec{Backend: OCI}, true)), spec, must(filepath.EvalSymlinks("/bin/sh")), spec.Private))
	if err := l.confine(nil, spec, nil); !finding.Has(err, "image-conflict") || !strings.Contains(err.Error(), "not static") {
		t.Errorf("got %v", err)
	}
}

func TestGVisorStopsARunWhoseSecretCannotBeHidden(t *testing.T) {
	root := tree(t, map[string]string{"ws/.env": "old"})
	box := openBox(t, onOCI("runsc", watched(specFor(t, root, Rule{Path: "ws/.env", Access: Hidden}), root)))
	s := startSession(t, box)
	save(root+"/ws/notes", "saved")
	s.await("cat notes", "saved")
	save(root+"/ws/.env", "secret")
	<-s.process.Done()
	want(t, "the limit", must(s.process.Stop()).Limit, LimitSecret)
	want(t, "the finding", box.Findings()[0].Code+" "+box.Findings()[0].Path, finding.SecretExposed+" "+root+"/ws/.env")
}
