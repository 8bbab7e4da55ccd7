package scheduler

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/broker"
	"agentflow/launcher"
)

// noAnswer is a run that got no answer. With no cause it uses its only attempt.
func (w *world) noAnswer(id, cause string) launcher.Result {
	state := launcher.Stopped
	if cause == "" {
		state = launcher.Failed
	}
	r := w.work(id, state, 1)
	r.Agent, r.Usage, r.Reason = &launcher.Agent{Provider: "claude"}, &launcher.Usage{Stop: cause, Unanswered: true}, "MARK-reason"
	return r
}

func (w *world) answered(id string, state launcher.State) launcher.Result {
	r := w.work(id, state, 1)
	r.Agent, r.Usage = &launcher.Agent{Provider: "claude"}, &launcher.Usage{}
	return r
}

func fiveTasks(t *testing.T) *world {
	return newWorld(t, newTask("a"), newTask("b"), newTask("c"), newTask("d"), newTask("e"))
}

// providerDownFor makes every run fail that starts during the outage.
func (w *world) providerDownFor(outage time.Duration) {
	w.launch = func(_ context.Context, id string) launcher.Result {
		if time.Since(w.start) < outage {
			return w.noAnswer(id, broker.Unavailable)
		}
		return w.answered(id, launcher.Done)
	}
}

func TestAnOutageOfTheProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, newTask("a"), newTask("b"))
		w.providerDownFor(10 * time.Minute)
		s := w.pull(t.Context(), nil)
		wantList(t, "launches", w.launched, "a@ a@2m a@18m b@19m")
		want(t, "exit status", s.ExitStatus, 0)
		wantText(t, w.notices[0], "claude is paused until")

		w = fiveTasks(t)
		w.providerDownFor(time.Minute)
		want(t, "when four jobs meet it at once", w.pull(t.Context(), func(o *Options) { o.Jobs = 4 }).Done, 5)
		want(t, "alerts of the pause", strings.Count(strings.Join(w.alerts, " "), Stuck), 1)

		w = fiveTasks(t)
		w.providerDownFor(24 * time.Hour)
		s = w.pull(t.Context(), nil)
		want(t, "when it lasts", w.order(), "a a a")
		want(t, "its end", s.Last.Findings[0].Code, finding.ProviderUnanswered)
		want(t, "parked", s.Parked, 0)
	})
}

func TestThreeRunsWithNoAnswerStopThePull(t *testing.T) {
	for answers, launches := range map[string]string{"": "a b c", "c": "a b c d e", "abcde": "a b c d e"} {
		synctest.Test(t, func(t *testing.T) {
			w := fiveTasks(t)
			w.launch = func(_ context.Context, id string) launcher.Result {
				if strings.Contains(answers, id) {
					return w.answered(id, launcher.Failed)
				}
				return w.noAnswer(id, "")
			}
			s := w.pull(t.Context(), nil)
			want(t, "launches with answers for "+answers, w.order(), launches)
			if answers == "" {
				want(t, "exit status", s.ExitStatus, exitFailed)
				wantText(t, s.Last.Reason, "3 runs in a row got no answer from the model of claude; the last: MARK-reason")
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		w := fiveTasks(t)
		w.launch = func(_ context.Context, id string) launcher.Result {
			r := w.noAnswer(id, "")
			r.Agent.Ending, r.Usage = "failed", nil
			return r
		}
		w.pull(t.Context(), nil)
		want(t, "launches without the broker", w.order(), "a b c")
	})
}

func TestWhatNoPauseCuresStopsThePull(t *testing.T) {
	for _, cause := range []string{broker.KeyRejected, broker.LoginFailed, broker.Challenged} {
		synctest.Test(t, func(t *testing.T) {
			w := fiveTasks(t)
			w.launch = func(_ context.Context, id string) launcher.Result { return w.noAnswer(id, cause) }
			want(t, cause, w.pull(t.Context(), nil), Summary{Unfinished: 1, ExitStatus: exitFailed})
		})
	}
}

// A loginMachine is a world whose login is expired between two times.
type loginMachine struct {
	*world
	from, until time.Duration
}

func (m loginMachine) Check(context.Context, string) error {
	if age := time.Since(m.start); age >= m.from && age < m.until {
		return finding.Finding{Code: finding.LoginExpired}
	}
	return nil
}

func (m loginMachine) Launch(ctx context.Context, id string, step func(string)) launcher.Result {
	m.launch = func(ctx context.Context, id string) launcher.Result {
		if m.Check(ctx, "") != nil {
			return refusal(finding.LoginExpired)
		}
		if ends := time.Since(m.start) + time.Minute; ends > m.from && ends < m.until {
			return m.noAnswer(id, broker.LoginFailed)
		}
		return m.answered(id, launcher.Done)
	}
	return m.world.Launch(ctx, id, step)
}

func TestAPullWaitsForItsLoginToBeRenewed(t *testing.T) {
	for name, c := range map[string]struct {
		from, until      time.Duration
		launches, alerts string
		status           int
		took             time.Duration
	}{
		"during a run":  {30 * time.Second, 10 * time.Minute, "a@ a@10m b@11m", "stuck:a done:a done:b", 0, 12 * time.Minute},
		"between runs":  {time.Minute, 10 * time.Minute, "a@ b@1m b@10m", "done:a stuck:b done:b", 0, 11 * time.Minute},
		"never renewed": {30 * time.Second, 24 * time.Hour, "a@", "stuck:a", exitFailed, time.Minute + longestLoginWait},
		"at the start":  {0, 10 * time.Minute, "a@", "stuck:a", 125, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, newTask("a"), newTask("b"))
			w.expiring = finding.List{{Code: finding.LoginExpiring}}
			s := w.pull(t.Context(), func(o *Options) { o.Machine = loginMachine{w, c.from, c.until} })
			wantText(t, w.notices[0], finding.LoginExpiring)
			wantList(t, name+": launches", w.launched, c.launches)
			wantList(t, name+": alerts", w.alerts, c.alerts)
			want(t, name+": exit status", s.ExitStatus, c.status)
			want(t, name+": time", time.Since(w.start), c.took)
		})
	}
}
