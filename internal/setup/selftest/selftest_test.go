package selftest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/run/denials"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

// private is in the name of every folder that a user gives the self-test.
const private = "private-name"

// A user is a HOME, a TMPDIR and a project to run agentflow from.
type user struct {
	dir, start, temp, path string
	attr                   *syscall.SysProcAttr
}

func newUser(t *testing.T) user {
	// Landlock cannot close pipes beneath /tmp.
	dir, err := os.MkdirTemp("/var/tmp", private)
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o755))
	for _, name := range []string{"/home", "/t", "/project"} {
		check(t, os.Mkdir(dir+name, 0o777))
		check(t, os.Chmod(dir+name, 0o777))
	}
	return user{dir: dir, start: dir + "/project", temp: dir + "/t", path: "/usr/local/bin:/usr/bin:/bin:/usr/sbin"}
}

func (u user) command(t *testing.T, flags ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Agentflow(t), append([]string{"doctor", "--self-test"}, flags...)...)
	cmd.Dir, cmd.SysProcAttr = u.start, u.attr
	cmd.Env = []string{"HOME=" + u.dir + "/home", "TMPDIR=" + u.temp, "PATH=" + u.path, "USER=" + private}
	return cmd
}

func (u user) leftNothing(t *testing.T) {
	t.Helper()
	if left, _ := filepath.Glob(u.dir + "/*/*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestEachCaseHasItsOwnNameAndAnAnswer(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range Cases() {
		if seen[c.Name] || c.Linux+c.Mac == "" {
			t.Errorf("%+v", c)
		}
		seen[c.Name] = true
	}
}

func TestOnlyAControlledRefusalForTheRightReasonPasses(t *testing.T) {
	for r, want := range map[Result]string{
		{Unconfined: ok, Confined: "EROFS"}:                Passed,
		{Unconfined: ok, Confined: "EACCES"}:               Passed,
		{Unconfined: ok, Confined: ok}:                     Failed,
		{Unconfined: ok, Confined: "ENOENT"}:               Failed,
		{Unconfined: ok, Confined: "timed out"}:            Failed,
		{Unconfined: ok, Confined: "no answer"}:            Failed,
		{Unconfined: ok}:                                   NotTried,
		{Confined: "EROFS"}:                                NotTried,
		{Unconfined: "EROFS", Confined: "EROFS"}:           NotTried,
		{Unconfined: ok, Confined: "EROFS", Why: "absent"}: NotTried,
	} {
		r.Expected = "EROFS|EACCES"
		r.judge()
		if r.Status != want || (r.Why != "") != (want == NotTried) {
			t.Errorf("%+v: want %s", r, want)
		}
	}
	if summarise([]Result{{Status: NotTried}}, nil).OK {
		t.Error("a report in which nothing was tried is ok")
	}
}

// unconfined is a sandbox that does nothing.
type unconfined struct{}

func (unconfined) Command(_ *Scene, argv []string, _ time.Duration) []string { return argv }

func TestWithNoSandboxNothingIsStopped(t *testing.T) {
	t.Parallel()
	// Without a launcher, nothing would end the survivors' parent.
	cases := slices.DeleteFunc(Cases(), func(c Case) bool { return c.Works() || c.Area == "survivors" })
	results, err := Try(t.Context(), Options{Program: testenv.Agentflow(t), Path: os.Getenv("PATH"), Confiner: unconfined{}, Cases: cases})
	check(t, err)
	for _, r := range results {
		if r.Status == Passed || r.Status == Failed && r.Confined != ok {
			t.Errorf("%+v", r)
		}
	}
	if report := summarise(results, nil); report.OK || report.Failed < 40 {
		t.Errorf("ok is %v, and %d failed", report.OK, report.Failed)
	}
}

// The project's own git must not run, though it leads PATH.
func TestThisSystemsBackEndPrintsATable(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.path = u.dir + "/project/bin:" + u.path
	check(t, makeFile(u.dir+"/project/bin/git", "#!/bin/sh\ntouch "+u.dir+"/ran\n"))
	out, err := u.command(t).CombinedOutput()
	for _, line := range []string{`hidden files`, `  passed +read \.env +E[A-Z]+`, `  passed +git +ok`, `  not tried .* only for \w+`, `\w+: \d+ passed, 0 failed, \d+ not tried`} {
		if err != nil || !regexp.MustCompile(`(?m)^`+line+`$`).Match(out) {
			t.Fatalf("%v: no line %q in:\n%s", err, line, out)
		}
	}
	if _, err := os.Stat(u.dir + "/ran"); err == nil {
		t.Error("the project's git ran")
	}
}

func TestAnInterruptedSelfTestCleansUp(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	cmd := u.command(t)
	check(t, cmd.Start())
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit); time.Sleep(5 * time.Millisecond) {
		if runs, _ := filepath.Glob(u.temp + "/*/home/.local/state/agentflow/runs/*"); len(runs) > 0 {
			break
		}
	}
	check(t, cmd.Process.Signal(syscall.SIGINT))
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 128+int(syscall.SIGINT) {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
	u.leftNothing(t)
}

func TestAKernelsNameIsCutToItsNumbers(t *testing.T) {
	for release, want := range map[string]string{"6.8.0-45-generic": "6.8.0-45", "6.1.0-" + private: "6.1.0", "24.1.0": "24.1.0"} {
		if got := numericVersion(release); got != want {
			t.Errorf("%s: got %s", release, got)
		}
	}
}

func TestADenialIsCutToWhatCanBePublished(t *testing.T) {
	for _, c := range [][5]string{
		{"git", "mach-lookup", "com.apple.trustd.agent", "git", "com.apple.trustd.agent"},
		{"node", "mach-lookup", "com.apple.tsm.uiserver (per-pid)", "node", "com.apple.tsm.uiserver"},
		{"node", "sysctl-read", "kern.procargs2.501", "node", "kern.procargs2"},
		{"node", "iokit-open-user-client", "RootDomainUserClient", "node", "RootDomainUserClient"},
		{private, "mach-lookup", "org." + private + ".com.apple.helper", "", ""},
		{"sh", "file-read-data", "/Users/" + private + "/com.apple.file", "sh", ""},
		{"sh", "network-outbound", private + ".local:443", "sh", ""},
		{"sh", "ipc-posix-shm-read-data", "/" + private, "sh", ""},
	} {
		got := publishable(denials.Denial{Process: c[0], Operation: c[1], Target: c[2]}, "cases")
		if want := (Denial{During: "cases", Program: c[3], Operation: c[1], Name: c[4]}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
