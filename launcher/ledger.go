package launcher

import (
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/run/ledger"
	"agentflow/internal/task"
)

// entryEvent holds the run's ledger entry as far as it is known, for recovery to append.
const entryEvent = "usage"

// maxCostUSD is beyond any real run. A worker can write to its CLI's output.
const maxCostUSD = 1e6

// openEntry comes just before the worker starts.
func (l *launch) openEntry() *ledger.Entry {
	e := &ledger.Entry{
		Version: ledger.Version, Run: l.record.ID, Started: time.Now(), Workspace: l.job.Workspace, Task: l.Task,
		Class: l.job.Class, Role: string(l.job.Role), Provider: "command", Retry: l.task != nil && l.task.LastRun != "",
	}
	if a := l.job.Agent; a != nil {
		e.Provider, e.Model = a.Name, a.Model
	}
	l.note(entryEvent, e)
	return e
}

// noteSpent prefers the broker's count, which covers sub-agents and is out of the
// worker's reach. No answer is free, so no tokens means that none were reported.
// An estimate bounds a budget, and is too rough to compare providers by.
func (l *launch) noteSpent(e *ledger.Entry) {
	if l.result.Agent == nil {
		return
	}
	tokens := l.result.Agent.Tokens
	used := l.result.Usage
	if used != nil {
		tokens = used.Tokens
	}
	if tokens != (Tokens{}) && (used == nil || !used.Estimated) {
		e.Tokens = new(ledger.Tokens(tokens))
	}
	if cost := l.result.Agent.CostUSD; cost != nil && *cost > 0 && *cost < maxCostUSD {
		e.CostUSD = cost
	}
	l.note(entryEvent, e)
}

// closeEntry comes after the verdict. Without a task or a check, being done proves nothing.
func (l *launch) closeEntry(e *ledger.Entry) {
	r := l.result
	e.Seconds = new(time.Since(e.Started).Round(time.Millisecond).Seconds())
	e.Evidence = r.State == Done && (l.task != nil || len(r.Checks) > 0) || r.State == withFindings.state && r.Reason == withFindings.reason
	l.note(entryEvent, e)
	l.warn(finding.UsageUnwritten, ledger.Append(l.stateDir, *e))
}

// closeEntry appends what a dead launcher did not, and evidence that only
// recovery could deliver.
func (r *recovery) closeEntry(report Recovery) {
	var (
		e         ledger.Entry
		delivered Outcome
	)
	r.past.Last("finishing", &delivered)
	withVerdict := report.Status == StatusBlocked && delivered.Evidence != nil && delivered.Evidence.Verdict == task.Findings
	proved := report.Status == StatusClosed || withVerdict
	if !r.past.Last(entryEvent, &e) || r.past.Last("ended", nil) && (!proved || e.Evidence) {
		return
	}
	e.Evidence = e.Evidence || proved
	r.warn(finding.UsageUnwritten, ledger.Append(r.stateDir, e))
}
