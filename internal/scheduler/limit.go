package scheduler

import (
	"context"
	"slices"
	"time"

	"agentflow/internal/pause"
)

// mostPauses is how many pauses in a row a loop sits out.
const mostPauses = 3

// paused reports whether the stage's provider is, and when to look again.
func (p *puller) paused(v view) (wake time.Time, paused bool, err error) {
	active, err := pause.Active(p.StateDir, v.now)
	if err != nil || len(active) == 0 {
		return wake, false, err
	}
	provider, err := p.Machine.Provider(p.Stage)
	at := slices.IndexFunc(active, func(a pause.Pause) bool { return a.Provider == provider })
	if err != nil || at < 0 {
		return wake, false, err
	}
	f := active[at].Finding()
	idle := runless(Idle, f.Problem, f.Next, f)
	if p.idle = &idle; p.Once || p.limits > mostPauses {
		return wake, true, nil
	}
	p.once(f.Problem + "; next: " + f.Next)
	return active[at].Until, true, nil
}

// noteLimit pauses the provider if a run met its usage limit.
func (p *puller) noteLimit(ctx context.Context, e ending) {
	r := e.run
	if r.Usage == nil || r.Usage.Stop != "usage-limit" {
		if e.kind == worked {
			p.limits = 0
		}
		return
	}
	now := time.Now()
	begun, err := pause.Begin(p.StateDir, pause.Pause{Provider: r.Agent.Provider, Since: now, Until: r.Usage.RetryAt, Task: r.Task, Run: r.Run, Reason: r.Reason})
	if err != nil {
		p.stopped, p.failure = true, err
		return
	}
	// Jobs that run side by side meet the same limit.
	if f := begun.Finding(); !now.Before(p.pausedUntil) {
		p.limits++
		p.once(f.Problem + "; next: " + f.Next)
		r.Reason, r.Next = f.Problem, f.Next
		p.alert(ctx, Stuck, r)
	}
	p.pausedUntil = begun.Until
}
