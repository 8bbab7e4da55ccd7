// Package testenv isolates tests from the machine that runs them, and gives them the real bd and
// git. Only tests import it.
//
// An isolated test binary has a temporary HOME and TMPDIR and a cleared environment. On Linux it
// runs in a network namespace that has only loopback. macOS has no equivalent, so tests can reach
// the host's network there.
//
// Tests come in three tiers. A test file with no build tag is in the fast tier,
// which needs only Go, git, make, bd and a POSIX shell with its standard utilities.
// A test that needs another program, or many calls of bd, goes in a file with the
// tag integration. Long random or mutation runs have the tag stress.
package testenv

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/fsutil"
)

// rootVar is the variable that holds the module's folder. It is set only in an isolated process.
const rootVar = "TESTENV_MODULE_ROOT"

// Main runs the tests isolated, and exits. It can be the whole body of TestMain.
func Main(m *testing.M) {
	os.Exit(Isolated{m}.Run())
}

// Isolated does the work of Main for testscript. testscript's commands are run by the test binary,
// and must not be isolated a second time:
//
//	testscript.Main(testenv.Isolated{M: m}, commands)
type Isolated struct{ M *testing.M }

// Run runs the tests isolated and returns their exit status.
func (i Isolated) Run() int {
	if status, outer := isolate(); outer {
		return status
	}
	return i.M.Run()
}

// Isolate is for a TestMain with set-up of its own. It starts the test binary
// again, isolated, and returns only in that second process. The first one waits,
// removes the temporary folder and exits with the second one's status.
func Isolate() {
	if status, outer := isolate(); outer {
		os.Exit(status)
	}
}

// isolate reports whether this is the original, outer process. There it runs the tests in an
// isolated child, and returns the child's status. In the child it finishes setting up the
// namespace.
func isolate() (status int, outer bool) {
	var err error
	outer = os.Getenv(rootVar) == ""
	if outer {
		status, err = rerun()
	} else {
		err = finishNamespace()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot isolate the tests:", err)
		return 1, true
	}
	return status, outer
}

// rerun runs the test binary again, isolated, and returns its exit status.
func rerun() (status int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	// The name is short because the path of a unix socket must be.
	dir, err := os.MkdirTemp("", "af")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, fsutil.RemoveAll(dir)) }()
	cmd := &exec.Cmd{Path: self, Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if cmd.Env, err = environment(dir); err != nil {
		return 0, err
	}
	return supervise(cmd)
}

// supervise runs cmd, forwards signals to it, and returns its exit status as a shell would.
func supervise(cmd *exec.Cmd) (int, error) {
	// Linux sends the parent-death signal when the thread that started the child exits.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	if err := startInNamespace(cmd); err != nil {
		return 0, err
	}
	go func() {
		for s := range signals {
			_ = cmd.Process.Signal(s)
		}
	}()
	err := cmd.Wait()
	if cmd.ProcessState == nil {
		return 0, err
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// environment makes HOME and TMPDIR in dir, and returns the tests' whole environment.
func environment(dir string) ([]string, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	home, tmp, root := filepath.Join(dir, "home"), filepath.Join(dir, "tmp"), ModuleRoot()
	// A test that runs as root may start a program as another user.
	if err := errors.Join(os.Chmod(dir, 0o755), os.Mkdir(home, 0o700), os.Mkdir(tmp, 0o755)); err != nil {
		return nil, err
	}
	path, err := searchPath(dir)
	if err != nil {
		return nil, err
	}
	env := []string{
		rootVar + "=" + root,
		"HOME=" + home,
		"TMPDIR=" + tmp,
		"PATH=" + path,
		"GOPROXY=off",
		"GO_TELEMETRY_CHILD=2", // go would leave a process writing in a test's HOME.
		"BD_DISABLE_METRICS=1",
		"GIT_CONFIG_NOSYSTEM=1",
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); isTestSetting(name) {
			env = append(env, entry)
		}
	}
	return append(env, goSettings()...), nil
}

// isTestSetting reports whether an isolated test inherits this variable.
func isTestSetting(name string) bool {
	switch name {
	case "GOCOVERDIR", "GODEBUG", "GOMAXPROCS", "GORACE", "GOTRACEBACK", "CGO_ENABLED", agentflowVar, sliceVar, seedVar:
		return true
	}
	return strings.HasPrefix(name, "RAPID_")
}

// goSettings returns the variables that keep the go tool's caches and flags, which would otherwise
// change with HOME. It returns nil if the go tool is not installed.
func goSettings() (env []string) {
	var settings map[string]string
	out, err := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOFLAGS").Output()
	if err != nil || json.Unmarshal(out, &settings) != nil {
		return nil
	}
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	return env
}

// ModuleRoot returns the folder that holds the module's go.mod.
func ModuleRoot() string {
	if root := os.Getenv(rootVar); root != "" {
		return root
	}
	start, err := os.Getwd()
	if err != nil {
		panic(err)
	}
	for dir := start; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("the tests must start inside the module, but there is no go.mod at or above " + start)
}
