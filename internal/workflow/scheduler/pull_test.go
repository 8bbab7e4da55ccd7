package scheduler

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentflow/internal/task"
	"agentflow/launcher"
)

func TestAFailingTaskBacksOffAndIsParked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"), newTask("b"), newTask("c"))
		w.launch = func(_ context.Context, id string) launcher.Result {
			if id == "a" {
				return w.work(id, launcher.Failed, 4)
			}
			return w.work(id, launcher.Done, 4)
		}
		s := w.pull(t.Context(), func(o *Options) { o.MaxTasks = 2 })
		wantList(t, "launches", w.launched, "a@ b@1m a@2m a@5m a@10m")
		wantList(t, "alerts", w.alerts, "done:b stuck:a")
		want(t, "summary", s, Summary{Done: 1, Parked: 1, ExitStatus: exitBlocked})
	})
}

func TestARetryThatSucceedsIsASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"))
		w.launch = func(_ context.Context, id string) launcher.Result {
			return w.work(id, []launcher.State{launcher.Failed, launcher.Failed, launcher.Done}[len(w.launched)-1], 3)
		}
		want(t, "--once gives the run's status", w.pull(t.Context(), once).ExitStatus, exitFailed)
		want(t, "the loop's status", w.pull(t.Context(), nil).ExitStatus, 0)
		wantList(t, "launches", w.launched, "a@ a@2m a@5m")
	})
}

func TestAStoreThatKeepsNothingEndsNoLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"), newTask("b"))
		w.launch = func(_ context.Context, id string) launcher.Result {
			if id == "a" {
				return launcher.Result{State: launcher.Done}
			}
			return w.work(id, launcher.Done, 1)
		}
		s := w.pull(t.Context(), nil)
		want(t, "launches", w.order(), "a b")
		want(t, "a", w.tracker.Get("a").Status, task.Blocked)
		wantText(t, w.comments()[0], "Beads shows nothing of the run")
		want(t, "exit status", s.ExitStatus, exitBlocked)
	})
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		code           string
		broken         error
		launches       int
		parked, status int
	}{
		{code: "owns-outside-write", launches: 4, parked: 4, status: exitBlocked},
		{code: "attempts-used", launches: 4, parked: 4, status: exitBlocked},
		{code: "input-missing", launches: 4, parked: 4, status: exitBlocked},
		{code: "input-missing", broken: errors.New("the manifest's own"), launches: 1, status: 125},
		{code: "probe-dead-control", launches: 1, status: 125},
		{code: "git-failed", launches: maxUnknownFaults, status: 125},
		{code: "task-taken", launches: 4},
		{code: "commit-missing", launches: 4},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, newTask("a", ran("r", 1)), newTask("b"), newTask("c"), newTask("d"))
			w.broken, w.launch = c.broken, func(context.Context, string) launcher.Result { return refusal(c.code) }
			s := w.pull(t.Context(), nil)
			want(t, c.code+": launches", len(w.launched), c.launches)
			want(t, c.code+": blocked", len(slices.DeleteFunc(w.tracker.Snapshot().Children("g"), func(i task.Task) bool { return i.Status != task.Blocked })), c.parked)
			want(t, c.code+": reasons", len(w.comments()), c.parked)
			want(t, c.code+": reopening gives fresh attempts", stateOf(w.tracker.Get("a")).Attempts == 0, c.parked > 0)
			want(t, c.code+": exit status", s.ExitStatus, c.status)
		})
	}
}

func TestOnceGoesPastWhatItCannotHave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a", priority(0)), newTask("b", priority(1)), newTask("c"), newTask("d", priority(3)))
		w.launch = func(_ context.Context, id string) launcher.Result {
			if code := map[string]string{"a": "task-taken", "b": "git-failed"}[id]; code != "" {
				return refusal(code)
			}
			return w.work(id, launcher.Done, 1)
		}
		want(t, "exit status", w.pull(t.Context(), once).ExitStatus, 0)
		want(t, "launches", w.order(), "a b c")
	})
}

