// Package runs tells people what run records say.
package runs

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/network/proxy"
	"agentflow/internal/run"
	"agentflow/internal/run/denials"
	"agentflow/internal/run/report"
	"agentflow/internal/task/triage"
	"agentflow/launcher"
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
	// Kept says why the record outlasts others, if it does.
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
	Plan     *launcher.Summary `json:"plan,omitempty"`
	Profile  string            `json:"profile"`
	Probe    sandbox.Proof     `json:"probe"`
	Network  []Decision        `json:"network"`
	Denials  *denials.Log      `json:"denials,omitempty"`
	Changed  []string          `json:"changed"`
	Commit   *launcher.Commit  `json:"commit,omitempty"`
	Checks   []launcher.Check  `json:"checks"`
	Usage    *launcher.Usage   `json:"usage,omitempty"`
	Report   *launcher.Report  `json:"report,omitempty"`
	Reported []report.Entry    `json:"reported,omitempty"`
	Agent    *launcher.Agent   `json:"agent,omitempty"`
	Findings finding.List      `json:"findings"`
	Events   []run.Event       `json:"events"`
}

// A Decision is one of the proxy's, and how often it was logged.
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
		entry, _, err := read(stateDir, head.ID)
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

func read(stateDir, id string) (Entry, *run.Record, error) {
	live, liveErr := run.Live(stateDir, id)
	settled := run.Settled(stateDir, id)
	r, err := run.Open(stateDir, id)
	if err := errors.Join(liveErr, err); err != nil {
		return Entry{}, nil, err
	}
	e := Entry{
		Version: 1, Run: id, Task: r.Task, Workspace: r.Workspace, Started: r.Started(),
		Live: live, NeedsRecovery: !live && !settled, Record: r.Dir,
	}
	var end struct{ State, Reason, Next string }
	switch last := r.Latest("ended", "recovered"); {
	case live:
		e.State = "running"
		return e, r, nil
	case r.Last(last, &end):
		e.State, e.Reason, e.Next = end.State, end.Reason, end.Next
		if last == "recovered" {
			e.State = last
		}
		e.Ended = r.Events[slices.IndexFunc(r.Events, func(e run.Event) bool { return e.Name == last })].Time
	case settled:
		e.State, e.Reason = "dead", "its journal does not say how it ended, and nothing is left to recover"
	default:
		e.State, e.Reason = "dead", "its launcher died"
	}
	if e.NeedsRecovery {
		e.Next = "run: agentflow runs recover " + id
	}
	e.Kept = r.Kept(stateDir)
	return e, r, nil
}

// Describe reads one run, which may be at any step.
func Describe(stateDir, id string) (*Account, error) {
	entry, r, err := read(stateDir, id)
	if err != nil {
		return nil, err
	}
	a := &Account{Entry: entry, Network: decisions(r), Events: append([]run.Event{}, r.Events...)}
	r.Last("planned", &a.Plan)
	r.Last("confined", &a.Profile)
	result := launcher.Result{Changed: []string{}, Checks: []launcher.Check{}}
	r.Last("proved", &result.Probe)
	r.Last("worked", &result)
	r.Last("checked", &result.Checks)
	r.Last("ended", &result)
	recovery := launcher.Recovery{Changed: result.Changed, Commit: result.Commit}
	r.Last("recovered", &recovery)
	a.Probe, a.Checks, a.Usage, a.Report, a.Agent = result.Probe, append([]launcher.Check{}, result.Checks...), result.Usage, result.Report, result.Agent
	a.Changed, a.Commit, a.Reported, a.Denials = recovery.Changed, recovery.Commit, triage.Journalled(r), result.Denials
	a.Findings = append(finding.List{}, slices.Concat(result.Findings, recovery.Findings, finding.From(r.DamageFinding()))...)
	if !entry.Live { // A live launcher may be in the middle of that line.
		a.Findings = append(a.Findings, finding.From(r.TornFinding())...)
	}
	return a, nil
}

func decisions(r *run.Record) []Decision {
	all, index := []Decision{}, map[proxy.Decision]int{}
	for _, e := range r.Events {
		var d proxy.Decision
		if e.Name != "network" || json.Unmarshal(e.Data, &d) != nil {
			continue
		}
		if _, seen := index[d]; !seen {
			index[d], all = len(all), append(all, Decision{Decision: d})
		}
		all[index[d]].Count++
	}
	return all
}
