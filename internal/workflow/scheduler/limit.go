package scheduler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/network/broker"
	"agentflow/internal/workflow/scheduler/pause"
	"agentflow/launcher"
)

const (
	// maxPauses is how many pauses in a row a pull waits for before it gives up.
	maxPauses = 3
	// firstOutagePause is short, because most outages are. Later pauses in a row have the usual length.
	firstOutagePause = time.Minute
)

// paused reports whether the stage's provider is paused. wake is when the pause ends, or zero if the
// pull should not wait for that.
func (p *puller) paused(v view) (wake time.Time, paused bool, err error) {
	active, err := pause.Active(p.StateDir, v.now)
	if err != nil || len(active) == 0 {
		return wake, false, err
	}
	provider, err := p.Machine.Provider(p.Stage)
	at := slices.IndexFunc(active, func(a pause.Pause) bool { return a.Provider == provider && (a.Only == "" || a.Only == p.route()) })
	if err != nil || at < 0 {
		return wake, false, err
	}
	f := active[at].Finding()
	idle := runless(Idle, f.Problem, f.Next, f)
	p.idle = &idle
	if p.Once || p.limits > maxPauses {
		return wake, true, nil
	}
	p.once(f.Problem + "; next: " + f.Next)
	return active[at].Until, true, nil
}

// noteLimit pauses the provider if a run met its usage limit or an outage.
func (p *puller) noteLimit(ctx context.Context, e jobResult) {
	if e.limit == nil {
		if e.kind == worked {
			p.limits = 0
		}
		return
	}
	limit, repeated := *e.limit, p.repeatsPause(e)
	if u := e.run.Usage; u != nil && u.Stop == broker.Unavailable {
		if repeated {
			return
		}
		if p.limits == 0 {
			limit.Until = limit.Since.Add(firstOutagePause)
		}
	}
	begun, err := pause.Begin(p.StateDir, limit)
	if err != nil {
		p.stopped, p.failure = true, err
		return
	}
	if repeated {
		return
	}
	p.limits, p.pausedAt = p.limits+1, time.Now()
	if !p.stopped {
		f, r := begun.Finding(), e.run
		p.once(f.Problem + "; next: " + f.Next)
		r.Reason, r.Next = f.Problem, f.Next
		p.alert(ctx, Stuck, r)
	}
}

// repeatsPause reports whether e calls for a pause, but was already running when the last pause began.
// Concurrent jobs meet the same trouble, so it is counted and reported only once.
func (p *puller) repeatsPause(e jobResult) bool {
	return e.limit != nil && !e.started.After(p.pausedAt)
}

// limitIn returns the pause that a run calls for, or nil. It trusts the broker's report of a usage
// limit or an outage. Otherwise the worker must have failed without a report, and with a short message
// about a limit. Such a run has used an attempt, so a worker gains nothing by faking the message.
func (o *Options) limitIn(r launcher.Result) *pause.Pause {
	p := pause.Pause{Provider: "command", Only: o.route(), Since: time.Now(), Task: r.Task, Run: r.Run, Reason: r.Reason}
	if r.Agent != nil {
		p.Provider, p.Only = r.Agent.Provider, ""
	}
	if r.Usage != nil && (r.Usage.Stop == broker.UsageLimit || r.Usage.Stop == broker.Unavailable) {
		p.Until = r.Usage.RetryAt
		return &p
	}
	if r.State != launcher.Failed && r.State != launcher.Blocked || r.Report != nil {
		return nil
	}
	messages := []string{o.Machine.Trace(r.Run).Output}
	if r.Agent != nil {
		messages = []string{r.Agent.Message, r.Reason}
	}
	if at := slices.IndexFunc(messages, limitMessage); at >= 0 {
		p.Reason = "the worker says: " + strings.TrimSpace(messages[at])
		return &p
	}
	return nil
}

// route names the pull's root and stage. The provider behind a plain command is unknown, so its pause
// applies only to the same route.
func (f Filter) route() string { return fmt.Sprintf("the stage %s of %s", f.Stage, f.Root) }

const longestMessage = 500

// limitMessage reports whether text is an agent CLI's message about a usage limit. "Rate limit" alone
// does not count, because ordinary work often mentions it.
func limitMessage(text string) bool {
	text = strings.ToLower(text)
	return len(text) <= longestMessage && slices.ContainsFunc(
		[]string{
			"usage limit", "hit your limit", "hour limit reached", "weekly limit reached", "quota exceeded", "exceeded your current quota",
			"credit balance is too low", "out of extra usage",
		},
		func(phrase string) bool { return strings.Contains(text, phrase) })
}
