package explain

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workflow/holder"
)

// Ready is the State of a task that could start now.
const Ready = "ready"

// A Need is why nothing will move until a person acts.
type Need string

// The needs.
const (
	Decision  Need = "decision"
	Blocked   Need = "blocked"
	DeadClaim Need = "dead-claim"
	CI        Need = "ci"
	NoParent  Need = "no-parent"
)

// A Standing is a task's state, the reason for it and the next step, leaving aside the tasks that it
// waits for.
type Standing struct {
	// State is Ready, or a status.
	State  task.Status
	Reason string
	Next   Request
	Need   Need
	// remarks is the part of a ready task's Reason that stays true while the task waits.
	remarks string
	// despiteWaits is set if the standing applies even while the task waits for others.
	despiteWaits bool
}

// A Request is a next step for a person: advice, optionally followed by a command to paste.
type Request struct{ Advice, Command string }

func (r Request) String() string { return finding.Remedy(r).String() }

func (r Request) about(n task.Task) Request {
	return Request{fmt.Sprintf("for %v, %s", n, r.Advice), r.Command}
}

// unreadable returns the standing of a task whose labels or metadata have the faults in err.
func unreadable(err error) Standing {
	f := finding.From(err)[0]
	return needs(Blocked, task.Blocked, f.Problem, Request(finding.RemedyOf(f, err)))
}

func needs(need Need, state task.Status, reason string, next Request) Standing {
	return Standing{State: state, Reason: reason, Next: next, Need: need}
}

// standing returns how t stands, leaving aside the tasks that it waits for. held is
// the run that has claimed t.
func (b *Board) standing(t task.Task, held holder.Run) Standing {
	if s, ok := b.decision(t); ok {
		return s
	}
	id := ui.Word(t.ID)
	_, invalid := t.Validate()
	_, undecodable := t.Decision()
	invalid = errors.Join(invalid, t.Invalid, undecodable)
	switch {
	case t.Status == task.Closed && t.Invalid != nil:
		s := unreadable(t.Invalid)
		s.State = t.Status
		return s
	case t.Status == task.Closed:
		return needs("", t.Status, cmp.Or(t.CloseReason, "it was closed with no reason"), Request{"nothing; if there is more to do, run", "bd reopen " + id})
	case t.Status == task.InProgress:
		return claimed(t, held, b.now)
	case b.deferred(t) && t.DeferUntil.After(b.now):
		return needs("", task.Deferred, "it is deferred until "+Stamp(t.DeferUntil), undefer(t))
	case b.deferred(t):
		return needs("", task.Deferred, "it is deferred, with no date", undefer(t))
	case t.Type == task.Gate:
		return b.gate(t)
	case t.NotWork() != "":
		return needs("", task.Blocked, "Beads does not offer "+t.NotWork()+" as work", Request{"see to it yourself, and then run", "bd close " + id})
	case invalid != nil:
		return unreadable(invalid)
	case t.IsCI():
		return b.ci(t)
	case t.Status == task.Blocked:
		return b.blocked(t)
	case t.Status != task.Open && t.Status != task.Deferred:
		return needs("", t.Status, "its status is "+string(t.Status)+", which no worker takes", Request{"if it is ready, run", "bd update " + id + " --status open"})
	}
	return b.ready(t)
}

// blocked returns the standing of a task whose status is Blocked.
func (b *Board) blocked(t task.Task) Standing {
	if s, ok := b.reviewed(t); ok {
		return s
	}
	last := t.LastAttempt()
	advice := cmp.Or(last.Request, "read `bd show "+ui.Word(t.ID)+"`, and remove the cause")
	switch {
	case last.FromWorker:
		advice = fmt.Sprintf("consider the worker's request, %q; then run", last.Request)
	case strings.Contains(last.Request, task.AcceptChanges):
		advice += "; if not, run"
	default:
		advice += "; then run"
	}
	t.Assignee = cmp.Or(t.Assignee, last.Actor) // Whoever retries it becomes its writer.
	return needs(Blocked, t.Status, cmp.Or(whyUnfinished(last), "it was marked blocked, and no run has said why"),
		Request{advice, b.launch(t) + " --retry"})
}

