//go:build integration || stress

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/internal/run"
	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

// This worker leaves a child, and writes to a folder and to a single file, which
// is staged. It then takes its input, which tells the test that there is work to
// lose. Every fourth one also plants a control file, and so cannot close its task.
const faultWorker = `exec 9<&0
sleep 300 &
case $AGENTFLOW_TASK in *-plant) echo {} > out/.mcp.json; esac
echo $AGENTFLOW_TASK > out/$AGENTFLOW_TASK
echo $AGENTFLOW_TASK >> notes
read receipt
sleep 0.1
`

// A fault is one launch that is killed some time after a step of its journal.
type fault struct {
	task  string
	step  int
	delay time.Duration
	// killRecovery, if set, is when a first recovery is killed too.
	killRecovery time.Duration

	// journal is as the launcher left it, and wrote says that the worker had done its work.
	journal *run.Record
	wrote   bool
}

func (f *fault) String() string {
	return fmt.Sprintf("%s, killed %s after step %d, at %q", f.task, f.delay, f.step, f.journal.Events[len(f.journal.Events)-1].Name)
}

// strikeAll kills one launch for each fault that plan makes from the steps of a whole
// launch, and verifies each recovery. It counts the statuses that the tasks end with.
func strikeAll(t *testing.T, inGit bool, plan func(steps []run.Event) []*fault) (seen map[string]int) {
	p := newProject(t, "agentflow.yaml", "command: [sh, work.sh]\nwrite: [out, notes]\nchecks: grep -qx $AGENTFLOW_TASK notes\n",
		"work.sh", faultWorker, "out/.keep", "", "notes", "").withTasks(inGit, "t-whole")
	whole := p.start("launch", "t-whole", "--json").send("").exits(0).result()
	reference, err := run.Open(p.state, whole.Run)
	check(t, err)
	faults := plan(reference.Events)
	var ids, rows []string
	for _, f := range faults {
		ids, rows = append(ids, f.task), append(rows, f.task+` "assignee":"operator"`)
	}
	testenv.AddTasks(t, p.dir, rows...)
	for i := 0; i < len(faults); i++ {
		f := faults[i]
		// A launcher can slip in one more step while it is being stopped.
		f.strike(*p)
		if f.delay == 0 && len(f.journal.Events) != f.step+1 {
			if strings.Count(f.task, "x") == 20 {
				t.Fatalf("step %d was never hit", f.step)
			}
			faults, ids = append(faults, &fault{task: f.task + "x", step: f.step}), append(ids, f.task+"x")
			testenv.AddTasks(t, p.dir, f.task+`x "assignee":"operator"`)
		}
	}
	seen = map[string]int{}
	for _, task := range testenv.Tasks(t, p.dir, ids...) {
		faults[slices.Index(ids, task.ID)].verify(p, task, inGit)
		seen[task.Status]++
	}
	t.Logf("%d steps, %d kills: %v", len(reference.Events), len(faults), seen)
	return seen
}

// strike launches, kills and recovers, with a state folder of its own.
func (f *fault) strike(p project) {
	t, state := p.t, filepath.Join(p.root, f.task, "agentflow")
	check(t, os.MkdirAll(state+"/runs", 0o700))
	p.env = append(slices.Clip(p.env), "XDG_STATE_HOME="+filepath.Dir(state))
	c := p.command("launch", f.task)
	c.Path, c.Args = "/bin/sh", append([]string{"sh", "-c", `read start; exec "$@"`, "sh"}, c.Args...)
	id := pauseAt(c.start(), state, f.step, func() { c.send("start").send("receipt") })
	if f.delay > 0 {
		_ = c.Process.Signal(unix.SIGCONT)
		time.Sleep(f.delay)
	}
	_ = c.Process.Kill()
	<-c.ended
	var err error
	f.journal, err = run.Open(state, id)
	check(t, err)

	if f.killRecovery > 0 {
		first := p.start("runs", "recover")
		time.Sleep(f.killRecovery)
		_ = first.Process.Kill()
		defer p.start("runs", "recover").exits(0)
	}
	p.start("runs", "recover").exits(0)
	unread, err := unix.IoctlGetInt(int(c.input.Fd()), unix.TIOCINQ)
	f.wrote = unread == 0
	check(t, err)
	// Recovery has waited for them, so the test does not.
	want(t, f.String()+": a process survived", c.alive(), false)
	want(t, f.String()+": settled", run.Settled(state, id), true)
	for _, name := range filesIn(t, p.root+"/"+f.task) {
		if strings.Contains(name, id+"/worker/") || strings.Contains(name, id+"/checks/") || strings.HasSuffix(name, "out/.mcp.json") {
			t.Errorf("%v: %s is left", f, name)
		}
	}
	want(t, f.String()+": a planted file is left", p.has("out/.mcp.json"), false)
}

