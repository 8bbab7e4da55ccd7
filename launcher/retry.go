package launcher

import (
	"slices"
	"strings"

	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/launcher/internal/brief"
	"agentflow/launcher/internal/session"
)

// recallAttempts returns what the brief says of the task's earlier attempts. It uses the comments that
// were read with the task, and this machine's records. It never calls the tracker.
func recallAttempts(s *session.Session, p plan) brief.Retry {
	if p.task == nil {
		return brief.Retry{}
	}
	runs := p.earlierRuns(s.StateDir)
	if len(runs) == 0 {
		return brief.Retry{}
	}
	withFailures := func(c task.RunComment) *brief.EarlierRun {
		return &brief.EarlierRun{RunComment: c, Failures: p.recordOf(s.StateDir, c.Run).FailedChecks}
	}
	retry := brief.Retry{
		Attempt: p.task.attemptsUsed + 1, Runs: len(runs), Last: withFailures(runs[len(runs)-1]),
		Remarks: p.task.Flow.History.Remarks, Secrets: s.Secrets,
	}
	// An interruption or an outage must not hide the failure that came before it.
	for at, c := range slices.Backward(runs) {
		if c.Closed() || c.RanChecks() {
			if !c.Closed() && at < len(runs)-1 {
				retry.Checked = withFailures(c)
			}
			break
		}
	}
	return retry
}

// earlierRuns returns the account of each earlier run of the task, oldest first. If the task lacks the
// comment of its last run, the account comes from that run's record, or holds only the run's id.
func (p plan) earlierRuns(stateDir string) []task.RunComment {
	runs, last := p.task.Flow.History.Runs, p.task.LastRun
	if last == "" || slices.ContainsFunc(runs, func(c task.RunComment) bool { return c.Run == last }) {
		return runs
	}
	account := task.RunComment{Run: last}
	switch record := p.recordOf(stateDir, last); {
	case record.Refused():
		return runs
	case record.Outcome != nil:
		if journalled, ok := task.ParseRunComment(record.Outcome.Comment); ok {
			account = journalled
		}
	}
	return append(slices.Clip(runs), account)
}

// recordOf returns what this machine knows of one of the task's runs. The result is zero if the run was
// on another machine, or has been pruned. Anyone can name a run on a task, so the result is also zero
// for a run of another task or project.
func (p plan) recordOf(stateDir, runID string) run.State {
	if !runid.Valid(runID) {
		return run.State{}
	}
	record, err := run.Open(stateDir, runID)
	if err != nil || record.Task != p.Task || record.Workspace != p.Job.Workspace {
		return run.State{}
	}
	return record.State()
}

// noteFailedCheck journals the end of a failed check's output, for the task's next attempt.
func noteFailedCheck(s *session.Session, p plan, check Check, output string) {
	if p.task == nil {
		return
	}
	var plain strings.Builder
	escaper := ui.Escaper{To: &plain}
	_, _ = escaper.Write([]byte(output)) // A Builder does not fail.
	_ = escaper.Flush()
	s.Note(run.CheckOutput.With(run.CheckFailure{Check: check, Output: plain.String()}))
}