// ready returns the standing of a task that can be launched once it waits for no other.
func (b *Board) ready(t task.Task) Standing {
	var remarks []string
	if link := t.Link; link.FirstCallUntil.After(b.now) {
		remarks = append(remarks, link.FirstCall+", who reviewed the work before, has first call until "+Stamp(link.FirstCallUntil))
	}
	if last := t.LastAttempt(); last.Run != "" {
		remarks = append(remarks, whyUnfinished(last))
	}
	s := Standing{State: Ready, Reason: "nothing holds it up", Next: Request{"run", b.launch(t)}, remarks: strings.Join(remarks, "; ")}
	if t.Type == task.Epic && len(b.graph.Children(t.ID)) > 0 {
		s.Reason = "all of its children are closed, so it is due a review"
		s.Next.Advice = "close it without one with `bd close " + ui.Word(t.ID) + "`, or run"
	}
	// A person knows of the tasks that they made, but expects a pull to take those that agentflow made.
	if len(t.Parents) == 0 && t.Link.Kind != "" && t.Link.Kind != task.Later && len(b.graph.Children(t.ID)) == 0 {
		s.Need, s.Reason = NoParent, fmt.Sprintf("this %s can start, but no pull finds a task without a parent", t.Link.Kind)
		s.Next.Advice = "give it a parent with `bd update " + ui.Word(t.ID) + " --parent EPIC`, or run"
	}
	if s.remarks != "" {
		s.Reason += "; " + s.remarks
	}
	return s
}

// claimed returns the standing of a task that is in progress.
func claimed(t task.Task, held holder.Run, now time.Time) Standing {
	release := "bd unclaim " + ui.Word(t.ID) + " --if-assignee " + ui.Word(t.Assignee)
	switch {
	case held.Live:
		return needs("", t.Status, "run "+held.ID+" is working on it", Request{"wait for the run, which you can follow with", "agentflow runs logs -f " + held.ID})
	case held.Local:
		s := needs(DeadClaim, t.Status, "run "+held.ID+" claimed it, and its launcher is gone", Request{"run", "agentflow runs recover"})
		s.despiteWaits = true
		return s
	case t.Assignee == "":
		return needs("", t.Status, "it is marked in progress, and nobody holds it", Request{"if nobody is at work, run", "bd update " + ui.Word(t.ID) + " --status open"})
	case t.LeaseEnd().After(now):
		return needs("", t.Status, fmt.Sprintf("%s holds it, with a lease until %s", t.Assignee, Stamp(t.LeaseEnd())), Request{Advice: "ask " + t.Owner() + " how it stands"})
	}
	s := needs("", t.Status, t.Assignee+" holds it, and is not renewing the claim", Request{"ask " + t.Owner() + ", and if the work has stopped, run", release})
	if t.ClaimExpired(now) {
		s.Need, s.despiteWaits = DeadClaim, true
	}
	return s
}

// launch returns the command that launches n. It names an actor if another one might be refused.
func (b *Board) launch(n task.Task) string {
	command, actor := "agentflow launch "+ui.Word(n.ID), cmp.Or(n.Owner(), n.Link.FirstCall)
	if actor == "" && b.graph.Role(n).Traits().NeedsVerdict {
		actor = Reviewer(b.graph, n)
	}
	if actor == "" {
		return command
	}
	return command + " --actor " + ui.Word(actor)
}

// Reviewer returns an actor who may run the review. That is its last reviewer, unless that actor has
// since worked on the series under review.
func Reviewer(g *task.Graph, review task.Task) string {
	actor := cmp.Or(review.Evidence.Actor, "reviewer")
	for n := 2; g.Wrote(actor, review); n++ {
		actor = fmt.Sprint("reviewer", n)
	}
	return actor
}

func undefer(n task.Task) Request {
	return Request{"wait, or end the deferral with", "bd update " + ui.Word(n.ID) + " --defer '' --status open"}
}

// Stamp formats a time in UTC, so that it reads the same on every machine.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// whyUnfinished says why an attempt did not close its task. It returns "" for a zero attempt.
func whyUnfinished(a task.Attempt) string {
	if a.Run == "" {
		return ""
	}
	return fmt.Sprintf("run %s left it without evidence: %s (checks: %s)", a.Run, a.Reason, cmp.Or(a.Checks, "none run"))
}
