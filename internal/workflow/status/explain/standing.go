package explain

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/runid"
	"agentflow/internal/task"
	"agentflow/launcher"
)

// Ready is the State of a task that could start now.
const Ready = "ready"

const nothingInTheWay = "nothing holds it up"

// A Need is why nothing will move until a person acts.
type Need string

// The needs.
const (
	Decision  Need = "decision"
	Blocked   Need = "blocked"
	DeadClaim Need = "dead-claim"
	CI        Need = "ci"
)

// A Standing is how a task stands if it waits for no other.
type Standing struct {
	State, Reason string
	Next          Request
	Need          Need
	// despiteWaits is set if it holds whatever the task waits for.
	despiteWaits bool
}

// A Request is advice, which leads up to a command that can be pasted, if there is one.
type Request struct{ Advice, Command string }

func (r Request) String() string {
	if r.Command == "" {
		return r.Advice
	}
	return r.Advice + ": " + r.Command
}

func (r Request) about(n Node) Request {
	return Request{fmt.Sprintf("for %v, %s", n, r.Advice), r.Command}
}

// Remedy takes apart the next step of a finding.
func Remedy(f finding.Finding) Request {
	for _, program := range []string{"agentflow ", "bd ", "rm "} {
		if advice, rest, ok := strings.Cut(f.Next, ": "+program); ok && !strings.Contains(rest, "; ") {
			return Request{advice, program + rest}
		}
	}
	return Request{Advice: f.Next}
}

func needs(need Need, state, reason string, next Request) Standing {
	return Standing{State: state, Reason: reason, Next: next, Need: need}
}

func (g graph) standing(d Detail) Standing {
	if s, ok := g.decision(d); ok {
		return s
	}
	id := ui.Word(d.ID)
	switch {
	case d.Status == launcher.StatusClosed:
		return needs("", d.Status, cmp.Or(d.CloseReason, "it was closed with no reason"), Request{"nothing; if there is more to do, run", "bd reopen " + id})
	case d.Status == launcher.StatusInProgress:
		return d.claim(g.now)
	case g.deferred(d.Node) && d.DeferUntil.After(g.now):
		return needs("", task.Deferred, "it is deferred until "+Stamp(d.DeferUntil), undefer(d.Node))
	case g.deferred(d.Node):
		return needs("", task.Deferred, "it is deferred, with no date", undefer(d.Node))
	case d.Type == "gate":
		return g.gate(d)
	case d.NotWork != "":
		return needs("", task.Blocked, "Beads does not offer "+d.NotWork+" as work", Request{"see to it yourself, and then run", "bd close " + id})
	case len(d.Invalid) > 0:
		return needs(Blocked, task.Blocked, d.Invalid[0].Problem, Remedy(d.Invalid[0]))
	case d.Item.IsCI():
		return g.ci(d)
	case d.Status == launcher.StatusBlocked:
		return g.blocked(d)
	case d.Status != launcher.StatusOpen && d.Status != task.Deferred:
		return needs("", d.Status, "its status is "+d.Status+", which no worker takes", Request{"if it is ready, run", "bd update " + id + " --status open"})
	}
	return g.ready(d)
}

func (g graph) blocked(d Detail) Standing {
	if s, ok := g.reviewed(d); ok {
		return s
	}
	d.Assignee = cmp.Or(d.Assignee, d.Last.Actor) // Whoever retries it becomes its writer.
	return needs(Blocked, d.Status, cmp.Or(d.Last.lacks(), "it was marked blocked, and no run has said why"),
		Request{cmp.Or(d.Last.request(), "read `bd show "+ui.Word(d.ID)+"`, and remove the cause") + "; then run", g.launch(d.Node) + " --retry"})
}

func (g graph) ready(d Detail) Standing {
	s := Standing{State: Ready, Reason: nothingInTheWay, Next: Request{"run", g.launch(d.Node)}}
	if d.Type == "epic" && len(g.children[d.ID]) > 0 {
		s.Reason = "all of its children are closed, so it is due a review"
		s.Next.Advice = "close it without one with `bd close " + ui.Word(d.ID) + "`, or run"
	}
	if link := d.Item.Link; link.FirstCallUntil.After(g.now) {
		s.Reason += "; " + link.FirstCall + ", who reviewed the work before, has first call until " + Stamp(link.FirstCallUntil)
	}
	if d.Last.Run != "" {
		s.Reason += "; " + d.Last.lacks()
	}
	return s
}

func (d Detail) claim(now time.Time) Standing {
	release := "bd unclaim " + ui.Word(d.ID) + " --if-assignee " + ui.Word(d.Assignee)
	switch {
	case d.Live:
		return needs("", d.Status, "run "+d.Run+" is working on it", Request{"wait for the run, which you can follow with", "agentflow runs logs -f " + d.Run})
	case d.Known:
		s := needs(DeadClaim, d.Status, "run "+d.Run+" claimed it, and its launcher is gone", Request{"run", "agentflow runs recover"})
		s.despiteWaits = true
		return s
	case d.Assignee == "":
		return needs("", d.Status, "it is marked in progress, and nobody holds it", Request{"if nobody is at work, run", "bd update " + ui.Word(d.ID) + " --status open"})
	case d.Lease.After(now):
		return needs("", d.Status, fmt.Sprintf("%s holds it, with a lease until %s", d.Assignee, Stamp(d.Lease)), Request{Advice: "ask " + d.owner() + " how it stands"})
	}
	s := needs("", d.Status, d.Assignee+" holds it, and is not renewing the claim", Request{"ask " + d.owner() + ", and if the work has stopped, run", release})
	if d.Expired {
		s.Need, s.despiteWaits = DeadClaim, true
	}
	return s
}

func (n Node) owner() string {
	actor, _ := runid.SplitActor(n.Assignee)
	return actor
}

// launch names the actor wherever another might be refused.
func (g graph) launch(n Node) string {
	command, actor := "agentflow launch "+ui.Word(n.ID), cmp.Or(n.owner(), n.Item.Link.FirstCall)
	if actor == "" && g.flow.Role(n.Item) == task.RoleReviewer {
		actor = Reviewer(g.flow, n.Item)
	}
	if actor == "" {
		return command
	}
	return command + " --actor " + ui.Word(actor)
}

// Reviewer names an actor who may run the review: its last one, if that has not
// since worked on what it looks at.
func Reviewer(g *task.Graph, review task.Task) string {
	actor := cmp.Or(review.Evidence.Actor, "reviewer")
	for n := 2; g.Wrote(actor, review); n++ {
		actor = fmt.Sprint("reviewer", n)
	}
	return actor
}

func undefer(n Node) Request {
	return Request{"wait, or end the deferral with", "bd update " + ui.Word(n.ID) + " --defer '' --status open"}
}

// Stamp spells a time alike on every machine.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (o Outcome) lacks() string {
	if o.Run == "" {
		return ""
	}
	return fmt.Sprintf("run %s left it without evidence: %s (checks: %s)", o.Run, o.Reason, cmp.Or(o.Checks, "none run"))
}

// request is the run's own next request, less the commands that it offers after that.
func (o Outcome) request() string {
	next := o.Next
	for {
		i := strings.LastIndex(next, "; to ")
		if i < 0 || !strings.Contains(next[i:], ": agentflow ") && !strings.HasPrefix(next[i:], "; to try again: ") {
			break
		}
		next = next[:i]
	}
	if next != "" && strings.HasPrefix(o.Reason, "the worker reports: ") {
		return fmt.Sprintf("consider the worker's request, %q", next)
	}
	return strings.Replace(next, "the run's record", "the record of run "+o.Run, 1)
}
