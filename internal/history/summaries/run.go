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

// These limits keep a run's summary within the limits for a user's summary.
const (
	maxTextBytes = 700
	maxChecks    = 3
	maxChanged   = 20
)

// KeepRun writes the summary of a run that has just ended. The summary outlives the run's record.
func KeepRun(stateDir string, journal *run.Journal, with redact.Filter) error {
	store, err := Open(stateDir)
	if err != nil {
		return err
	}
	path := filepath.Join(journal.Dir, "journal.jsonl")
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	file := sources.File{Provider: sources.Agentflow, ID: journal.ID, Locator: sources.Agentflow + ":" + journal.ID, Path: path, Stamp: fsutil.StampOf(info)}
	return store.SummarizeRun(stateDir, store.Key.Entry(sources.Roots{{Provider: sources.Agentflow, Dir: stateDir}}, file.Scan()), with)
}

// SummarizeRun writes the summary of a run, if it worked on a task and has ended.
func (s *Store) SummarizeRun(stateDir string, entry Entry, with redact.Filter) error {
	r, err := run.Open(stateDir, entry.Source)
	if err != nil {
		return nil //nolint:nilerr // The entry's marks say that it cannot be read.
	}
	summary, ok := runSummary(r)
	if !ok {
		return nil
	}
	hide := strings.NewReplacer(r.Workspace, ".", stateDir, "$STATE")
	return s.Write(entry, summary.mapTexts(func(text string) string {
		text = ui.Line(with.Withhold(hide.Replace(text)))
		if len(text) > maxTextBytes {
			text = strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
		}
		return text
	}), ByAgentflow)
}

// runSummary builds a summary from a run's record. It uses only what is also posted to the run's
// task, and none of the agent's own messages.
func runSummary(r *run.Record) (s Summary, ok bool) {
	state := r.State()
	// A run may have the launcher's account, a recovery's account, or both.
	var accounts []string
	var reported run.Report
	var checks []run.Check
	if end := state.Ended; end != nil {
		accounts, checks = append(accounts, string(end.State)+": "+end.Headline), end.Checks
		if end.Report != nil {
			reported = *end.Report
		}
	}
	if state.Recovered != nil {
		accounts = append(accounts, "recovered: "+state.Recovered.Headline)
	}
	if r.Task == "" || state.Plan == nil || state.Refused() || len(accounts) == 0 {
		return s, false
	}
	s.Goal, s.Outcome = strings.TrimSuffix(r.Task+": "+state.Plan.Title, ": "), strings.Join(accounts, "; ")
	if reported.Kind == report.Blocked {
		s.Blockers = []string{reported.Summary}
	} else if reported.Summary != "" {
		s.Outcome += "; the worker says: " + reported.Summary
	}
	s.Evidence, s.Unresolved = evidenceOf(state.LastWork(), checks), []string{reported.Risks, reported.Next}
	return s, true
}

func evidenceOf(work run.Work, checks []run.Check) (all []string) {
	if len(work.Changed) > 0 {
		all = append(all, "changed "+ui.Some(work.Changed, maxChanged))
	}
	// The checks stop at the first failure, so the last ones are the most informative.
	for _, c := range checks[max(0, len(checks)-maxChecks):] {
		all = append(all, fmt.Sprintf("`%s` %s", c.Command, map[bool]string{true: "passed", false: "failed"}[c.Passed]))
	}
	if c := work.Commit; c != nil {
		all = append(all, fmt.Sprintf("commit %.12s on %s", c.ID, c.Branch))
	}
	return all
}
