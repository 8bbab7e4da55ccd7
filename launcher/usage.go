package launcher

import (
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/redact"
	"agentflow/internal/run"
	"agentflow/internal/run/ledger"
	"agentflow/internal/task"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
)

// maxCostUSD is beyond any real run. A worker can write to its CLI's output, so a cost can be forged.
const maxCostUSD = 1e6

// A usageEntry is the run's entry for the usage ledger. Each change is journalled,
// so that recovery can append the entry if the launcher dies.
type usageEntry struct {
	s     *session.Session
	entry ledger.Entry
}

// beginUsage starts the entry of a worker that is about to start.
func beginUsage(s *session.Session, p plan) *usageEntry {
	j := p.Job
	e := ledger.Entry{
		Version: ledger.Version, Run: s.Journal.ID, Started: time.Now(), Workspace: j.Workspace, Task: p.Task,
		Class: j.Class, Role: string(j.Role), Provider: "command", Retry: p.task != nil && p.task.LastRun != "",
	}
	if j.Agent != nil {
		e.Provider, e.Model = j.Agent.Name, j.Agent.Model
	}
	e = redact.Value(s.Secrets.Known, e)
	s.Note(run.Spent.With(e))
	return &usageEntry{s, e}
}

// addSpent adds the tokens and the cost of an agent that has ended.
func (u *usageEntry) addSpent() {
	agent, counted := u.s.Result.Agent, u.s.Result.Usage
	if agent == nil {
		return
	}
	// The broker's count covers sub-agents, and is out of the worker's reach.
	tokens := agent.Tokens
	if counted != nil {
		tokens = counted.Tokens
	}
	// No answer is free, so zero means that no tokens were reported. An estimate
	// is good enough for a budget, but too rough to compare providers by.
	if tokens != (Tokens{}) && (counted == nil || !counted.Estimated) {
		u.entry.Tokens = new(ledger.Tokens(tokens))
	}
	if cost := agent.CostUSD; cost != nil && *cost > 0 && *cost < maxCostUSD {
		u.entry.CostUSD = cost
	}
	u.s.Note(run.Spent.With(u.entry))
}

// end appends the entry to the ledger.
func (u *usageEntry) end(v verdict.Verdict) {
	u.entry.Seconds = new(time.Since(u.entry.Started).Round(time.Millisecond).Seconds())
	// Without a task or a check, being done proves nothing.
	u.entry.Evidence = v.State == Done && (u.entry.Task != "" || len(u.s.Result.Checks) > 0) || v.ReviewHasFindings
	u.s.Note(run.Spent.With(u.entry))
	u.s.Warn(finding.UsageUnwritten, ledger.Append(u.s.StateDir, u.entry))
}

// recoverUsage appends the entry that a dead launcher did not. It appends it again if
// recovery has delivered evidence that the launcher could not. status is what recovery
// gave the task.
func recoverUsage(s *session.Session, past run.State, status string) {
	proved := status == StatusClosed
	if status == StatusBlocked && past.Outcome != nil {
		evidence, _ := decodeEvidence(past.Outcome.Evidence, s.Journal.Dir) // What cannot be read proves nothing.
		proved = evidence != nil && evidence.Verdict == task.Findings
	}
	if past.Spent == nil || past.Ended != nil && (!proved || past.Spent.Evidence) {
		return
	}
	entry := *past.Spent
	entry.Evidence = entry.Evidence || proved
	s.Warn(finding.UsageUnwritten, ledger.Append(s.StateDir, entry))
}
