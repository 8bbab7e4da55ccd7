package scheduler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/workflow/scheduler/pause"
	"agentflow/launcher"
)

// maxPauses is how many pauses in a row a loop sits out.
const maxPauses = 3

// paused reports whether the stage's provider is, and when to look again.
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

// noteLimit pauses the provider if a run met its usage limit.
func (p *puller) noteLimit(ctx context.Context, e jobResult) {
	if e.limit == nil {
		if e.kind == worked {
			p.limits = 0
		}
		return
	}
	begun, err := pause.Begin(p.StateDir, *e.limit)
	if err != nil {
		p.stopped, p.failure = true, err
		return
	}
	// Jobs that run side by side meet the same limit.
	if f, r := begun.Finding(), e.run; !begun.Since.Before(p.pausedUntil) {
		p.limits++
		p.once(f.Problem + "; next: " + f.Next)
		r.Reason, r.Next = f.Problem, f.Next
		p.alert(ctx, Stuck, r)
	}
	p.pausedUntil = begun.Until
}

// limitIn returns the pause that a run calls for, if any. Without the broker's
// word, that takes a worker which failed and said nothing but that it met a limit.
// Such a run has used an attempt, so a worker gains nothing by pretending.
func (o *Options) limitIn(r launcher.Result) *pause.Pause {
	p := pause.Pause{Provider: "command", Only: o.route(), Since: time.Now(), Task: r.Task, Run: r.Run, Reason: r.Reason}
	if r.Agent != nil {
		p.Provider, p.Only = r.Agent.Provider, ""
	}
	if r.Usage != nil && r.Usage.Stop == "usage-limit" {
		p.Until = r.Usage.RetryAt
		return &p
	}
	if r.State != launcher.Failed && r.State != launcher.Blocked || r.Report != nil {
		return nil
	}
	said := []string{o.Machine.Trace(r.Run).Said}
	if r.Agent != nil {
		said = []string{r.Agent.Message, r.Reason}
	}
	if at := slices.IndexFunc(said, limitMessage); at >= 0 {
		p.Reason = "the worker says: " + strings.TrimSpace(said[at])
		return &p
	}
	return nil
}

// route stands in for the provider behind a plain command, which is unknown.
func (f Filter) route() string { return fmt.Sprintf("the stage %s of %s", f.Stage, f.Root) }

const longestMessage = 500

// limitMessage knows the CLIs' own words. "Rate limit" alone is what much work is about.
func limitMessage(text string) bool {
	text = strings.ToLower(text)
	return len(text) <= longestMessage && slices.ContainsFunc(
		[]string{"usage limit", "hit your limit", "hour limit reached", "weekly limit reached", "quota exceeded", "exceeded your current quota"},
		func(phrase string) bool { return strings.Contains(text, phrase) })
}
