package scheduler

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
)

func TestOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("low", priority(3)), newTask("high", priority(0)), newTask("assigned", owner("me"), priority(4)),
			newTask("elsewhere", ran("theirs", 0), priority(1)), newTask("begun", ran("mine", 0), priority(4)),
			newTask("returned", ran("theirs", 0), owner("me/20260101t000000abcdefgh"), priority(3)), newTask("outside", under("other")))
		w.traces["mine"], w.traces["theirs"] = Trace{Actor: "me"}, Trace{Actor: "them"}
		s := w.pull(t.Context(), func(o *Options) { o.MaxTasks = 6 })
		want(t, "order", w.order(), "returned begun assigned high elsewhere low")
		want(t, "summary", s, Summary{Done: 6})
	})
}

// Each case is a task that is held back, and the one change that frees it.
func TestWhatIsHeldBack(t *testing.T) {
	review, none := label("stage:review"), func(*task.Task) {}
	firstCall := func(who string, hours time.Duration) option {
		return func(i *task.Task) {
			i.Link = task.Link{FirstCall: who, FirstCallUntil: time.Now().Add(hours * time.Hour)}
		}
	}
	proposal := link(task.Link{Kind: task.Proposal})
	for name, c := range map[string]struct {
		held, freed, other, both option
		why, next                string
	}{
		"needs":           {held: label("needs:net"), freed: label("needs:gpu"), why: "needs net", next: "--capability net"},
		"assigned":        {held: owner("you"), freed: owner("me"), why: "is assigned to you", next: "--actor you"},
		"first call":      {held: firstCall("you", 1), freed: firstCall("me", 1), why: "is kept for you until"},
		"first call over": {held: firstCall("you", 1), freed: firstCall("you", -1), why: "is kept for you until"},
		"blocker":         {held: after("o"), other: owner("you"), why: "waits for o (To)"},
		"children":        {held: func(i *task.Task) { i.ID = "p" }, other: func(i *task.Task) { i.Parents, i.Assignee = []string{"g", "p"}, "you" }, why: "waits for its children"},
		"claimed":         {held: func(i *task.Task) { i.Status, i.Assignee = task.InProgress, "you" }, why: "is claimed by you"},
		"parked":          {held: status(task.Blocked), why: "needs a person", next: "beads explain x"},
		"unreadable":      {held: stored(task.LinkKey, `{"version":2}`), why: "cannot be read: task x has agentflow_link metadata of version 2"},
		"proposal":        {both: proposal, freed: stored(task.DecisionKey, `{"version":1,"choice":"accept"}`), why: "not approved", next: "review list"},
		"finding":         {held: link(task.Link{Kind: task.Finding}), why: "is closed"},
		"epic":            {held: isEpic, why: "is closed"},
		"own work":        {both: review, held: after("o"), other: writtenBy("me"), why: "is a review of work by me", next: "another --actor"},
		"back-off":        {held: func(i *task.Task) { ran("r", 1)(i); i.Updated = time.Now() }, freed: ran("r", 1), why: "backs off after attempt 1"},
		"a clock ahead": {
			held: func(i *task.Task) { ran("r", 1)(i); i.Updated = time.Now() }, why: "backs off",
			freed: func(i *task.Task) { ran("r", 1)(i); i.Updated = time.Now().Add(time.Hour) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				or := func(o, otherwise option) option {
					if o == nil {
						return otherwise
					}
					return o
				}
				pull := func(o option) (*world, Summary) {
					x := newTask("x", or(c.both, none), or(o, none))
					w := newWorld(t, x, newTask("o", or(c.other, status(task.Closed))))
					return w, w.pull(t.Context(), func(o *Options) { o.Once, o.Stage, o.Capabilities = true, x.Stage(), []string{"gpu"} })
				}
				w, _ := pull(c.freed)
				want(t, "launched when free", w.order(), "x")
				w, s := pull(c.held)
				want(t, "launched when held", w.order(), "")
				want(t, "state", s.Last.State, Idle)
				want(t, "exit status", s.ExitStatus, 0)
				wantText(t, s.Last.Reason, c.why)
				wantText(t, s.Last.Next, c.next)
			})
		})
	}
}

