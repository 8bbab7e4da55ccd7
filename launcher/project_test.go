package launcher_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/testkit/memtracker"
	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
	"agentflow/preflight"
)

// A project is a folder with a state folder of its own, and its tasks in memory. The
// sandbox and git are real. The state folder is chosen through the environment, so
// these tests cannot run in parallel.
type project struct {
	t          *testing.T
	dir, state string
	tasks      *memtracker.Tracker
}

// newProject returns a plain folder. files are pairs of a name and its content.
func newProject(t *testing.T, manifest string, files ...string) *project {
	t.Helper()
	// Unlike t.TempDir, this has a name that is short enough for a socket's path.
	root, err := os.MkdirTemp("", "")
	check(t, err)
	t.Setenv("XDG_STATE_HOME", root+"/state")
	p := &project{t: t, dir: root + "/p", state: root + "/state/agentflow", tasks: memtracker.New()}
	p.write("agentflow.yaml", manifest)
	for at := 0; at < len(files); at += 2 {
		p.write(files[at], files[at+1])
	}
	return p
}

// inGit commits the folder to a new repository.
func (p *project) inGit() *project {
	p.git("init", "-q", "-b", "main")
	p.git("add", "-A")
	p.git("commit", "-q", "-m", "base")
	return p
}

// with adds tasks, each with the title "about ID".
func (p *project) with(tasks ...task.Task) *project {
	for _, t := range tasks {
		t.Title = "about " + t.ID
		p.tasks.Add(t)
	}
	return p
}

// first is the task that a launch takes unless it names another.
func first() task.Task { return task.Task{ID: "t-1"} }

func reviewOf(id string, subjects ...string) task.Task {
	return task.Task{ID: id, Labels: []string{task.StagePrefix + task.StageReview}, After: subjects}
}

func (p *project) git(args ...string) string {
	p.t.Helper()
	return testenv.Git(p.t, p.dir, args...)
}

func (p *project) branches() string {
	return p.git("for-each-ref", "--format=%(refname:short)", "refs/heads/agentflow")
}

func (p *project) write(name, content string) { writeFile(p.t, filepath.Join(p.dir, name), content) }

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
}

// commitIn makes a person's commit of one file, in a task's worktree.
func (p *project) commitIn(worktree, name string) {
	writeFile(p.t, filepath.Join(worktree, name), "by hand\n")
	p.git("-C", worktree, "add", name)
	p.git("-C", worktree, "commit", "-q", "-m", "by hand")
}

func (p *project) setStatus(id string, status task.Status) {
	p.tasks.Edit(id, func(t *task.Task) { t.Status = status })
}

// wantTask compares a task's status, its assignee without the run, and its two counts.
func (p *project) wantTask(id, standing string) {
	p.t.Helper()
	t := p.tasks.Get(id)
	state, err := t.State()
	check(p.t, err)
	want(p.t, "task "+id, fmt.Sprintf("%s %q attempts=%d comments=%d", t.Status, t.Owner(), state.Attempts, len(t.Comments)), standing)
}

// A launch is the options that the tests vary. Task is "t-1" and Actor "writer", unless they are set.
type launch struct {
	Task, Actor string
	// Script is the worker, for sh.
	Script                 string
	Write, Env             []string
	Retry, InPlace, Pulled bool
	// Dir and Agentflow are set by project.complete.
	Dir, Agentflow string
}

func (p *project) complete(l launch) launch {
	l.Task, l.Actor, l.Dir = cmp.Or(l.Task, "t-1"), cmp.Or(l.Actor, "writer"), p.dir
	if strings.Contains(l.Script, "agentflow ") {
		l.Agentflow = testenv.Agentflow(p.t)
	}
	return l
}

