package launcher

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"agentflow/internal/base/finding"
	"agentflow/internal/run"
	"agentflow/internal/run/report"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
	"agentflow/launcher/internal/review"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
)

var errCannotFile = errors.New("this launcher's tracker cannot file findings or tasks")

// reports receives what a worker sends with `agentflow report`. Between serve and
// stopServing, only the socket's goroutine may touch the inbox.
type reports struct {
	s           *session.Session
	inbox       triage.Inbox
	checkpoints *checkpoints
	activity    activity
	// stopServing closes the socket. It returns the worker's last report of done, blocked or approve.
	stopServing func() *report.Report
}

// activity is what the wait contract knows of a worker's reports while it runs.
type activity struct {
	// progress counts the reports that do not end the work.
	progress atomic.Int64
	// ended is set once the worker has reported done, blocked or approve.
	ended atomic.Bool
}

func (a *activity) note(kind string) {
	if report.IsEnding(kind) {
		a.ended.Store(true)
	} else {
		a.progress.Add(1)
	}
}

func newReports(ctx context.Context, s *session.Session, p plan, input review.Input, c *checkpoints) *reports {
	var filer taskFiler
	if p.task != nil {
		filer, _ = p.task.tracker.(taskFiler)
	}
	inbox := triage.Inbox{
		Task: p.Task, Run: s.Journal.ID, Reviewer: p.Job.Role.Traits().NeedsVerdict,
		Diagnosis: p.task != nil && p.task.Flow.Task.Link.Kind == task.Diagnosis,
		Graph: func() (*task.Graph, error) {
			if filer == nil {
				return nil, errCannotFile
			}
			return filer.Graph(ctx)
		},
		Keep: func(e report.Entry) error {
			if p.task != nil && filer == nil {
				return errCannotFile
			}
			return s.Journal.Intend(run.Reported.With(e))
		},
	}
	if p.plansGoal() {
		inbox.Goal = p.Task
	}
	for _, item := range input.Items {
		inbox.Saw = append(inbox.Saw, task.Work{Series: item.Subject.ID, Commit: item.Work.Commit})
	}
	return &reports{s: s, inbox: inbox, checkpoints: c, stopServing: func() *report.Report { return nil }}
}

func (r *reports) serve(listener net.Listener) {
	r.stopServing = report.ReceiveIf(listener, r.admit, r.activity.note)
}

// admit accepts a report, or returns what the worker must correct in it.
func (r *reports) admit(sent report.Report) error {
	if sent.Kind == report.Checkpoint {
		return r.checkpoints.accept(*sent.State)
	}
	if err := sent.CheckText(r.s.Secrets); err != nil {
		return err
	}
	return r.inbox.Admit(sent)
}

// finish closes the socket, and adds what the worker said to worker and to the result.
func (r *reports) finish(worker *verdict.Worker) {
	last := r.stopServing()
	entries := r.inbox.Entries
	// An approval that a later finding took back is no report.
	if last != nil && (last.Kind != report.Approve || r.inbox.Approved) {
		worker.Report = &Report{Kind: last.Kind, Summary: last.Summary, Risks: last.Risks, Next: last.Next}
	}
	worker.Approved, worker.Findings, worker.Reported = r.inbox.Approved, report.CountFindings(entries), len(entries)
	r.s.Result.Report, r.s.Result.Reported = worker.Report, entries
	if r.inbox.Task == "" && len(entries) > 0 {
		r.s.Report(finding.Finding{
			Code: finding.ReportsUnfiled, Problem: "what the worker reported was not filed, since this run has no task",
			Next: "create the tasks that you want with `bd create`, or launch a task next time",
		})
	}
}
