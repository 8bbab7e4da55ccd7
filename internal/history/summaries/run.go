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
)

// These keep a run's summary within the bounds of any other.
const (
	longestPart = 700
	maxChecks   = 3
	maxChanged  = 20
)

// KeepRun gives a run that has just ended its summary, which outlasts its record.
func KeepRun(stateDir string, run *run.Journal, with redact.Filter) error {
	shelf, err := Open(stateDir)
	if err != nil {
		return err
	}
	path := filepath.Join(run.Dir, "journal.jsonl")
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	file := sources.File{Provider: sources.Agentflow, ID: run.ID, Locator: sources.Agentflow + ":" + run.ID, Path: path, Stamp: fsutil.StampOf(info)}
	return shelf.SummarizeRun(stateDir, shelf.Key.Entry(sources.Roots{{Provider: sources.Agentflow, Dir: stateDir}}, file.Scan()), with)
}

// SummarizeRun writes the summary of a run, if it worked on a task and has ended.
func (s *Shelf) SummarizeRun(stateDir string, rn Entry, with redact.Filter) error {
	r, err := run.Open(stateDir, rn.Source)
	if err != nil {
		return nil //nolint:nilerr // The entry's marks say that it cannot be read.
	}
	summary, ok := runSummary(r)
	if !ok {
		return nil
	}
	hide := strings.NewReplacer(r.Workspace, ".", stateDir, "$STATE")
	return s.Write(rn, summary.mapped(func(text string) string {
		text = ui.Line(with.Withhold(hide.Replace(text)))
		if len(text) > longestPart {
			text = strings.ToValidUTF8(text[:longestPart], "") + "…"
		}
		return text
	}), ByAgentflow)
}

// An ending is the part of a run's last event that its task is told too. An
// agent's own messages are no part of it.
type ending struct {
	State, Reason string
	Changed       []string
	Checks        []struct {
		Command string
		Passed  bool
	}
	Commit *struct{ ID, Branch string }
	Report struct{ Kind, Summary, Risks, Next string }
}

func runSummary(r *run.Record) (s Summary, ok bool) {
	var (
		plan struct{ Title string }
		end  ending
	)
	// A recovery's account adds to the launcher's, if that got as far.
	var accounts []string
	if r.Last("ended", &end) {
		// What follows a colon may quote the worker's output, or a provider's answer.
		reason, _, _ := strings.Cut(end.Reason, ": ")
		accounts = append(accounts, end.State+": "+reason)
	}
	if r.Last("recovered", &end) {
		// This reason starts with what became of the task.
		parts := strings.SplitN(end.Reason, ": ", 3)
		accounts = append(accounts, "recovered: "+strings.Join(parts[:min(2, len(parts))], ": "))
	}
	if r.Task == "" || !r.Last("planned", &plan) || !r.Began() || len(accounts) == 0 {
		return s, false
	}
	s.Goal, s.Outcome = strings.TrimSuffix(r.Task+": "+plan.Title, ": "), strings.Join(accounts, "; ")
	if end.Report.Kind == "blocked" {
		s.Blockers = []string{end.Report.Summary}
	} else if end.Report.Summary != "" {
		s.Outcome += "; the worker says: " + end.Report.Summary
	}
	s.Evidence, s.Unresolved = end.evidence(), []string{end.Report.Risks, end.Report.Next}
	return s, true
}

func (e ending) evidence() (all []string) {
	if len(e.Changed) > 0 {
		all = append(all, "changed "+ui.Some(e.Changed, maxChanged))
	}
	// The checks stop at the first that fails, so the last ones say most.
	for _, c := range e.Checks[max(0, len(e.Checks)-maxChecks):] {
		all = append(all, fmt.Sprintf("`%s` %s", c.Command, map[bool]string{true: "passed", false: "failed"}[c.Passed]))
	}
	if c := e.Commit; c != nil {
		all = append(all, fmt.Sprintf("commit %.12s on %s", c.ID, c.Branch))
	}
	return all
}
