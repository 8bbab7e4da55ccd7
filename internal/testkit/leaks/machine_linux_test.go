//go:build integration

package leaks

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/testkit/mactest"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A machine runs scripts as a user whose project is in home/app.
type machine struct {
	home string
	// host returns where the test itself finds one of the machine's absolute paths.
	host func(path string) string
	// run runs a script with sh -e, in the project.
	run func(script string) mactest.Result
}

func newMac(t *testing.T) machine {
	m := mactest.New(t, "/usr/local/etc/", "")
	return machine{home: mactest.Home, host: m.Host, run: m.Run}
}

// newLinux returns this machine, with a home folder and a /usr/local/etc of its own.
func newLinux(t *testing.T) machine {
	root, err := os.MkdirTemp("", "")
	home := root + "/home"
	testenv.Check(t, errors.Join(err, os.MkdirAll(home+"/app", 0o700), os.Mkdir(root+"/etc", 0o700), os.Mkdir(root+"/tmp", 0o700)))
	env := []string{
		"PATH=" + filepath.Dir(testenv.Agentflow(t)) + ":" + os.Getenv("PATH") + ":" + home + "/.local/bin", "HOME=" + home, "TMPDIR=" + root + "/tmp",
		"USER=operator", "BD_DISABLE_METRICS=1", "GIT_CONFIG_NOSYSTEM=1", "GO_TELEMETRY_CHILD=2", "GOPROXY=off",
	}
	run := func(script string) mactest.Result {
		var stdout, stderr strings.Builder
		cmd := exec.Command("/bin/sh", "-ec", "mount --bind "+root+"/etc /usr/local/etc\n"+script)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = home+"/app", env, &stdout, &stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if err := cmd.Run(); cmd.ProcessState == nil {
			t.Fatal(err)
		}
		return mactest.Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
	}
	return machine{home: home, host: func(path string) string { return path }, run: run}
}

// must runs a script that has to succeed, and returns all that it printed.
func (m machine) must(t *testing.T, script string) string {
	t.Helper()
	r := m.run(script)
	if r.Status != 0 {
		t.Fatalf("status %d:\n%s\nfrom:\n%s", r.Status, r.Output(), script)
	}
	return r.Output()
}
