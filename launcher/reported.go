package launcher

import (
	"context"
	"errors"
	"fmt"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/report"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
)

var errCannotFile = errors.New("this launcher's tracker cannot file findings or tasks")

// openInbox comes before the report socket is served, whose goroutine has the
// inbox until that is closed.
func (l *launch) openInbox(ctx context.Context) {
	store, canFile := l.tracker.(triage.Store)
	l.inbox = triage.Inbox{
		Task: l.Task, Run: l.record.ID, Reviewer: l.job.Role == task.RoleReviewer, Diagnosis: l.mayCallForFix(),
		Graph: func() (*task.Graph, error) {
			if !canFile {
				return nil, errCannotFile
			}
			return store.Graph(ctx)
		},
		Keep: func(e report.Entry) error {
			if l.task != nil && !canFile {
				return errCannotFile
			}
			return l.record.Intend(triage.Event, e)
		},
	}
	if l.plansGoal() {
		l.inbox.Goal = l.Task
	}
	for _, g := range l.given {
		l.inbox.Saw = append(l.inbox.Saw, task.Work{Line: g.subject.Line, Commit: g.work.Commit})
	}
}

func (l *launch) plansGoal() bool {
	return l.task != nil && l.job.Role == task.RolePlanner && l.task.Flow.Item.IsGoal()
}

// leavesGoalOpen reports whether the task is an epic, or has just become one. A
// plan does not reach a goal, so closing it would release what waits for that.
func (l *launch) leavesGoalOpen(v verdict) bool {
	return l.plansGoal() && (len(l.result.Reported) > 0 || v.state == Done && l.task.Flow.Item.Type == task.Epic)
}

func (l *launch) mayCallForFix() bool {
	return l.task != nil && l.task.Flow.Item.Link.Kind == task.Diagnosis
}

// closeInbox comes once the report socket is closed.
func (l *launch) closeInbox(e *evidence) {
	if e.report != nil && e.report.Kind == report.Approve && !l.inbox.Approved {
		e.report = nil
	}
	l.result.Report, l.result.Reported = e.report, l.inbox.Entries
	e.approved, e.findings, e.reported = l.inbox.Approved, report.CountFindings(l.inbox.Entries), len(l.inbox.Entries)
	if l.task == nil && e.reported > 0 {
		l.result.Findings = append(l.result.Findings, finding.Finding{
			Code: finding.ReportsUnfiled, Problem: "what the worker reported was not filed, since this run has no task",
			Next: "create the tasks that you want with `bd create`, or launch a task next time",
		})
	}
}

// file comes before the claim ends, so that nobody decides on a part of what the
// run reported. It files nothing twice.
func (l *launch) file(ctx context.Context, c Claim) error {
	if len(l.result.Reported) == 0 {
		return nil
	}
	store, ok := l.tracker.(triage.Store)
	if !ok {
		return errCannotFile
	}
	actor, _ := runid.SplitActor(c.Actor)
	return triage.File(context.WithoutCancel(ctx), store, c.Task.ID, actor, c.Run, l.result.Reported)
}

func (l *launch) hasFindings() bool { return report.CountFindings(l.result.Reported) > 0 }

// toDecide is the next request for what the run reported, or "".
func (l *launch) toDecide() string {
	switch reported := l.result.Reported; {
	case len(reported) == 0:
		return ""
	case reported[0].ID == task.DerivedID(l.Task, task.Fix):
		return "have the writer pull the fix, " + reported[0].ID
	}
	return "decide what was reported: agentflow review list " + ui.Word(l.Task)
}

// reportedLines are for the run's comment.
func (l *launch) reportedLines() (lines []string) {
	for _, e := range l.result.Reported {
		lines = append(lines, fmt.Sprintf("Reported: %s %s %q", e.Kind(), e.ID, e.Title()))
	}
	return lines
}

// awaitsDecision refuses a finding, a proposal that nobody has accepted, and a
// review with findings that are not out of the way.
func awaitsDecision(t Task) error {
	i := t.Flow.Item
	d, err := i.Decision()
	f := finding.Finding{Code: finding.TaskUndecided, Next: "see what to decide with: agentflow review list " + ui.Word(t.ID)}
	switch {
	case err != nil, t.Status == StatusClosed:
		return err
	case i.Link.Kind == task.Finding:
		f.Problem = "is a finding, which a person decides and nobody runs"
	case i.Undecided(), d.Choice != "" && d.Choice != task.Accept:
		f.Problem = "is a proposal that nobody has accepted"
	case t.Flow.OpenFindings > 0:
		f.Problem = "has findings that a person must decide first"
	default:
		return nil
	}
	f.Problem = fmt.Sprintf("task %s (%s) %s", t.ID, t.Title, f.Problem)
	return f
}