func (l launch) options(tasks launcher.Tracker, stdin *os.File, output io.Writer) launcher.Options {
	request := preflight.Request{Dir: l.Dir, Write: l.Write, Env: l.Env, Command: []string{"sh", "-c", l.Script}}
	if l.Agentflow != "" {
		// A worker's `agentflow` is the program that launched it, which here is the test binary.
		request.Read = []string{l.Agentflow}
		request.Command[2] = "agentflow() { " + ui.Word(l.Agentflow) + ` "$@"; }; ` + l.Script
	}
	return launcher.Options{
		Request: request, Task: l.Task, Actor: l.Actor, Retry: l.Retry, InPlace: l.InPlace, Pulled: l.Pulled,
		Tracker: func(string) launcher.Tracker { return tasks }, Stdin: stdin, Stdout: output, Stderr: output,
		Progress: func(text string) { fmt.Fprintln(output, text) },
	}
}

// hold ends a script. The worker then waits until it is told to go on, or is stopped.
const hold = "; echo READY; read go"

// A running launch collects the worker's output and the launcher's progress.
type running struct {
	t         *testing.T
	input     *os.File
	interrupt context.CancelFunc
	// result is set once ended is closed.
	ended  chan struct{}
	result launcher.Result

	mu   sync.Mutex
	text strings.Builder
}

func (p *project) start(l launch) *running {
	p.t.Helper()
	stdin, input, err := os.Pipe()
	check(p.t, err)
	ctx, interrupt := context.WithCancel(p.t.Context())
	r := &running{t: p.t, input: input, interrupt: interrupt, ended: make(chan struct{})}
	options := p.complete(l).options(p.tasks, stdin, r)
	go func() {
		defer close(r.ended)
		r.result = launcher.Launch(ctx, options)
	}()
	p.t.Cleanup(func() {
		<-r.ended
		_, _ = stdin.Close(), input.Close()
	})
	return r
}

func (r *running) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(text)
}

func (r *running) output() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.String()
}

func (r *running) over() bool {
	select {
	case <-r.ended:
		return true
	default:
		return false
	}
}

// until waits for something that must happen, for as long as a busy machine may need.
func (r *running) until(what string, happened func() bool) {
	r.t.Helper()
	for start := time.Now(); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > 5*time.Minute {
			r.t.Fatalf("gave up waiting until %s:\n%s", what, r.output())
		}
	}
}

// prints returns once the output has each of these texts.
func (r *running) prints(texts ...string) *running {
	r.t.Helper()
	for _, text := range texts {
		r.until("it prints "+text, func() bool { return r.over() || strings.Contains(r.output(), text) })
		if !strings.Contains(r.output(), text) {
			r.t.Fatalf("the launch ended (%s) without printing %q:\n%s", r.result.Reason, text, r.output())
		}
	}
	return r
}

// neverPrinted requires the output so far to have none of these texts.
func (r *running) neverPrinted(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.output(), text) {
			r.t.Errorf("the launch printed %q:\n%s", text, r.output())
		}
	}
}

// goOn gives the worker a line of input.
func (r *running) goOn() *running {
	r.t.Helper()
	_, err := r.input.WriteString("\n")
	check(r.t, err)
	return r
}

func (r *running) stop() *running {
	r.interrupt()
	return r
}

// An ending is a launch's state with its exit status.
type ending struct {
	state  launcher.State
	status int
}

var (
	done        = ending{launcher.Done, 0}
	failed      = ending{launcher.Failed, 1}
	blocked     = ending{launcher.Blocked, 3}
	refused     = ending{launcher.Refused, 125}
	timedOut    = ending{launcher.Stopped, 124}
	interrupted = ending{launcher.Stopped, 130}
	unclaimed   = ending{launcher.Stopped, 1}
)

// ends waits for the launch to end in this way, with these words in its reason.
func (r *running) ends(wanted ending, reason string) launcher.Result {
	r.t.Helper()
	r.until("it ends", r.over)
	if got := (ending{r.result.State, r.result.ExitStatus}); got != wanted || !strings.Contains(r.result.Reason, reason) {
		r.t.Fatalf("got %v: %s\nwant %v: %s\nfindings: %+v\n%s", got, r.result.Reason, wanted, reason, r.result.Findings, r.output())
	}
	return r.result
}

func codes(findings []finding.Finding) string {
	var all []string
	for _, f := range findings {
		all = append(all, f.Code)
	}
	return strings.Join(all, " ")
}

var check = testenv.Check

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %#v, want %#v", what, got, wanted)
	}
}

func wantText(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%s lacks %q: %s", what, part, got)
	}
}