func TestFinishedEpicsAreReviews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("e", isEpic), newTask("a", under("e"), writtenBy("you")), newTask("f", isEpic), newTask("b", under("f")), newTask("empty", isEpic))
		review := func(o *Options) { o.Stage = task.StageReview }
		wantText(t, w.pull(t.Context(), review).Last.Reason, "has no children to review")
		want(t, "with open children", w.order(), "e")
		w.edit("b", writtenBy("you"))
		w.edit("empty", status(task.Closed))
		w.pull(t.Context(), review)
		want(t, "without", w.order(), "e f g")
	})
}

func TestAStageIsReadAsALaunchReadsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("r", label("stage: Review")), newTask("c", label("stage:CODE")))
		w.pull(t.Context(), func(o *Options) { o.Stage = task.StageReview })
		w.pull(t.Context(), nil)
		want(t, "launches", w.order(), "r c")
	})
}

func TestAnInheritedStageHidesNoTaskFromItsPull(t *testing.T) {
	for stage, launches := range map[string]string{"code": "g.1 g.3.1", "review": "g.2 g.3.1 two", "plan": "two"} {
		synctest.Test(t, func(t *testing.T) {
			plan, review := label("stage:plan"), label("stage:review")
			w := newWorld(t, newTask("done", status(task.Closed)), newTask("g.1", plan), newTask("g.2", plan, review),
				// g.3.1 could be code or a review, and "two" has two labels of its own. Their launches say so.
				newTask("g.3", isEpic, review), newTask("g.3.1", under("g.3"), review, after("done")), newTask("two", plan, review))
			w.edit("g", plan)
			w.edit("g.3", status(task.Blocked))
			w.pull(t.Context(), func(o *Options) { o.Stage = stage })
			want(t, stage, strings.Join(slices.Sorted(slices.Values(strings.Fields(w.order()))), " "), launches)
		})
	}
}

func TestBadInput(t *testing.T) {
	for _, c := range []struct {
		filter     Filter
		status     int
		code, next string
	}{
		{Filter{Root: "g", Stage: "code"}, 0, "", ""},
		{Filter{Root: "g", Stage: "diagnosis"}, 0, "", ""},
		{Filter{Root: "G", Stage: "code"}, 1, "root-unknown", "did you mean g (Goal)?"},
		{Filter{Root: "goal", Stage: "code"}, 1, "root-unknown", "did you mean g (Goal)?"},
		{Filter{Root: "--nothing", Stage: "code"}, 1, "root-unknown", "give a whole id"},
		{Filter{Root: "x", Stage: "code"}, 1, "root-empty", "agentflow launch x"},
		{Filter{Root: "g", Stage: "Cdoe"}, 1, "stage-unknown", `did you mean "code"?`},
		{Filter{Root: "g", Stage: "stage:review"}, 1, "stage-unknown", `did you mean "review"?`},
		{Filter{Root: "g", Stage: "deploy"}, 1, "stage-unknown", "the stages there are: code, review"},
		{Filter{Root: "g", Stage: "code", Capabilities: []string{"shell_writ"}}, 1, "capability-unknown", `did you mean "shell-write"?`},
		{Filter{Root: "g", Stage: "code", Capabilities: []string{"needs:shell-write"}}, 1, "capability-unknown", `did you mean "shell-write"?`},
		{Filter{Root: "g", Stage: "code", Capabilities: []string{"js"}}, 0, "capability-unknown", "need: go, shell-write"},
	} {
		w := newWorld(t, newTask("x", label("needs:shell-write"), label("needs:go")))
		s := w.pull(t.Context(), func(o *Options) { o.Filter = c.filter })
		first := append(s.Last.Findings, finding.Finding{})[0]
		if s.ExitStatus != c.status || first.Code != c.code || (s.Last.State == Idle) != (c.status == 0) {
			t.Errorf("%+v: got status %d, %s, %+v", c.filter, s.ExitStatus, s.Last.State, first)
		}
		wantText(t, first.Next, c.next)
	}
}
