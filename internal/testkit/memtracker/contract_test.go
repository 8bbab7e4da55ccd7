package memtracker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/internal/run/report"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
	"agentflow/internal/testkit/memtracker"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workflow/beans"
	"agentflow/internal/workflow/ciwatch"
	"agentflow/internal/workflow/scheduler"
	"agentflow/internal/workflow/status/explain"
	"agentflow/launcher"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A tracker is every interface through which the product uses the task graph.
type tracker interface {
	launcher.Tracker
	triage.Store
	scheduler.Tracker
	ciwatch.Tasks
	beans.Store
	explain.Source
}

func TestContractInMemory(t *testing.T) {
	runContract(t, func(seed []task.Task) tracker { return memtracker.New(seed...) })
}

// runContract runs every case on one store, which open fills with the tasks of all cases.
// A call of bd is slow, so each case reads back only what it must.
func runContract(t *testing.T, open func(seed []task.Task) tracker) {
	stateDir := t.TempDir()
	local, err := run.Create(stateDir, run.Origin{})
	check(t, err)
	defer local.Close()
	cases := []contractCase{
		reading(), workers(), lifeOfAClaim(), refusedClaims(), racingClaims(), lostClaim(), checkpoints(), resuming(), refusedClose(),
		creating(), updating(), addingEdges(), closing(), readyQueue(), expiredClaims(stateDir, local.ID), importing(),
	}
	var seed []task.Task
	for _, c := range cases {
		seed = append(seed, c.seed...)
	}
	for at := range seed {
		seed[at].Title = "about " + seed[at].ID
	}
	s := open(seed)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.run(t, s) })
	}
}

// A contractCase is one rule, with the tasks that it starts from. No two cases share an id.
type contractCase struct {
	name string
	seed []task.Task
	run  func(t *testing.T, s tracker)
}

var check = testenv.Check

func want(t *testing.T, what string, got, wanted any) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s: got %#v, want %#v", what, got, wanted)
	}
}

