package summaries

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/history/sources"
	"agentflow/internal/run"
	"agentflow/internal/run/report"
)

// These keep a run's summary within the bounds of any other.
const (
	longestPart = 700
	maxChecks   = 3
	maxChanged  = 20
)

// KeepRun gives a run that has just ended its summary, which outlasts its record.
func KeepRun(stateDir string, journal *run.Journal, with redact.Filter) error {
	shelf, err := Open(stateDir)
	if err != nil {
		return err
	}
	path := filepath.Join(journal.Dir, "journal.jsonl")
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	file := sources.File{Provider: sources.Agentflow, ID: journal.ID, Locator: sources.Agentflow + ":" + journal.ID, Path: path, Stamp: fsutil.StampOf(info)}
	return shelf.SummarizeRun(stateDir, shelf.Key.Entry(sources.Roots{{Provider: sources.Agentflow, Dir: stateDir}}, file.Scan()), with)
}

// SummarizeRun writes the summary of a run, if it worked on a task and has ended.
func (s *Shelf) SummarizeRun(stateDir string, entry Entry, with redact.Filter) error {
	r, err := run.Open(stateDir, entry.Source)
	if err != nil {
		return nil //nolint:nilerr // The entry's marks say that it cannot be read.
	}
	summary, ok := runSummary(r)
	if !ok {
		return nil
	}
	hide := strings.NewReplacer(r.Workspace, ".", stateDir, "$STATE")
	return s.Write(entry, summary.mapped(func(text string) string {
		text = ui.Line(with.Withhold(hide.Replace(text)))
		if len(text) > longestPart {
			text = strings.ToValidUTF8(text[:longestPart], "") + "…"
		}
		return text
	}), ByAgentflow)
}

// runSummary uses only what the run's task is told too. An agent's own messages are no part of it.
func runSummary(r *run.Record) (s Summary, ok bool) {
	state := r.State()
	// A recovery's account adds to the launcher's, if the launcher got as far.
	var accounts []string
	var said run.Report
	var checks []run.Check
	if end := state.Ended; end != nil {
		accounts, checks = append(accounts, string(end.State)+": "+end.Headline), end.Checks
		if end.Report != nil {
			said = *end.Report
		}
	}
	if state.Recovered != nil {
		accounts = append(accounts, "recovered: "+state.Recovered.Headline)
	}
	if r.Task == "" || state.Plan == nil || state.Refused() || len(accounts) == 0 {
		return s, false
	}
	s.Goal, s.Outcome = strings.TrimSuffix(r.Task+": "+state.Plan.Title, ": "), strings.Join(accounts, "; ")
	if said.Kind == report.Blocked {
		s.Blockers = []string{said.Summary}
	} else if said.Summary != "" {
		s.Outcome += "; the worker says: " + said.Summary
	}
	s.Evidence, s.Unresolved = evidenceOf(state.LastWork(), checks), []string{said.Risks, said.Next}
	return s, true
}

func evidenceOf(work run.Work, checks []run.Check) (all []string) {
	if len(work.Changed) > 0 {
		all = append(all, "changed "+ui.Some(work.Changed, maxChanged))
	}
	// The checks stop at the first that fails, so the last ones say most.
	for _, c := range checks[max(0, len(checks)-maxChecks):] {
		all = append(all, fmt.Sprintf("`%s` %s", c.Command, map[bool]string{true: "passed", false: "failed"}[c.Passed]))
	}
	if c := work.Commit; c != nil {
		all = append(all, fmt.Sprintf("commit %.12s on %s", c.ID, c.Branch))
	}
	return all
}
