// Package usage adds up the ledger by class of task, and within a class by
// provider and model. It never compares one class with another.
package usage

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/run/ledger"
	"agentflow/internal/task"
)

const billingNote = "These figures are not a bill: the provider's dashboard is the authority on billing."

// A Filter selects runs. A zero field excludes nothing.
type Filter struct {
	Since, Before time.Time
	// Dir is a path without symbolic links. It selects the workspaces at, above and below it.
	Dir string
}

func (f Filter) admits(e ledger.Entry) bool {
	dir := asStored(f.Dir)
	return !e.Started.Before(f.Since) && (f.Before.IsZero() || e.Started.Before(f.Before)) &&
		(dir == "" || fsutil.Within(dir, e.Workspace) || fsutil.Within(e.Workspace, dir))
}

// asStored returns path as it reads back from JSON, with invalid UTF-8 replaced.
func asStored(path string) string { return string([]rune(path)) }

// A Report is the usage of the selected runs. Its classes and rows are sorted by name, and are never
// ranked.
type Report struct {
	Version int     `json:"version"`
	Classes []Class `json:"classes"`
	Note    string  `json:"note"`
	// Findings say which records were skipped, and why a figure is unknown.
	Findings finding.List `json:"findings"`
}

// A Class holds the runs of one class of task, which may be compared with each other.
type Class struct {
	Class string `json:"class"`
	Rows  []Row  `json:"rows"`
}

// A Row is the runs of one provider and model in one class.
type Row struct {
	Provider string `json:"provider"`
	// Model is empty for the provider's default.
	Model    string `json:"model"`
	Runs     int    `json:"runs"`
	Retries  int    `json:"retries"`
	Evidence int    `json:"evidence"`

	AcceptedChanges  Figure `json:"accepted_changes"`
	Findings         Figure `json:"findings"`
	AcceptedFindings Figure `json:"accepted_findings"`
	Seconds          Figure `json:"seconds"`
	InputTokens      Figure `json:"input_tokens"`
	CachedTokens     Figure `json:"cached_tokens"`
	OutputTokens     Figure `json:"output_tokens"`
	CostUSD          Figure `json:"cost_usd"`
}

// A Figure is a sum over the runs for which it is known. The runs to which it
// does not apply are in neither count.
type Figure struct {
	// Total is nil unless it is known for some run.
	Total   *float64 `json:"total"`
	Known   int      `json:"known"`
	Unknown int      `json:"unknown"`
}

func (f *Figure) add(value *float64) {
	if value == nil {
		f.Unknown++
		return
	}
	f.Known++
	if f.Total == nil {
		f.Total = new(0.0)
	}
	*f.Total += *value
}

// Read returns the report for the runs that match filter. It calls project only if one of the runs
// wrote or reviewed a task. An error from project becomes a finding in the report.
func Read(stateDir string, filter Filter, project func() (*Project, error)) (Report, error) {
	entries, passed, err := ledger.Read(stateDir)
	if err != nil {
		return Report{}, err
	}
	entries = slices.DeleteFunc(entries, func(e ledger.Entry) bool { return !filter.admits(e) })
	r := Report{Version: 1, Note: billingNote, Findings: append(finding.List{}, passed...)}
	var p *Project
	if slices.ContainsFunc(entries, func(e ledger.Entry) bool { return isChange(e) || isReview(e) }) {
		if p, err = project(); err != nil {
			r.Findings = append(r.Findings, finding.Finding{
				Code: finding.UsageUndecided, Problem: "what was accepted is unknown: " + err.Error(),
				Next: "run this in the project of those tasks; there, " + finding.From(err)[0].Next,
			})
		}
	}
	r.Classes = tally(entries, p)
	return r, nil
}

func isChange(e ledger.Entry) bool { return e.Task != "" && task.Role(e.Role) == task.RoleWriter }
func isReview(e ledger.Entry) bool { return e.Task != "" && task.Role(e.Role) == task.RoleReviewer }

func tally(entries []ledger.Entry, p *Project) []Class {
	type key struct{ class, provider, model string }
	rows := map[key]*Row{}
	for _, e := range entries {
		k := key{e.Class, e.Provider, e.Model}
		if rows[k] == nil {
			rows[k] = &Row{Provider: e.Provider, Model: e.Model}
		}
		rows[k].add(e, p)
	}
	classes := []Class{}
	for _, k := range slices.SortedFunc(maps.Keys(rows), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.class, b.class), cmp.Compare(a.provider, b.provider), cmp.Compare(a.model, b.model))
	}) {
		if len(classes) == 0 || classes[len(classes)-1].Class != k.class {
			classes = append(classes, Class{Class: k.class})
		}
		last := &classes[len(classes)-1]
		last.Rows = append(last.Rows, *rows[k])
	}
	return classes
}

func (r *Row) add(e ledger.Entry, p *Project) {
	r.Runs++
	if e.Retry {
		r.Retries++
	}
	if e.Evidence {
		r.Evidence++
	}
	if isChange(e) {
		r.AcceptedChanges.add(p.acceptedChange(e))
	}
	if isReview(e) {
		reported, accepted := p.findings(e)
		r.Findings.add(reported)
		r.AcceptedFindings.add(accepted)
	}
	var input, cached, output *float64
	if t := e.Tokens; t != nil {
		input, cached, output = new(float64(t.Input)), new(float64(t.Cached)), new(float64(t.Output))
	}
	r.Seconds.add(e.Seconds)
	r.InputTokens.add(input)
	r.CachedTokens.add(cached)
	r.OutputTokens.add(output)
	r.CostUSD.add(e.CostUSD)
}