// pauseAt returns with the launcher stopped just as it has written this step. The
// kernel sends it SIGSTOP at each write to its journal.
func pauseAt(c *call, state string, step int, release func()) (id string) {
	t := c.t
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	check(t, err)
	defer func() { _ = unix.Close(fd) }()
	for _, set := range [][2]int{{unix.F_SETOWN, c.Process.Pid}, {unix.F_SETSIG, int(unix.SIGSTOP)}, {unix.F_SETFL, unix.O_ASYNC | unix.O_NONBLOCK}} {
		_, err := unix.FcntlInt(uintptr(fd), set[0], set[1])
		check(t, err)
	}
	// Each watch replaces the last. The end of a watch is an event too, and must
	// not pass for the next step, as it would with IN_ONESHOT.
	watching := 0
	watch := func(name string, mask uint32) {
		if watching != 0 {
			_, err := unix.InotifyRmWatch(fd, uint32(watching))
			check(t, err)
			_, err = unix.Read(fd, make([]byte, 4096))
			check(t, err)
		}
		watching, err = unix.InotifyAddWatch(fd, name, mask)
		check(t, err)
	}
	stopped := func() {
		for start := time.Now(); ; time.Sleep(time.Millisecond) {
			if n, _ := unix.Read(fd, make([]byte, 4096)); n > 0 {
				return
			} else if c.over() || time.Since(start) > patience {
				t.Fatalf("the launch did not reach step %d:\n%s", step, c.output())
			}
		}
	}
	// The event can be read a moment before its signal is sent.
	resume := func() {
		eventually(t, "the launcher is stopped", func() bool {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.Process.Pid))
			return strings.Contains(string(status), "(stopped)")
		})
		c.signal(unix.SIGCONT)
	}
	watch(state+"/runs", unix.IN_CREATE)
	release()
	stopped()
	ids, err := run.List(state)
	check(t, err)
	watch(state+"/runs/"+ids[0], unix.IN_CREATE)
	resume()
	stopped()
	watch(state+"/runs/"+ids[0]+"/journal.jsonl", unix.IN_MODIFY)
	for {
		r, err := run.Open(state, ids[0])
		// A task that is blocked has fewer steps.
		check(t, err)
		if len(r.Events) > step || r.Last("ended", nil) {
			return ids[0]
		}
		resume()
		stopped()
	}
}

func (f *fault) verify(p *project, task testenv.Task, inGit bool) {
	t, name := p.t, f.String()
	var outcome launcher.Outcome
	switch {
	case f.journal.Last("finishing", &outcome):
	case f.journal.Last("working", nil):
		outcome = launcher.Outcome{Status: "blocked", Attempts: 1}
	default:
		outcome.Status = "open"
		want(t, name+": the worker ran before the journal said so", f.wrote, false)
	}
	want(t, name+": status", task.Status, outcome.Status)
	if comments := len(task.Comments); comments != 1 && (comments > 1 || outcome.Status != "open") {
		t.Errorf("%s: comments: %v", name, task.Comments)
	} else if task.Status == "blocked" && !strings.Contains(task.Comments[0].Text, "agentflow launch "+f.task+" --retry") {
		t.Errorf("%s: no next request in %q", name, task.Comments[0].Text)
	}
	if task.Status == "closed" {
		var checks []json.RawMessage
		evidence := f.wrote && f.journal.Last("checked", &checks) && len(checks) == 1 && !strings.HasSuffix(f.task, "-plant")
		want(t, name+": closed on evidence", evidence && strings.Contains(task.CloseReason, "notes` passed"), true)
	} else {
		want(t, name+": assignee", task.Assignee, "operator")
		want(t, name+": attempts", task.Metadata.Agentflow.Attempts, outcome.Attempts)
	}
	if !f.wrote {
		return
	}
	var kept string
	if inGit {
		kept = p.git("show", "agentflow/"+f.task+":out/"+f.task, "agentflow/"+f.task+":notes")
	} else {
		own, ownErr := os.ReadFile(p.dir + "/out/" + f.task)
		notes, notesErr := os.ReadFile(p.dir + "/notes")
		check(t, errors.Join(ownErr, notesErr))
		kept = string(own) + string(notes)
	}
	want(t, name+": files that hold the work", strings.Count(kept+"\n", f.task+"\n"), 2)
}
