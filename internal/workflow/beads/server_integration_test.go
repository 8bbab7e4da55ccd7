//go:build integration

package beads

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
	"agentflow/preflight"
)

func newServerProject(t *testing.T, rows ...string) (project, *testenv.Server) {
	t.Helper()
	server := testenv.NewServer(t)
	p := project{t: t, dir: t.TempDir()}
	p.Tracker = Open(p.dir)
	server.Join(p.dir)
	testenv.AddTasks(t, p.dir, rows...)
	return p, server
}

// answered is around, for a tracker that has heard from its store.
func (p project) answered(pattern, script string) *Tracker {
	tracker := p.around(pattern, script)
	tracker.bd.patience = 5 * time.Minute
	tracker.bd.answering.Store(true)
	return tracker
}

// lostAnswer makes the call, and then fails as bd does when the connection breaks during its commit.
const lostAnswer = `bd "$@" >/dev/null; echo 'Error: write commit result indeterminate after connection loss' >&2; exit 1`

var proved = launcher.Outcome{
	Status: launcher.StatusClosed, Reason: "Changed: a", Comment: "evidence",
	Evidence: &task.Evidence{Version: task.Version, Run: "r1", Actor: "writer", Role: "writer"},
}

func (p project) wantProved(ids ...string) {
	p.t.Helper()
	g, err := p.Graph(p.t.Context())
	check(p.t, err)
	for _, task := range testenv.Tasks(p.t, p.dir, ids...) {
		if i, _ := g.Get(task.ID); !i.Proved() || len(task.Comments) != 1 {
			p.t.Errorf("%s was left as %+v, with %+v", task.ID, task, i.Evidence)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestARunOutlastsItsServer(t *testing.T) {
	t.Parallel()
	calls := []string{"*--if-status=open*", "*query*", "*--if-status=in_progress*", "*--reason-file*", "*comments\\ add*"}
	ids := []string{"t-claim", "t-confirm", "t-prove", "t-close", "t-comment"}
	p, server := newServerProject(t, append([]string{"t-held" + held}, ids...)...)
	for n, pattern := range calls {
		// The server is away for this call's first try.
		mark := t.TempDir() + "/"
		tracker := p.answered(pattern, fmt.Sprintf(
			`cd %s; : >due; until test -e away; do sleep 0.1; done; bd "$@" || { : >failed; exit 1; }`, ui.Word(mark)))
		ended := make(chan error, 1)
		go func() {
			c := claimOn(ids[n])
			ended <- errors.Join(tracker.Claim(t.Context(), c), tracker.Finish(t.Context(), c, proved))
		}()
		await := func(name string) {
			for ; !exists(mark + name); time.Sleep(20 * time.Millisecond) {
				if len(ended) > 0 {
					t.Fatalf("%s ended before its call was %s: %v", ids[n], name, <-ended)
				}
			}
		}
		await("due")
		server.Kill()
		write(t, mark+"away", "")
		await("failed")
		server.Start()
		check(t, <-ended)
	}
	p.wantProved(ids...)

	// A server that stays away is an error: no lost claim, no missing task and no empty graph.
	server.Kill()
	p.Tracker.bd.patience = 0
	_, taskErr := p.Task(t.Context(), "t-held")
	_, _, readyErr := p.Ready(t.Context(), "t-held")
	for _, err := range []error{taskErr, readyErr, p.Renew(t.Context(), claimOn("t-held")), p.Finish(t.Context(), claimOn("t-held"), proved)} {
		if text := wantCodes(t, err, "bd-failed"); !strings.Contains(text, "Dolt server") || strings.Contains(text, "bd dolt start") {
			t.Errorf("it says: %s", text)
		}
	}
	server.Start()
	p.Tracker.bd.patience = 5 * time.Minute
	p.Tracker.bd.answering.Store(true)
	check(t, p.Resume(t.Context(), claimOn("t-held"), proved))
	p.wantProved("t-held")
}

func TestALostAnswerWritesNothingTwice(t *testing.T) {
	t.Parallel()
	p, _ := newServerProject(t, "t-claim", "t-prove", "t-close", "t-comment", "t-release"+held)
	for id, pattern := range map[string]string{
		"t-claim": "*--if-status=open*", "t-prove": "*--if-status=in_progress*", "t-close": "*--reason-file*", "t-comment": "*comments\\ add*",
	} {
		tracker := p.answered(pattern, lostAnswer)
		check(t, tracker.Claim(t.Context(), claimOn(id)))
		check(t, tracker.Finish(t.Context(), claimOn(id), proved))
	}
	p.wantProved("t-claim", "t-prove", "t-close", "t-comment")

	// Evidence goes with a release too, and may be longer than an argument can be.
	found := launcher.Outcome{Status: launcher.StatusBlocked, Comment: "findings", Evidence: &task.Evidence{
		Version: task.Version, Verdict: task.Findings, Work: task.Work{Files: map[string]string{"a": strings.Repeat("x", 200_000)}},
	}}
	check(t, p.answered("*update*", lostAnswer).Finish(t.Context(), claimOn("t-release"), found))
	g, err := p.Graph(t.Context())
	check(t, err)
	if i, _ := g.Get("t-release"); i.Status != task.Blocked || len(i.Evidence.Work.Files["a"]) != 200_000 || len(p.show(i.ID).Comments) != 1 {
		t.Errorf("it was left as %+.80v", i)
	}
}

func TestReleaseExpired(t *testing.T) {
	t.Parallel()
	child := func(id string) string { return edge(id, parentChild, "t-root") }
	p, _ := newServerProject(t, "t-root", "t-outside", child("t-dead")+`,"assignee":"writer"`,
		child("t-leaseless"), child("t-local"), child("t-person"), child("t-woken"))
	stateDir, err := preflight.StateDir()
	check(t, err)
	elsewhere := newRun(t, t.TempDir())
	dead, woken := claimFor("t-dead", "writer", elsewhere), claimFor("t-woken", "", elsewhere)
	for _, c := range []launcher.Claim{dead, woken, claimFor("t-leaseless", "", elsewhere), claimFor("t-outside", "", elsewhere), claimFor("t-local", "", newRun(t, stateDir))} {
		check(t, p.Claim(t.Context(), c))
	}
	check(t, p.Renew(t.Context(), dead))
	p.bd("update", "t-person", "--claim")

	// Two machines look at once, and the first read of each is overtaken by a heartbeat.
	release := func() string {
		var ids [2][]task.Task
		var errs [2]error
		var wg sync.WaitGroup
		for n := range ids {
			tracker := p.answered("*--id=t-woken*", `bd heartbeat t-woken --actor `+woken.Actor+` >&2; bd "$@"`)
			wg.Go(func() { ids[n], errs[n] = tracker.ReleaseExpired(t.Context(), stateDir, "other", "t-root") })
		}
		wg.Wait()
		check(t, errors.Join(errs[:]...))
		var names []string
		for _, i := range append(ids[0], ids[1]...) {
			names = append(names, i.ID)
		}
		slices.Sort(names)
		return strings.Join(names, " ")
	}
	p.bd("sql", "UPDATE issues SET updated_at = updated_at - INTERVAL 1 HOUR WHERE id != 't-leaseless'")
	if got := release(); got != "" {
		t.Fatalf("released while their leases last: %s", got)
	}
	p.bd("sql", "UPDATE leases SET lease_expires_at = lease_expires_at - INTERVAL 1 HOUR")
	testenv.AgeClaim(t, p.dir, "t-leaseless", time.Hour)
	if got := release(); got != "t-dead t-leaseless" {
		t.Fatalf("released: %s", got)
	}
	// The dead run's machine comes back, and can write nothing.
	if err := p.Finish(t.Context(), dead, proved); !errors.Is(err, launcher.ErrClaimLost) {
		t.Errorf("a released run ended with %v", err)
	}
	got := p.show("t-dead")
	if got.Status != "open" || got.Assignee != "writer" || got.Metadata.Agentflow.Attempts != 0 || len(got.Comments) != 1 || !strings.Contains(got.Comments[0].Text, dead.Actor) {
		t.Errorf("it was left as %+v", got)
	}
}
