//go:build stress

package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentflow/internal/run"
	"agentflow/internal/testkit/testenv"
)

// A fleet is several machines: each has a clone, a HOME and a state folder of its own.
type fleet []*project

func newFleet(t *testing.T, server *testenv.Server, machines int) (f fleet) {
	origin := newProject(t, "out/.keep", "",
		"agentflow.yaml", "command: echo $AGENTFLOW_RUN > out/$AGENTFLOW_TASK\nwrite: out\nchecks: test -s out/$AGENTFLOW_TASK\n")
	commitAll(t, origin.dir)
	for range machines {
		p := newProject(t)
		p.git("clone", "-q", origin.dir, ".")
		server.Join(p.dir)
		f = append(f, p)
	}
	return f
}

// A shift is a run whose worker was started.
type shift struct {
	run     string
	machine int
}

// shifts reads every machine's journals, and returns each task's shifts.
func (f fleet) shifts() map[string][]shift {
	found := map[string][]shift{}
	for n, p := range f {
		ids, _ := run.List(p.state)
		for _, id := range ids {
			// A run that is just being made has no journal yet.
			if r, err := run.Open(p.state, id); err == nil && r.Last("working", nil) {
				found[r.Task] = append(found[r.Task], shift{id, n})
			}
		}
	}
	return found
}

func (f fleet) pull(machine int, more ...string) *call {
	return f[machine].start(append([]string{"worker", "pull", "--root=t-root", "--actor=m" + fmt.Sprint(machine), "--outage=10m", "--backoff=1ms"}, more...)...)
}

// until is eventually for many processes that share few cores.
func until(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for start := time.Now(); !happened(); time.Sleep(250 * time.Millisecond) {
		if time.Since(start) > 15*patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestEightMachinesFinishFortyTasksOnce(t *testing.T) {
	const machines, tasks, doomed = 8, 40, 0
	server := testenv.NewServer(t)
	f := newFleet(t, server, machines)
	ids, rows := []string{}, []string{`t-root "issue_type":"epic"`}
	for n := range tasks {
		id := fmt.Sprintf("t-%02d", n)
		ids, rows = append(ids, id), append(rows, fmt.Sprintf(`%s "dependencies":[{"issue_id":%[1]q,"type":"parent-child","depends_on_id":"t-root"}]`, id))
	}
	desk := f[1]
	testenv.AddTasks(t, desk.dir, rows...)

	// The doomed machine's worker never ends, so it holds a claim when it is killed.
	victim := f.pull(doomed, "--", "sleep", "3600")
	until(t, "the first worker runs", func() bool { return victim.over() || len(f.shifts()) == 1 })
	orphan := ids[0]
	if len(f.shifts()[orphan]) != 1 {
		t.Fatalf("the first pull did not take %s:\n%s", orphan, victim.output())
	}
	var pulls []*call
	for n := doomed + 1; n < machines; n++ {
		pulls = append(pulls, f.pull(n))
	}
	allOver := func() bool { return !slices.ContainsFunc(pulls, func(c *call) bool { return !c.over() }) }
	until(t, "a third of the tasks are begun", func() bool { return allOver() || len(f.shifts()) > tasks/3 })
	holder := desk.task(orphan).Assignee
	victim.signal(syscall.SIGKILL).exits(-1)
	server.Kill()
	begun := len(f.shifts())
	server.Start()
	// This is the run's last renewal, and its lease outlasts the others' work however slow that is.
	testenv.BD(t, desk.dir, "heartbeat", orphan, "--actor", holder)
	testenv.AgeClaim(t, desk.dir, orphan, -time.Hour)
	until(t, "the pulls end", allOver)
	for _, c := range pulls {
		c.exits(0)
	}
	want(t, "the restart came before the end", begun < tasks, true)
	want(t, "tasks begun", len(f.shifts()), tasks)

	testenv.AgeClaim(t, desk.dir, orphan, 0)
	f.pull(1).exits(0).await("is claimed by m0")
	want(t, "the holder while the lease lasts", desk.task(orphan).Assignee, holder)
	testenv.AgeClaim(t, desk.dir, orphan, 8*time.Minute)
	f.pull(1).exits(0).await("released " + orphan)
	// The dead machine comes back to find its task done.
	f[doomed].start("runs", "recover").exits(0).await("is not held by it")

	shifts, busy := f.shifts(), map[int]bool{}
	for _, task := range testenv.Tasks(t, desk.dir, ids...) {
		runs, comments := shifts[task.ID], 1
		if task.ID == orphan {
			runs, comments = runs[1:], 2
		}
		if len(runs) != 1 || task.Status != "closed" || len(task.Comments) != comments {
			t.Errorf("%s was worked on by %v, and left as %+v", task.ID, runs, task)
			continue
		}
		s := runs[0]
		busy[s.machine] = true
		want(t, task.ID+": closed by", task.Assignee, fmt.Sprintf("m%d/%s", s.machine, s.run))
		want(t, task.ID+": its work", f[s.machine].git("show", "agentflow/"+task.ID+":out/"+task.ID), s.run)
		want(t, task.ID+": its evidence", strings.Contains(task.Comments[comments-1].Text, s.run), true)
	}
	want(t, "several machines did the work", len(busy) > 1, true)
	t.Logf("%d tasks were begun at the restart, and %d machines closed some", begun, len(busy))
}
