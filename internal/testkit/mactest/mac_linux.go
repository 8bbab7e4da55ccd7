// Package mactest runs agentflow's macOS code on Linux, with real programs under a stand-in for
// Seatbelt. Only tests import it. It shows how programs behave under our model of Seatbelt, which
// is no evidence of what macOS does.
//
// A Mac is a folder shaped like a Mac's disk, which tree/*.txtar describe. Each
// Run boots it in new namespaces, as the user "me" in /Users/me/app. Its agentflow
// is built with the tag standin, and so uses the seatbelt back end. Its
// /usr/bin/sandbox-exec applies the profile that it is given.
//
// Linux programs never ask for a Mach service or a sysctl, so a program that
// imitates a macOS one asks by testing for read access to a path:
//
//	[ -r /dev/seatbelt/mach-lookup/com.apple.trustd.agent ]
//	[ -r /dev/seatbelt/mach-lookup/local:com.apple.cfprefsd.agent ]
//	unix.Access("/dev/seatbelt/lsopen", unix.R_OK)
//
// The test succeeds if the operation is allowed or the caller is not confined.
// It fails with EPERM if it is denied, and with EINVAL for an unknown operation.
package mactest

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/modeltest"
	"agentflow/internal/testkit/testenv"
)

// Home is the user's folder, and Project the one in which scripts start.
const (
	Home    = "/Users/me"
	Project = Home + "/app"
)

// stockPath is a usual PATH on a Mac: the folders of Homebrew and python.org, and then those in
// /etc/paths.
const stockPath = "/opt/homebrew/bin:/opt/homebrew/sbin:/Library/Frameworks/Python.framework/Versions/3.11/bin:" +
	"/usr/local/bin:/System/Cryptexes/App/usr/bin:/usr/bin:/bin:/usr/sbin:/sbin"

// A Mac is one machine. Its files last from one Run to the next, and its processes do not.
type Mac struct {
	// Env is the environment of each Run. Of two entries with one name, the later wins.
	Env []string

	tb     testing.TB
	root   string
	mounts [][2]string
}

// New makes a Mac that runs macOS 14. files are pairs of a path and its content, as for Write.
func New(tb testing.TB, files ...string) *Mac {
	tb.Helper()
	root, err := os.MkdirTemp("", "mac")
	m := &Mac{tb: tb, root: root, Env: []string{
		"HOME=" + Home, "USER=me", "LOGNAME=me", "SHELL=/bin/bash", "LANG=C.UTF-8", "TMPDIR=/var/folders/me/T/",
		"PATH=" + stockPath + ":" + Home + "/.local/bin", "BD_DISABLE_METRICS=1", "GO_TELEMETRY_CHILD=2", "GOPROXY=off",
	}}
	m.check(err)
	tb.Cleanup(func() { m.check(fsutil.RemoveAll(root)) })
	m.install()
	m.Write(files...)
	return m
}

func (m *Mac) check(err error) {
	m.tb.Helper()
	testenv.Check(m.tb, err)
}

// Host returns where the test itself finds a path of the Mac. The path is
// absolute or relative to Project, and must lead through no absolute link.
func (m *Mac) Host(p string) string {
	if !filepath.IsAbs(p) {
		p = Project + "/" + p
	}
	return filepath.Join(m.root, p)
}

// Write takes pairs of a path and its content, and replaces what is there. A path
// that ends in "/" is a folder. Content that starts with "->" is a link's target,
// and content that starts with "#!" is executable.
func (m *Mac) Write(files ...string) {
	m.tb.Helper()
	for pair := range slices.Chunk(files, 2) {
		p, content := m.Host(pair[0]), pair[1]
		if strings.HasSuffix(pair[0], "/") {
			m.check(os.MkdirAll(p, 0o755))
			continue
		}
		m.check(os.MkdirAll(filepath.Dir(p), 0o755))
		m.check(os.RemoveAll(p))
		if target, link := strings.CutPrefix(content, "->"); link {
			m.check(os.Symlink(strings.TrimSpace(target), p))
			continue
		}
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		// If a child process inherited the open file, running the file would fail with ETXTBSY.
		syscall.ForkLock.RLock()
		err := os.WriteFile(p, []byte(content), mode)
		syscall.ForkLock.RUnlock()
		m.check(err)
	}
}

