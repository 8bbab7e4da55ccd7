package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

// patience bounds a wait for something that must happen, on a busy machine.
const patience = 60 * time.Second

var check = testenv.Check

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for start := time.Now(); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// environment is all that a user has in these tests.
func environment(tb testing.TB, home string) []string {
	return []string{
		"PATH=" + filepath.Dir(testenv.Agentflow(tb)) + ":" + os.Getenv("PATH"), "HOME=" + home, "USER=operator",
		"BD_DISABLE_METRICS=1", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.test",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.test",
	}
}

func commitAll(tb testing.TB, dir string) {
	testenv.Git(tb, dir, "init", "-q", "-b", "main")
	testenv.Git(tb, dir, "add", "-A")
	testenv.Git(tb, dir, "commit", "-q", "-m", "base")
}

// A project serves the tests that a script cannot express: signals, terminals
// and races. Its folder, HOME and TMPDIR lie side by side in root.
type project struct {
	t                *testing.T
	root, dir, state string
	env              []string
	// attr, if set, applies to each agentflow that is started.
	attr *syscall.SysProcAttr
	// before, if set, is a command that is given each agentflow to run.
	before []string
}

// newProject takes pairs of a file's name and its content.
func newProject(t *testing.T, files ...string) *project {
	t.Helper()
	// Unlike t.TempDir, this can be handed to another user.
	root, err := os.MkdirTemp("", "")
	check(t, err)
	p := &project{t: t, root: root, dir: root + "/p", state: root + "/home/.local/state/agentflow"}
	p.env = append(environment(t, root+"/home"), "TMPDIR="+root+"/tmp")
	check(t, errors.Join(os.Mkdir(p.dir, 0o755), os.Mkdir(root+"/home", 0o700), os.Mkdir(root+"/tmp", 0o700)))
	for i := 0; i < len(files); i += 2 {
		p.write(files[i], files[i+1])
	}
	return p
}

func (p *project) write(name, content string) {
	p.t.Helper()
	name = filepath.Join(p.dir, name)
	check(p.t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)))
}

func (p *project) has(name string) bool {
	_, err := os.Lstat(filepath.Join(p.dir, name))
	return err == nil
}

// copyHas reports whether a worker has made this file in its private copy.
func (p *project) copyHas(name string) bool {
	found, err := filepath.Glob(filepath.Join(p.state, "runs/*/copy", p.dir, name))
	check(p.t, err)
	return len(found) > 0
}

func (p *project) git(args ...string) string { return testenv.Git(p.t, p.dir, args...) }

// withTasks adds a store, after a first commit if inGit.
func (p *project) withTasks(inGit bool, rows ...string) *project {
	if inGit {
		commitAll(p.t, p.dir)
	}
	testenv.Store(p.t, p.dir)
	testenv.AddTasks(p.t, p.dir, rows...)
	return p
}

func (p *project) task(id string) testenv.Task { return testenv.Tasks(p.t, p.dir, id)[0] }

// filesIn lists all but folders beneath dir, which need not exist.
func filesIn(t testing.TB, dir string) (names []string) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, name[len(dir)+1:])
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return names
}

// A transcript is output that can be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *transcript) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// A call is one agentflow process.
type call struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr transcript
	// input feeds a pipe that the worker is given as it is.
	input *os.File
	ended chan struct{}
}

// command prepares a call, whose streams may be replaced before start.
func (p *project) command(args ...string) *call {
	c := &call{Cmd: exec.Command(testenv.Agentflow(p.t), args...), t: p.t, ended: make(chan struct{})}
	if p.before != nil {
		c.Path, c.Args = p.before[0], append(slices.Clip(p.before), c.Args...)
	}
	c.Dir, c.Env, c.SysProcAttr, c.Stdout, c.Stderr = p.dir, p.env, p.attr, &c.stdout, &c.stderr
	return c
}

func (p *project) start(args ...string) *call { return p.command(args...).start() }

func (c *call) start() *call {
	c.t.Helper()
	if c.Stdin == nil {
		read, write, err := os.Pipe()
		check(c.t, err)
		defer read.Close()
		c.Stdin, c.input = read, write
	}
	check(c.t, c.Start())
	go func() {
		defer close(c.ended)
		_ = c.Wait()
	}()
	c.t.Cleanup(func() {
		_, _ = c.Process.Kill(), c.input.Close()
		<-c.ended
	})
	return c
}

func (c *call) output() string { return c.stdout.String() + c.stderr.String() }

func (c *call) over() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// await returns once the call has printed text.
func (c *call) await(text string) *call {
	c.t.Helper()
	eventually(c.t, "it prints "+text, func() bool { return c.over() || strings.Contains(c.output(), text) })
	if !strings.Contains(c.output(), text) {
		c.t.Fatalf("%q ended without printing %q:\n%s", c.Args[1:], text, c.output())
	}
	return c
}

func (c *call) signal(s syscall.Signal) *call {
	c.t.Helper()
	check(c.t, c.Process.Signal(s))
	return c
}

// send gives the worker a line of input.
func (c *call) send(line string) *call {
	c.t.Helper()
	_, err := c.input.WriteString(line + "\n")
	check(c.t, err)
	return c
}

// exits waits for the call to end with status, which is -1 for a signal.
func (c *call) exits(status int) *call {
	c.t.Helper()
	eventually(c.t, "it ends", c.over)
	if got := c.ProcessState.ExitCode(); got != status {
		c.t.Fatalf("%q exited with %d, want %d:\n%s", c.Args[1:], got, status, c.output())
	}
	return c
}

func (c *call) result() (r launcher.Result) {
	c.t.Helper()
	check(c.t, json.Unmarshal([]byte(c.stdout.String()), &r))
	return r
}

// alive reports whether any process still holds the call's input. A shell keeps
// it open for its background children after `exec 9<&0`.
func (c *call) alive() bool {
	_ = c.input.SetWriteDeadline(time.Now().Add(time.Second))
	_, err := c.input.WriteString(" ")
	return !errors.Is(err, syscall.EPIPE)
}

func (c *call) leavesNoProcess() *call {
	c.t.Helper()
	eventually(c.t, "every process has ended", func() bool { return !c.alive() })
	return c
}

func codes(r launcher.Result) string {
	var all []string
	for _, f := range r.Findings {
		all = append(all, f.Code)
	}
	return strings.Join(all, " ")
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %#v, want %#v", what, got, wanted)
	}
}

// inBothPlaces runs a test for a plain folder and for a Git project.
func inBothPlaces(t *testing.T, test func(t *testing.T, inGit bool)) {
	for name, inGit := range map[string]bool{"plain folder": false, "git": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, inGit)
		})
	}
}

// madeUpKey is split in the scripts that search for it, since they are files too.
const (
	keyHead, keyTail = "sk-madeup-0f3a", "9c41d7e2b8a65f10"
	madeUpKey        = keyHead + keyTail
)

func skill(name string) string {
	return "---\nname: " + name + "\ndescription: MARK-" + name + "\n---\nUse it.\n"
}