func TestALostRaceIsEnteredAgainOnlyAfterAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"), newTask("b"))
		w.launch = func(_ context.Context, id string) launcher.Result {
			// The two write to one line.
			if id == "b" && w.tracker.Get("a").Status != task.Closed {
				return refusal("task-taken")
			}
			return w.work(id, launcher.Done, 1)
		}
		want(t, "done", w.pull(t.Context(), func(o *Options) { o.Jobs = 2 }).Done, 2)
		want(t, "launches", len(w.launched), 3)

		w = newWorld(t, newTask("a"))
		w.launch = func(_ context.Context, id string) launcher.Result {
			time.Sleep(time.Second)
			w.edit(id, status(task.Open)) // as when a claim is made and undone
			return refusal("task-blocked")
		}
		wantText(t, w.pull(t.Context(), nil).Last.Reason, "was passed over: task-blocked")
		want(t, "launches of a task that always changes", len(w.launched), maxRefusals)
	})
}

func TestAPullDoesWhatItsOwnRunsHaveFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"), newTask("b"), newTask("1", priority(3)))
		for n := 2; n <= 2*maxRefusals; n++ {
			w.tracker.Add(newTask(strconv.Itoa(n), after(strconv.Itoa(n-1))))
		}
		w.launch = func(_ context.Context, id string) launcher.Result {
			if id == "a" {
				time.Sleep(time.Hour)
			} else if id == "b" && w.tracker.Get("a").Status != task.Closed {
				return refusal("worktree-in-use")
			}
			return w.work(id, launcher.Done, 1)
		}
		w.pull(t.Context(), func(o *Options) { o.Jobs = 3 })
		want(t, "a task that was refused while many others ended", w.tracker.Get("b").Status, task.Closed)
		want(t, "its launches", strings.Count(w.order(), "b"), maxRefusals+1)

		w = newWorld(t, newTask("a"), newTask("b", after("a")), newTask("x", label("needs:shell")))
		s := w.pull(t.Context(), func(o *Options) { o.Jobs, o.Capabilities = 2, []string{"shel"} })
		want(t, "with a misspelt capability", w.order(), "a b")
		want(t, "which ends the pull", s.Last.Findings[0].Code, "capability-unknown")
		wantText(t, strings.Join(w.notices, "\n"), `did you mean "shell"?`)
	})
}

func TestARefusalThatIsNoRaceKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"), newTask("b"), newTask("c"), newTask("d"), newTask("e"), newTask("f"), newTask("g2"), newTask("parent"), newTask("child", under("parent"), status(task.Blocked)))
		w.launch = func(_ context.Context, id string) launcher.Result {
			if id == "a" {
				return refusal("commit-missing")
			}
			return w.work(id, launcher.Done, 1)
		}
		w.pull(t.Context(), nil)
		want(t, "launches", w.order(), "a b c d e f g2 a")
	})
}

func TestAStoppedTaskKeepsItsRunAndMayBeReopened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a", ran("earlier", 1), priority(0)), newTask("b"))
		w.launch = func(_ context.Context, id string) launcher.Result {
			if len(w.launched) == 1 {
				w.edit(id, ran("stopped", 1))
				return launcher.Result{Run: "stopped", State: launcher.Stopped, ExitStatus: exitInterrupted}
			} else if id == "b" {
				want(t, "the parked task", w.tracker.Get("a").Status, task.Blocked)
				want(t, "its state", stateOf(w.edit("a", status(task.Open))), task.State{Version: 1, Run: "stopped"})
			}
			return w.work(id, launcher.Done, 1)
		}
		want(t, "exit status", w.pull(t.Context(), nil).ExitStatus, 0)
		want(t, "launches", w.order(), "a b a")
	})
}

func TestJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"), newTask("b"), newTask("c"), newTask("d", after("c")))
		want(t, "done", w.pull(t.Context(), func(o *Options) { o.Jobs = 2 }).Done, 4)
		slices.Sort(w.launched)
		wantList(t, "launches", w.launched, "a@ b@ c@1m d@2m")
	})
}

func TestAnOutageIsNeverIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"))
		w.downFor(90 * time.Second)
		s := w.pull(t.Context(), nil)
		want(t, "while it lasts", string(s.Last.State)+" "+s.Last.Findings[0].Code, "failed bd-failed")
		want(t, "exit status", s.ExitStatus, exitFailed)
		want(t, "time", time.Since(w.start), time.Minute)
		wantList(t, "alerts", w.alerts, "stuck:")

		w.launch = func(_ context.Context, id string) launcher.Result {
			if len(w.launched) < 3 {
				return refusal("bd-failed")
			}
			return w.work(id, launcher.Done, 1)
		}
		want(t, "when it ends in time", w.pull(t.Context(), once), Summary{Done: 1})

		w = newWorld(t, newTask("a"), newTask("b"))
		w.launch = func(context.Context, string) launcher.Result { return refusal("bd-failed") }
		want(t, "when only claims fail", w.pull(t.Context(), nil), Summary{Unfinished: 1, ExitStatus: exitFailed})
	})
}

func TestDeadMachinesClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("dead", abandoned))
		want(t, "when idle", w.pull(t.Context(), nil).Done, 1)

		w = newWorld(t, newTask("dead", abandoned, priority(0)), newTask("a"))
		w.pull(t.Context(), once)
		want(t, "on a heartbeat that has other work", w.order(), "dead")
	})
}

func (w *world) stoppedBy(id, cause string) launcher.Result {
	r := w.work(id, launcher.Stopped, 1)
	r.Agent, r.Usage = &launcher.Agent{Provider: "claude"}, &launcher.Usage{Stop: cause, RetryAt: time.Now().Add(time.Hour)}
	return r
}

func TestUsageLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"), newTask("b"), newTask("r", label("stage:review")))
		w.launch = func(_ context.Context, id string) launcher.Result { return w.stoppedBy(id, "usage-limit") }
		want(t, "the run's status", w.pull(t.Context(), once).ExitStatus, 124)
		w.launch = nil
		s := w.pull(t.Context(), once)
		want(t, "the next heartbeat", string(s.Last.State)+" "+s.Last.Findings[0].Code, "idle provider-paused")
		w.pull(t.Context(), func(o *Options) { o.Once, o.Stage = true, task.StageReview })
		want(t, "a loop", w.pull(t.Context(), nil).ExitStatus, 0)
		wantList(t, "launches", w.launched, "a@ r@1m a@1h1m b@1h2m")
		wantList(t, "alerts", w.alerts, "stuck:a done:r done:a done:b")

		w = newWorld(t, newTask("a"))
		w.launch = func(_ context.Context, id string) launcher.Result { return w.stoppedBy(id, "usage-limit") }
		want(t, "a limit that never passes", w.pull(t.Context(), nil).ExitStatus, 124)
		want(t, "launches", len(w.launched), maxPauses+1)

		w = newWorld(t, newTask("a"), newTask("b"))
		w.launch = func(_ context.Context, id string) launcher.Result { return w.stoppedBy(id, "key-rejected") }
		want(t, "a rejected key", w.pull(t.Context(), nil), Summary{Unfinished: 1, ExitStatus: exitFailed})
	})
}

func TestALimitMessage(t *testing.T) {
	const message = "Claude AI usage limit reached|1767225600\n"
	for name, c := range map[string]struct {
		said   string
		result launcher.Result
		want   string
	}{
		"a command":     {message, launcher.Result{State: launcher.Failed}, "the command for the stage code of g is paused"},
		"an agent":      {"", launcher.Result{State: launcher.Blocked, Agent: &launcher.Agent{Provider: "codex", Message: message}}, "codex is paused"},
		"work is done":  {message, launcher.Result{State: launcher.Done}, ""},
		"with a report": {message, launcher.Result{State: launcher.Failed, Report: &launcher.Report{}}, ""},
		"about limits":  {"FAIL: the rate limit test", launcher.Result{State: launcher.Failed}, ""},
	} {
		w := newWorld(t)
		w.traces[""] = Trace{Output: c.said}
		p := (&Options{Filter: Filter{Root: "g", Stage: "code"}, Machine: w}).limitIn(c.result)
		want(t, name+" pauses", p != nil, c.want != "")
		if p != nil {
			wantText(t, p.Finding().Problem, c.want)
		}
	}
}

func TestAnInterruptEndsEveryWait(t *testing.T) {
	for name, prepare := range map[string]func(*world){
		"a back-off": func(w *world) { w.edit("a", ran("r", 5)) },
		"an outage":  func(w *world) { w.downFor(time.Hour) },
		"a run": func(w *world) {
			w.launch = func(ctx context.Context, _ string) launcher.Result {
				<-ctx.Done()
				return launcher.Result{State: launcher.Stopped, ExitStatus: exitInterrupted}
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, newTask("a"))
			prepare(w)
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			want(t, name+": exit status", w.pull(ctx, nil).ExitStatus, exitInterrupted)
			want(t, name+": time", time.Since(w.start), 10*time.Second)
			want(t, name+": the task", w.tracker.Get("a").Status, task.Open)
			want(t, name+": alerts", len(w.alerts), 0)
		})
	}
}
