// Package runs lists and describes run records, for the `runs` commands.
package runs

import (
	"errors"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/proxy"
	"agentflow/internal/run"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/report"
	"agentflow/sandbox"
)

// An Entry is one run in brief.
type Entry struct {
	Version   int       `json:"version"`
	Run       string    `json:"run"`
	Task      string    `json:"task"`
	Workspace string    `json:"workspace"`
	Started   time.Time `json:"started"`
	Ended     time.Time `json:"ended,omitzero"`
	// State is a launch's, or "running", "dead", "recovered" or "unreadable".
	State  string `json:"state"`
	Reason string `json:"reason"`
	Next   string `json:"next"`
	// Live says that the launcher holds the run's lock.
	Live          bool `json:"live"`
	NeedsRecovery bool `json:"needs_recovery"`
	// Kept says why the record is exempt from pruning, if it is.
	Kept   string `json:"kept,omitempty"`
	Record string `json:"record"`
}

// A List is several runs, the latest first.
type List struct {
	Version int     `json:"version"`
	Runs    []Entry `json:"runs"`

	everywhere bool
}

// An Account is all that one record says.
type Account struct {
	Entry
	Plan    *run.Plan     `json:"plan,omitempty"`
	Profile string        `json:"profile"`
	Probe   sandbox.Proof `json:"probe"`
	Network []Decision    `json:"network"`
	// Denied has no fixes until the run has ended.
	Denied        []run.Denied `json:"denied,omitempty"`
	DeniedOmitted int          `json:"denied_omitted,omitempty"`
	Denials       *denials.Log `json:"denials,omitempty"`
	Changed       []string     `json:"changed"`
	Commit        *run.Commit  `json:"commit,omitempty"`
	Checks        []run.Check  `json:"checks"`
	run.Comparison
	Usage    *run.Usage     `json:"usage,omitempty"`
	Report   *run.Report    `json:"report,omitempty"`
	Reported []report.Entry `json:"reported,omitempty"`
	Agent    *run.Agent     `json:"agent,omitempty"`
	Findings finding.List   `json:"findings"`
	Events   []run.Event    `json:"events"`
}

// A Decision is one decision of the proxy, and how often it was logged.
type Decision struct {
	proxy.Decision
	Count int `json:"count"`
}

// Near lists the runs whose workspace is at, above or below dir, or all if dir is empty.
func Near(stateDir, dir string) (List, error) {
	list := List{Version: 1, Runs: []Entry{}, everywhere: dir == ""}
	ids, err := run.List(stateDir)
	for _, head := range run.Heads(stateDir, ids) {
		if dir != "" && head.Workspace != "" && !head.Near(dir) {
			continue
		}
		entry, _, _, err := read(stateDir, head.ID)
		if finding.Has(err, finding.RunNotFound) {
			continue // It was pruned meanwhile.
		} else if err != nil {
			f := finding.From(err)[0]
			entry = Entry{Version: 1, Run: head.ID, Started: head.Started(), State: "unreadable", Reason: f.Error(), Next: f.Next}
		}
		list.Runs = append(list.Runs, entry)
	}
	return list, err
}

func read(stateDir, id string) (Entry, *run.Record, run.State, error) {
	live, liveErr := run.Live(stateDir, id)
	settled := run.Settled(stateDir, id)
	r, err := run.Open(stateDir, id)
	if err := errors.Join(liveErr, err); err != nil {
		return Entry{}, nil, run.State{}, err
	}
	e := Entry{
		Version: 1, Run: id, Task: r.Task, Workspace: r.Workspace, Started: r.Started(),
		Live: live, NeedsRecovery: !live && !settled, Record: r.Dir,
	}
	state := r.State()
	switch {
	case live:
		e.State = "running"
		return e, r, state, nil
	case state.Recovered != nil:
		e.State, e.Reason, e.Next, e.Ended = "recovered", state.Recovered.Reason, state.Recovered.Next, state.EndTime
	case state.Ended != nil:
		e.State, e.Reason, e.Next, e.Ended = string(state.Ended.State), state.Ended.Reason, state.Ended.Next, state.EndTime
	case settled:
		e.State, e.Reason = "dead", "its journal does not say how it ended, and nothing is left to recover"
	default:
		e.State, e.Reason = "dead", "its launcher died"
	}
	if e.NeedsRecovery {
		e.Next = "run: agentflow runs recover " + id
	}
	e.Kept = r.Kept(stateDir)
	return e, r, state, nil
}

// Describe returns the account of one run, which may still be running.
func Describe(stateDir, id string) (*Account, error) {
	entry, r, state, err := read(stateDir, id)
	if err != nil {
		return nil, err
	}
	work := state.LastWork()
	a := &Account{
		Entry: entry, Plan: state.Plan, Profile: state.Profile, Probe: state.Proof, Network: countDecisions(state.Network),
		Changed: append([]string{}, work.Changed...), Commit: work.Commit, Checks: append([]run.Check{}, state.Checks...),
		Denied: state.Denied, Comparison: state.Comparison, Reported: state.Reported, Findings: finding.List{}, Events: append([]run.Event{}, r.Events...),
	}
	if end := state.Ended; end != nil {
		a.Probe, a.Usage, a.Report, a.Agent, a.Denials = end.Probe, end.Usage, end.Report, end.Agent, end.Denials
		a.Denied, a.DeniedOmitted = end.Denied, end.DeniedOmitted
		a.Findings = append(a.Findings, end.Findings...)
	}
	if state.Recovered != nil {
		a.Findings = append(a.Findings, state.Recovered.Findings...)
	}
	a.Findings = append(a.Findings, finding.From(state.Damage)...)
	if !entry.Live { // A live launcher may be in the middle of that line.
		a.Findings = append(a.Findings, finding.From(r.TornFinding())...)
	}
	return a, nil
}

// countDecisions lists each different decision once, in the order of first appearance.
func countDecisions(logged []proxy.Decision) []Decision {
	all, index := []Decision{}, map[proxy.Decision]int{}
	for _, d := range logged {
		if _, seen := index[d]; !seen {
			index[d], all = len(all), append(all, Decision{Decision: d})
		}
		all[index[d]].Count++
	}
	return all
}
