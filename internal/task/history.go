package task

import (
	"strings"

	"agentflow/internal/run/report"
	"agentflow/internal/run/runid"
)

// A History is what a task's comments tell its next attempt.
type History struct {
	// Runs are the comments that launches and recoveries left, oldest first.
	Runs []RunComment
	// Remarks are the comments that no run wrote, and that were added after the first run began. They
	// are oldest first.
	Remarks []Comment
}

// History sorts the task's comments. It is empty if no run has claimed the task.
func (t Task) History() (h History) {
	state, _ := t.State()
	firstRun := state.Run
	for _, c := range t.Comments {
		if _, run := runid.SplitActor(c.Author); run != "" && (firstRun == "" || run < firstRun) {
			firstRun = run
		}
	}
	began := runid.Time(firstRun)
	for _, c := range t.Comments {
		parsed, _, isOutcome := c.byRun()
		_, run := runid.SplitActor(c.Author)
		switch {
		case isOutcome && parsed.State != CommentParked:
			h.Runs = append(h.Runs, parsed)
		case isOutcome, run != "", strings.HasPrefix(c.Text, report.Heading):
		// A run comments when it ends, so only the time shows that a remark was made while it ran.
		case len(h.Runs) > 0, !began.IsZero() && !c.Created.Before(began):
			h.Remarks = append(h.Remarks, c)
		}
	}
	return h
}

// Closed reports whether the run closed its task.
func (c *RunComment) Closed() bool { return c.State == runDone }

// RanChecks reports whether the run started a check.
func (c *RunComment) RanChecks() bool {
	checks := c.Text(LineChecks)
	return checks != "" && checks != NoChecksRun
}

// WorkersRequest returns what a worker that reported being blocked asked of a person, or "".
func (c *RunComment) WorkersRequest() string {
	if !strings.HasPrefix(c.Text(LineReason), WorkerReports+": ") {
		return ""
	}
	return withoutOffers(c.Text(LineNext))
}