func wantError(t *testing.T, what string, got, wanted error) {
	t.Helper()
	if !errors.Is(got, wanted) {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

// wantCode requires err to be exactly one finding, with this code.
func wantCode(t *testing.T, what string, err error, code string) {
	t.Helper()
	if found := finding.From(err); len(found) != 1 || found[0].Code != code {
		t.Errorf("%s: got %+v, want %s", what, []finding.Finding(found), code)
	}
}

func show(t *testing.T, s tracker, id string) task.Task {
	t.Helper()
	shown, _, err := s.Show(t.Context(), id)
	check(t, err)
	return shown
}

// list reads the graph once, and returns a function that looks up a task in it.
func list(t *testing.T, s tracker) func(id string) task.Task {
	t.Helper()
	g, err := s.Graph(t.Context())
	check(t, err)
	return func(id string) task.Task {
		listed, _ := g.Get(id)
		return listed
	}
}

// standing describes all that a claim changes on a task.
func standing(i task.Task) string {
	state, _ := i.State()
	return fmt.Sprintf("%s %q run=%s attempts=%d comments=%d", i.Status, i.Assignee, state.Run, state.Attempts, len(i.Comments))
}

func sortedIDs(tasks []task.Task) string {
	var found []string
	for _, i := range tasks {
		found = append(found, i.ID)
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func ids(all ...string) []string { return all }

func metadata(object string) (keys map[string]json.RawMessage) {
	if err := json.Unmarshal([]byte(object), &keys); err != nil {
		panic(err)
	}
	return keys
}

// claimOn returns the first claim on an open task that has no assignee.
func claimOn(id string) launcher.Claim {
	return launcher.Claim{Task: launcher.Task{ID: id, Status: launcher.StatusOpen}, Actor: "writer/r1", Run: "r1", Attempt: 1}
}

// held returns a task that claimOn's actor already has.
func held(id string) task.Task {
	return task.Task{ID: id, Status: task.InProgress, Assignee: "writer/r1"}
}

func closed() launcher.Outcome {
	return launcher.Outcome{
		Status: launcher.StatusClosed, Reason: "Changed: a", Comment: "evidence",
		Evidence: &task.Evidence{Version: task.Version, Run: "r1", Actor: "writer", Role: task.RoleWriter},
	}
}

func blocked() launcher.Outcome {
	return launcher.Outcome{Status: launcher.StatusBlocked, Comment: "why", Attempts: 4, Excused: 2}
}

func workers() contractCase {
	return contractCase{"a claim records its actor for good", []task.Task{{ID: "t-worked"}}, func(t *testing.T, s tracker) {
		// Both claims were prepared from the same reading, as on two machines.
		first, second := claimOn("t-worked"), claimOn("t-worked")
		second.Actor, second.Run = "team/other/r2", "r2"
		check(t, s.Claim(t.Context(), first))
		want(t, "before the worker starts", list(t, s)("t-worked").Workers, ids("writer"))
		// The claim is taken away, so its run writes no outcome.
		check(t, s.Update(t.Context(), "lead", show(t, s, "t-worked"), task.Change{Status: task.Open, Assignee: new("")}))
		check(t, s.Claim(t.Context(), second))
		check(t, s.Finish(t.Context(), second, closed()))
		want(t, "after another actor's close", list(t, s)("t-worked").Workers, ids("team/other", "writer"))
	}}
}

func reading() contractCase {
	return contractCase{"a task is read with its place in the graph", []task.Task{
		{ID: "t-first", Status: task.Closed},
		{ID: "t-done", Status: task.Closed, After: ids("t-first")},
		{ID: "t-part", Status: task.Closed, Parents: ids("t-done")},
		{ID: "t-epic", After: ids("t-done")},
		{ID: "t-sibling", Status: task.Closed, Parents: ids("t-epic")},
		{ID: "t-task", Parents: ids("t-epic"), Labels: ids("stage:docs"), Metadata: metadata(`{"owns":["src"]}`)},
		{ID: "t-kin", Related: ids("t-done")},
		{ID: "t-alone"},
		{ID: "t-template", Template: true},
		{ID: "t-newer", Metadata: metadata(`{"agentflow_link":{"version":2}}`)},
	}, func(t *testing.T, s tracker) {
		read, err := s.Task(t.Context(), "t-task")
		check(t, err)
		want(t, "its place", read.Flow.Task.Parents, ids("t-epic"))
		read.Flow = task.Context{}
		want(t, "the task", read, launcher.Task{
			ID: "t-task", Title: "about t-task", Status: launcher.StatusOpen, Stage: "docs", Owns: ids("src"),
			DependsOn: ids("t-done", "t-first", "t-part"),
		})
		read, err = s.Task(t.Context(), "t-kin")
		check(t, err)
		want(t, "what a related task depends on", len(read.DependsOn), 0)
		_, err = s.Task(t.Context(), "t-nowhere")
		wantCode(t, "a missing task", err, finding.TaskNotFound)

		for id, wanted := range map[string]bool{"t-first": true, "t-alone": false} {
			_, linked, err := s.Show(t.Context(), id)
			check(t, err)
			want(t, id+" is linked", linked, wanted)
		}
		get := list(t, s)
		wantCode(t, "a newer link", get("t-newer").Invalid, finding.TaskMetadataNewer)
		want(t, "a template in the project's work", get("t-template").ID, "")
		whole, err := s.WholeGraph(t.Context())
		check(t, err)
		template, _ := whole.Get("t-template")
		want(t, "a template in the whole graph", template.Template, true)
	}}
}

func lifeOfAClaim() contractCase {
	return contractCase{"a claim is renewed, released, made again and closed", []task.Task{
		{ID: "t-life", Assignee: "writer", Metadata: metadata(`{"other":"kept"}`)},
	}, func(t *testing.T, s tracker) {
		c := claimOn("t-life")
		c.Task.Assignee, c.Actor, c.Run = "writer", "writer/r0", "r0"
		check(t, errors.Join(s.Claim(t.Context(), c), s.Renew(t.Context(), c)))
		got := show(t, s, "t-life")
		want(t, "once claimed", standing(got), `in_progress "writer/r0" run=r0 attempts=1 comments=0`)
		want(t, "the renewal started a lease", got.Lease.After(time.Now()), true)

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		unfinished := blocked()
		unfinished.Evidence = &task.Evidence{Version: task.Version, Others: ids("writer")}
		check(t, s.Finish(ended, c, unfinished))
		read, err := s.Task(t.Context(), "t-life")
		check(t, err)
		want(t, "once blocked", []any{read.Status, read.Assignee, read.LastRun, read.Attempts, read.Excused}, []any{"blocked", "writer", "r0", 4, 2})
		want(t, "the evidence of a release", read.Flow.Task.Evidence.Others, ids("writer"))

		c = launcher.Claim{Task: read, Actor: "writer/r1", Run: "r1", Attempt: read.Attempts + 1}
		check(t, s.Claim(t.Context(), c))
		for _, invalid := range []launcher.Outcome{{Status: launcher.StatusClosed}, {Status: "deferred"}} {
			want(t, fmt.Sprintf("%+v is refused", invalid), s.Finish(t.Context(), c, invalid) != nil, true)
		}
		check(t, s.Finish(t.Context(), c, closed()))
		got = show(t, s, "t-life")
		want(t, "once closed", standing(got), `closed "writer/r1" run=r1 attempts=5 comments=2`)
		want(t, "the comments", undated(t, got.Comments), []task.Comment{{Author: "writer/r0", Text: "why"}, {Author: "writer/r1", Text: "evidence"}})
		want(t, "the reason, the proof and the other key", []any{got.CloseReason, got.Proved(), string(got.Metadata["other"])},
			[]any{"Changed: a", true, `"kept"`})
	}}
}

func refusedClaims() contractCase {
	return contractCase{"a claim is guarded by what was read, and by blockers", []task.Task{
		{ID: "t-assigned", Assignee: "other"}, {ID: "t-parked", Status: task.Blocked}, {ID: "t-behind", After: ids("t-parked")},
	}, func(t *testing.T, s tracker) {
		wantCode(t, "another assignee", s.Claim(t.Context(), claimOn("t-assigned")), finding.TaskTaken)
		wantCode(t, "another status", s.Claim(t.Context(), claimOn("t-parked")), finding.TaskTaken)
		wantCode(t, "a blocker", s.Claim(t.Context(), claimOn("t-behind")), finding.TaskBlocked)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		c := claimOn("t-assigned")
		c.Task.Assignee = "other"
		wantError(t, "an ended context", s.Claim(ended, c), context.Canceled)

		get := list(t, s)
		want(t, "the assigned task", standing(get("t-assigned")), `open "other" run= attempts=0 comments=0`)
		want(t, "the parked task", standing(get("t-parked")), `blocked "" run= attempts=0 comments=0`)
		// The run's name shows that the handover was made and undone.
		want(t, "the task with a blocker", standing(get("t-behind")), `open "" run=r1 attempts=0 comments=0`)
	}}
}

func racingClaims() contractCase {
	return contractCase{"eight racing claims have one winner", []task.Task{{ID: "t-race"}}, func(t *testing.T, s tracker) {
		var errs [8]error
		var wg sync.WaitGroup
		for n := range errs {
			c := claimOn("t-race")
			c.Actor = fmt.Sprint("writer/r", n)
			wg.Go(func() { errs[n] = s.Claim(t.Context(), c) })
		}
		wg.Wait()
		winner := show(t, s, "t-race").Assignee
		want(t, "there is a winner", winner != "", true)
		for n, err := range errs {
			if winner == fmt.Sprint("writer/r", n) {
				check(t, err)
			} else {
				wantCode(t, "a loser", err, finding.TaskTaken)
			}
		}
	}}
}

func lostClaim() contractCase {
	return contractCase{"a lost claim changes nothing", []task.Task{held("t-lost"), held("t-taken")}, func(t *testing.T, s tracker) {
		ctx, c := t.Context(), claimOn("t-lost")
		check(t, s.Renew(ctx, c))
		check(t, s.Update(ctx, "lead", held("t-lost"), task.Change{Status: task.Open, Assignee: new("")}))
		for name, err := range map[string]error{
			"renew": s.Renew(ctx, c), "close": s.Finish(ctx, c, closed()), "block": s.Finish(ctx, c, blocked()),
			"resume": s.Resume(ctx, c, launcher.Outcome{Status: launcher.StatusOpen, Comment: "not started"}),
		} {
			wantError(t, name, err, launcher.ErrClaimLost)
		}
		want(t, "the task", standing(show(t, s, "t-lost")), `open "" run= attempts=0 comments=0`)

		check(t, s.Update(ctx, "lead", held("t-taken"), task.Change{Assignee: new("other")}))
		wantError(t, "renew after a change of hands", s.Renew(ctx, claimOn("t-taken")), launcher.ErrClaimLost)
	}}
}

func checkpoints() contractCase {
	return contractCase{"a checkpoint is stored once, and only under the claim", []task.Task{held("t-saved")}, func(t *testing.T, s tracker) {
		c, text := claimOn("t-saved"), report.Heading+"\n{}"
		check(t, errors.Join(s.Checkpoint(t.Context(), c, text), s.Checkpoint(t.Context(), c, text)))
		c.Actor = "writer/r2"
		wantError(t, "without the claim", s.Checkpoint(t.Context(), c, text+"x"), launcher.ErrClaimLost)
		read, err := s.Task(t.Context(), "t-saved")
		check(t, err)
		want(t, "the checkpoints", read.Checkpoints, ids(text))
	}}
}

func resuming() contractCase {
	return contractCase{"resuming writes nothing twice", []task.Task{held("t-whole"), held("t-half")}, func(t *testing.T, s tracker) {
		ctx, c := t.Context(), claimOn("t-whole")
		check(t, errors.Join(s.Resume(ctx, c, closed()), s.Resume(ctx, c, closed())))
		wantError(t, "another outcome", s.Resume(ctx, c, blocked()), launcher.ErrClaimLost)
		want(t, "after two calls", standing(show(t, s, "t-whole")), `closed "writer/r1" run=r1 attempts=1 comments=1`)

		c, uncommented := claimOn("t-half"), blocked()
		uncommented.Comment = ""
		check(t, errors.Join(s.Finish(ctx, c, uncommented), s.Resume(ctx, c, blocked())))
		want(t, "after a finish without its comment", standing(show(t, s, "t-half")), `blocked "" run=r1 attempts=4 comments=1`)
	}}
}

func refusedClose() contractCase {
	late := held("t-late")
	late.After = ids("t-urgent")
	return contractCase{"a refused close keeps the claim", []task.Task{{ID: "t-urgent"}, late}, func(t *testing.T, s tracker) {
		c := claimOn("t-late")
		testenv.Refused(t, s.Finish(t.Context(), c, closed()), finding.CloseRefused, "t-urgent")
		check(t, s.Finish(t.Context(), c, blocked()))
		got := show(t, s, "t-late")
		want(t, "the task", standing(got), `blocked "" run=r1 attempts=4 comments=1`)
		want(t, "the evidence stays, and proves nothing", []any{got.Evidence.Run, got.Proved()}, []any{"r1", false})
	}}
}

func creating() contractCase {
	return contractCase{"a derived id is created once, with its edges", []task.Task{
		{ID: "t-goal"}, {ID: "t-origin"}, {ID: "t-before"},
	}, func(t *testing.T, s tracker) {
		d := task.Draft{
			ID: task.DerivedID("t-origin", task.Finding, "key"), Title: "title", Description: "one\ntwo", Acceptance: "three",
			Status: task.Deferred, Assignee: "writer", Priority: 1, Labels: ids("stage:review"), Parent: "t-goal", After: ids("t-before"),
			Link: task.Link{Kind: task.Finding, Origin: "t-origin", Series: "t-before"}, Metadata: map[string]any{task.OwnsKey: "src"},
		}
		for _, wanted := range []bool{true, false} {
			created, err := s.Create(t.Context(), "lead", d)
			check(t, err)
			want(t, "created", created, wanted)
			d.Title = "a second title"
		}
		_, err := s.Create(t.Context(), "lead", task.Draft{ID: "t-orphan", Title: "orphan", Parent: "t-nowhere"})
		wantCode(t, "a missing parent", err, finding.BDFailed)

		get := list(t, s)
		want(t, "the refused task", get("t-orphan").ID, "")
		got := get(d.ID)
		want(t, "its paths", string(got.Metadata[task.OwnsKey]), `"src"`)
		want(t, "it has its times", got.Created.IsZero() || got.Updated.IsZero(), false)
		got.Metadata, got.Created, got.Updated, d.Link.Version = nil, time.Time{}, time.Time{}, task.Version
		want(t, "the task", got, task.Task{
			ID: d.ID, Title: "title", Description: d.Description, Acceptance: d.Acceptance, Type: "task", Status: task.Deferred,
			Assignee: "writer", Priority: 1, Labels: d.Labels, Parents: ids("t-goal"), After: d.After, Related: ids("t-origin"), Link: d.Link,
		})
	}}
}

func updating() contractCase {
	read := task.Task{ID: "t-edit", Status: task.Closed, CloseReason: "once", Labels: ids("a"), Metadata: metadata(`{"kept":1,"replaced":1}`)}
	return contractCase{"an update is guarded by what was read", []task.Task{read}, func(t *testing.T, s tracker) {
		ctx := t.Context()
		check(t, s.Update(ctx, "lead", read, task.Change{
			Status: task.Open, Assignee: new("writer.a"), Type: task.Epic, Description: "new", Metadata: map[string]any{"replaced": 2},
		}))
		for name, stale := range map[string]task.Task{
			"a stale status":   {ID: "t-edit", Status: task.Closed, Assignee: "writer.a"},
			"a stale assignee": {ID: "t-edit", Status: task.Open},
		} {
			wantError(t, name, s.Update(ctx, "lead", stale, task.Change{Status: task.Deferred}), task.ErrStale)
		}
		respelled := task.Task{ID: "t-edit", Status: task.Open, Assignee: "writer_a"}
		check(t, s.Update(ctx, "lead", respelled, task.Change{Status: task.Open}))
		check(t, s.Comment(ctx, "lead", "t-edit", "a remark"))

		got := show(t, s, "t-edit")
		want(t, "the task", fmt.Sprintf("%s %s %s %s %s %q", got.Status, got.Assignee, got.Type, got.Description, got.Labels, got.CloseReason),
			`open writer.a epic new [a] ""`)
		want(t, "the metadata", got.Metadata, metadata(`{"kept":1,"replaced":2}`))
		want(t, "the comments", undated(t, got.Comments), []task.Comment{{Author: "lead", Text: "a remark"}})
		want(t, "the comments in a listing", len(list(t, s)("t-edit").Comments), 0)
	}}
}

func addingEdges() contractCase {
	return contractCase{"an edge is added once, and makes no cycle", []task.Task{
		{ID: "t-a"}, {ID: "t-b", After: ids("t-a")}, {ID: "t-c"},
		{ID: "t-top"}, {ID: "t-middle", Parents: ids("t-top")}, {ID: "t-bottom"}, {ID: "t-cousin", Related: ids("t-a")},
	}, func(t *testing.T, s tracker) {
		ctx := t.Context()
		for range 2 {
			check(t, errors.Join(s.Wait(ctx, "lead", "t-c", "t-b"), s.Adopt(ctx, "lead", "t-bottom", "t-middle")))
		}
		for name, edge := range map[string][2]string{
			"a cycle": {"t-a", "t-c"}, "a missing task": {"t-a", "t-nowhere"}, "a second edge": {"t-cousin", "t-a"},
			"an ancestor": {"t-bottom", "t-top"}, "a descendant": {"t-top", "t-bottom"},
		} {
			wantCode(t, name, s.Wait(ctx, "lead", edge[0], edge[1]), finding.BDFailed)
		}
		get := list(t, s)
		want(t, "the new blocker", get("t-c").After, ids("t-b"))
		want(t, "the new parent", get("t-bottom").Parents, ids("t-middle"))
		want(t, "refused edges", len(slices.Concat(get("t-a").After, get("t-cousin").After, get("t-bottom").After, get("t-top").After)), 0)
	}}
}

func closing() contractCase {
	return contractCase{"closing is guarded, and dismissing is not", []task.Task{
		{ID: "t-wall"}, {ID: "t-walled", After: ids("t-wall")}, {ID: "t-heir", Parents: ids("t-walled")},
		{ID: "t-holder"}, {ID: "t-held", Parents: ids("t-holder")}, {ID: "t-theirs", Assignee: "writer.a"},
	}, func(t *testing.T, s tracker) {
		ctx := t.Context()
		check(t, s.CloseTask(ctx, "lead", "t-heir", "only its parent is blocked"))
		for _, id := range ids("t-walled", "t-holder", "t-theirs") {
			wantCode(t, id, s.CloseTask(ctx, "lead", id, "too soon"), finding.BDFailed)
		}
		for _, reason := range ids("-first", "second") {
			check(t, errors.Join(s.CloseTask(ctx, "writer_a", "t-theirs", reason), s.Dismiss(ctx, "lead", "t-walled", reason)))
		}
		get := list(t, s)
		for id, wanted := range map[string]string{
			"t-heir": "closed: only its parent is blocked", "t-holder": "open: ", "t-theirs": "closed: -first", "t-walled": "closed: -first",
		} {
			want(t, id, fmt.Sprintf("%s: %s", get(id).Status, get(id).CloseReason), wanted)
		}
		want(t, "a close by hand is proved", get("t-theirs").Proved(), false)
	}}
}

func readyQueue() contractCase {
	root := ids("t-root")
	past, future := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)
	return contractCase{"the ready queue holds the open descendants that nothing blocks", []task.Task{
		{ID: "t-root", Type: task.Epic}, {ID: "t-outside"},
		{ID: "t-free", Parents: root, Assignee: "other"},
		{ID: "t-shut", Parents: root, Status: task.Closed},
		{ID: "t-freed", Parents: root, After: ids("t-shut")},
		{ID: "t-waits", Parents: root, After: ids("t-outside")},
		{ID: "t-inherits", Parents: ids("t-waits")},
		{ID: "t-parent", Parents: root},
		{ID: "t-child", Parents: ids("t-parent")},
		{ID: "t-busy", Parents: root, Status: task.InProgress, Assignee: "other"},
		{ID: "t-stuck", Parents: root, Status: task.Blocked},
		{ID: "t-shelved", Parents: root, Status: task.Deferred},
		{ID: "t-gate", Parents: root, Type: task.Gate},
		{ID: "t-later", Parents: root, DeferUntil: future},
		{ID: "t-woken", Parents: root, Status: task.Deferred, DeferUntil: past},
	}, func(t *testing.T, s tracker) {
		for id, wanted := range map[string]string{"t-root": "t-child t-free t-freed t-parent t-woken", "t-parent": "t-child", "t-nowhere": ""} {
			ready, g, err := s.Ready(t.Context(), id)
			check(t, err)
			want(t, "ready under "+id, sortedIDs(ready), wanted)
			_, whole := g.Get("t-outside")
			want(t, "the graph has the tasks outside the root", whole, true)
		}
	}}
}

func expiredClaims(stateDir, localRun string) contractCase {
	const remoteRun = "20260101t000000abcdefgh"
	claimed := func(id, parent, run string, age time.Duration) task.Task {
		return task.Task{
			ID: id, Parents: strings.Fields(parent), Status: task.InProgress, Assignee: "writer/" + run, Updated: time.Now().Add(-age),
			Metadata: metadata(fmt.Sprintf(`{"agentflow":{"version":1,"run":%q,"attempts":2,"previous_assignee":"writer"}}`, run)),
		}
	}
	return contractCase{"only another machine's expired claim is released", []task.Task{
		{ID: "t-fleet"}, claimed("t-dead", "t-fleet", remoteRun, time.Hour), claimed("t-alive", "t-fleet", remoteRun, -time.Hour),
		claimed("t-local", "t-fleet", localRun, time.Hour), claimed("t-stray", "", remoteRun, time.Hour),
	}, func(t *testing.T, s tracker) {
		released, err := s.ReleaseExpired(t.Context(), stateDir, "lead", "t-fleet")
		check(t, err)
		want(t, "released", sortedIDs(released), "t-dead")
		want(t, "the task", standing(show(t, s, "t-dead")), `open "writer" run=`+remoteRun+` attempts=1 comments=1`)
	}}
}

func importing() contractCase {
	return contractCase{"an import creates tasks in any order", nil, func(t *testing.T, s tracker) {
		prefix, err := s.Prefix(t.Context())
		check(t, err)
		want(t, "the prefix", prefix, "t")
		check(t, s.Import(t.Context(), "lead", []task.Draft{
			{ID: "t-bean", Title: "bean", Type: "bug", Status: task.Open, Parent: "t-pod", After: ids("t-eaten", "t-nowhere")},
			{ID: "t-pod", Title: "pod", Type: task.Epic, Status: task.Open},
			{ID: "t-eaten", Title: "eaten", Type: "task", Status: task.Closed, CloseReason: "long ago"},
		}))
		get := list(t, s)
		want(t, "the edges", slices.Concat(get("t-bean").Parents, get("t-bean").After), ids("t-pod", "t-eaten"))
		want(t, "the close reason", get("t-eaten").CloseReason, "long ago")
	}}
}

// undated requires each comment to have a time, and returns the comments without it.
func undated(t *testing.T, comments []task.Comment) (out []task.Comment) {
	t.Helper()
	for _, c := range comments {
		want(t, "the comment has a time", c.Created.IsZero(), false)
		out = append(out, task.Comment{Author: c.Author, Text: c.Text})
	}
	return out
}
