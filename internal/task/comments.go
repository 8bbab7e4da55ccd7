package task

import (
	"slices"
	"strings"
	"time"

	"agentflow/internal/run/report"
)

// A Comment is one comment on a task.
type Comment struct {
	Author, Text string
	// Created is set by the tracker.
	Created time.Time `json:"created_at"`
}

// HasComment reports whether the task has a comment with exactly this text.
func (t Task) HasComment(text string) bool {
	return slices.ContainsFunc(t.Comments, func(c Comment) bool { return c.Text == text })
}

// runDone is the state in the comment of a run that closed its task.
const runDone = "done"

// byRun parses a comment that a run wrote under its own name, ACTOR/RUN.
func (c Comment) byRun() (parsed RunComment, actor string, ok bool) {
	parsed, ok = ParseRunComment(c.Text)
	actor, signed := strings.CutSuffix(c.Author, "/"+parsed.Run)
	return parsed, actor, ok && signed
}

// Checkpoints returns the comments that look like a checkpoint and were added since
// the task was last closed. Their content is not checked.
func (t Task) Checkpoints() (found []string) {
	for _, c := range t.Comments {
		parsed, _, byRun := c.byRun()
		_, excepted := ParseException(c.Text)
		switch {
		case strings.HasPrefix(c.Text, report.Heading):
			found = append(found, c.Text)
		case byRun && parsed.State == runDone, excepted:
			found = nil
		}
	}
	return found
}

// An Attempt is what the comment of a run that left its task unfinished says.
type Attempt struct {
	Run, Actor              string
	Reason, Changed, Checks string
	// Request is what the run asks of a person, without the commands that it offers.
	Request string
	// FromWorker is set if Request is in the worker's own words.
	FromWorker bool
}

// These phrases mark the parts of a run's comment. Comments outlast the release
// that wrote them, so the phrases are a stored format and must not be reworded.
const (
	// WorkerReports starts the reason of a run whose worker said that it is blocked.
	WorkerReports = "the worker reports"
	// NoChecksRun is what a run that started no check says of its checks.
	NoChecksRun = "none run"
	// RunRecord is how a request refers to the record of the run that makes it.
	RunRecord = "the run's record"
	// TryAgain is the purpose of the Offer to run a task again.
	TryAgain = "try again"
	// AcceptChanges comes before a command that closes the task, so that no further run is needed.
	AcceptChanges = "; if they are right, close the task with: "

	offerStart = "; to "
)

// Offer returns the clause that adds a command to the end of a run's request, such as
// "; to try again: agentflow launch t-1".
func Offer(purpose, command string) string { return offerStart + purpose + ": " + command }

// withoutOffers removes the clauses that Offer added to the end of a request.
func withoutOffers(request string) string {
	for {
		at := strings.LastIndex(request, offerStart)
		if at < 0 || !strings.Contains(request[at:], ": agentflow ") && !strings.HasPrefix(request[at:], Offer(TryAgain, "")) {
			return request
		}
		request = request[:at]
	}
}

// LastAttempt reads the comment of the task's last run. The result is zero if no run
// has commented, or if the last one closed the task.
func (t Task) LastAttempt() Attempt {
	for _, comment := range slices.Backward(t.Comments) {
		c, actor, ok := comment.byRun()
		if !ok {
			continue
		}
		if c.State == runDone {
			break
		}
		a := Attempt{
			Run: c.Run, Actor: actor, Reason: c.Text(LineReason), Changed: c.Text(LineChanged),
			Checks: c.Text(LineChecks), Request: withoutOffers(c.Text(LineNext)),
		}
		a.FromWorker = c.WorkersRequest() != ""
		if !a.FromWorker {
			a.Request = strings.Replace(a.Request, RunRecord, "the record of run "+a.Run, 1)
		}
		return a
	}
	return Attempt{}
}