// Mount mounts the host's file or folder from, read-only, at the Mac's absolute path p.
func (m *Mac) Mount(p, from string) {
	m.tb.Helper()
	info, err := os.Stat(from)
	m.check(err)
	m.mounts = append(m.mounts, [2]string{p, from})
	if info.IsDir() {
		p += "/"
	}
	m.Write(p, "")
}

// SetRelease sets the version of macOS, such as "26.0". The version decides which names the
// profile compiler accepts.
func (m *Mac) SetRelease(version string) {
	m.Write("/System/Library/CoreServices/release", version+" 99A1\n")
}

// EditProfiles takes pairs of old and new text, and has sandbox-exec replace
// them in every profile and its parameters. With no pairs, it ends the editing.
func (m *Mac) EditProfiles(pairs ...string) {
	data, err := json.Marshal(pairs)
	m.check(err)
	m.Write("/private/etc/standin-edits.json", string(data))
}

// AddTasks commits Project to a new repository, and gives it a Beads store with
// these tasks. The rows are as for testenv.AddTasks.
func (m *Mac) AddTasks(rows ...string) {
	m.tb.Helper()
	m.Must("git init -q -b main && git add -A && git commit -q -m start")
	testenv.Store(m.tb, m.Host("."))
	testenv.AddTasks(m.tb, m.Host("."), rows...)
}

// Task reads a task back from Project's store.
func (m *Mac) Task(id string) testenv.Task { return testenv.Tasks(m.tb, m.Host("."), id)[0] }

// WithModel gives the user a made-up key for a provider, and a scripted model behind it.
func (m *Mac) WithModel(provider string, script ...modeltest.Step) *modeltest.Server {
	server := modeltest.Start(m.tb, script...)
	m.Env = append(m.Env, server.Env(provider, "sk-madeup-0f3a9c41d7e2b8a65f10")...)
	return server
}

// Denials returns the log's lines so far, such as "Sandbox: git(12) deny(1) file-read-data /x".
func (m *Mac) Denials() (lines []string) {
	data, _ := os.ReadFile(m.Host("/private/var/log/standin.ndjson")) // Before the first Run there is none.
	for line := range bytes.Lines(data) {
		var event struct{ EventMessage string }
		m.check(json.Unmarshal(line, &event))
		first, _, _ := strings.Cut(event.EventMessage, "\n")
		lines = append(lines, first)
	}
	return lines
}

// A Result is how a script ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Output returns both streams.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Run boots the Mac and runs a script with sh -e. Whatever is still running when
// the script ends is killed.
func (m *Mac) Run(script string) Result {
	m.tb.Helper()
	machine, err := json.Marshal(map[string]any{"Root": m.root, "Mounts": m.mounts, "Dir": Project, "Command": []string{"/bin/sh", "-ec", script}})
	m.check(err)
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, standIn(m.tb), string(machine))
	cmd.Env, cmd.Stdout, cmd.Stderr = m.Env, &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:      true,
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 501, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 20, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_PTRACE, unix.CAP_DAC_OVERRIDE},
	}
	err = cmd.Run()
	if cmd.ProcessState == nil || ctx.Err() != nil || strings.HasPrefix(stderr.String(), "stand-in: ") {
		m.tb.Fatalf("%s: %v\n%s%s", script, err, &stdout, &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Must runs a script that has to succeed, and returns its standard output, trimmed.
func (m *Mac) Must(script string) string {
	m.tb.Helper()
	r := m.Run(script)
	if r.Status != 0 {
		denials := m.Denials()
		m.tb.Fatalf("%s: status %d\n%s\nthe last denials:\n%s", script, r.Status, r.Output(), strings.Join(denials[max(len(denials)-20, 0):], "\n"))
	}
	return strings.TrimSpace(r.Stdout)
}
