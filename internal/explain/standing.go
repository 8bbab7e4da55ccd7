package explain

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"agentflow/internal/record"
	"agentflow/internal/ui"
	"agentflow/launcher"
)

const (
	ready           = "ready"
	nothingInTheWay = "nothing holds it up"
)

// standing is how a task stands if it waits for no other.
func (g graph) standing(d Detail) (state, reason, next string) {
	id := ui.Word(d.ID)
	switch {
	case d.Status == launcher.StatusClosed:
		return d.Status, cmp.Or(d.CloseReason, "it was closed with no reason"), "nothing; if there is more to do, run: bd reopen " + id
	case d.Status == launcher.StatusInProgress:
		reason, next = d.claim(g.now)
		return d.Status, reason, next
	case g.deferred(d.Node) && d.DeferUntil.After(g.now):
		return "deferred", "it is deferred until " + stamp(d.DeferUntil), undefer(d.Node)
	case g.deferred(d.Node):
		return "deferred", "it is deferred, with no date", undefer(d.Node)
	case d.Type == "gate":
		return launcher.StatusBlocked, "it is a gate that nobody has resolved", "once its condition holds, run: bd gate resolve " + id
	case d.NotWork != "":
		return launcher.StatusBlocked, "Beads does not offer " + d.NotWork + " as work", "see to it yourself, and then run: bd close " + id
	case len(d.Invalid) > 0:
		return launcher.StatusBlocked, d.Invalid[0].Problem, d.Invalid[0].Next
	case d.Status == launcher.StatusBlocked:
		return d.Status, cmp.Or(d.Last.lacks(), "it was marked blocked, and no run has said why"),
			cmp.Or(d.Last.request(), "read `bd show "+id+"`, and remove the cause") + "; then run: " + d.launch() + " --retry"
	case d.Status != launcher.StatusOpen && d.Status != "deferred":
		return d.Status, "its status is " + d.Status + ", which no worker takes", "if it is ready, run: bd update " + id + " --status open"
	case d.Type == "epic" && len(g.children[d.ID]) > 0:
		return ready, "all of its children are closed", "if nothing is left to do, run: bd close " + id
	case d.Last.Run != "":
		return ready, nothingInTheWay + "; " + d.Last.lacks(), "run: " + d.launch()
	}
	return ready, nothingInTheWay, "run: " + d.launch()
}

func (d Detail) claim(now time.Time) (reason, next string) {
	release := "bd unclaim " + ui.Word(d.ID) + " --if-assignee " + ui.Word(d.Assignee)
	switch {
	case d.Live:
		return "run " + d.Run + " is working on it", "wait for the run, which you can follow with: agentflow runs logs -f " + d.Run
	case d.Known:
		return "run " + d.Run + " claimed it, and its launcher is gone", "run: agentflow runs recover"
	case d.Assignee == "":
		return "it is marked in progress, and nobody holds it", "if nobody is at work, run: bd update " + ui.Word(d.ID) + " --status open"
	case d.Lease.After(now):
		return fmt.Sprintf("%s holds it, with a lease until %s", d.Assignee, stamp(d.Lease)), "ask " + d.owner() + " how it stands"
	}
	return d.Assignee + " holds it, and is not renewing the claim", "ask " + d.owner() + ", and if the work has stopped, run: " + release
}

func (n Node) owner() string {
	actor, _ := record.SplitActor(n.Assignee)
	return actor
}

// launch names the actor, since anyone else would be refused.
func (n Node) launch() string {
	if n.Assignee == "" {
		return "agentflow launch " + ui.Word(n.ID)
	}
	return "agentflow launch " + ui.Word(n.ID) + " --actor " + ui.Word(n.owner())
}

func undefer(n Node) string {
	return "wait, or end the deferral with: bd update " + ui.Word(n.ID) + " --defer '' --status open"
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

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
		if i < 0 || !strings.Contains(next[i:], ": agentflow ") {
			break
		}
		next = next[:i]
	}
	if next != "" && strings.HasPrefix(o.Reason, "the worker reports: ") {
		return fmt.Sprintf("consider the worker's request, %q", next)
	}
	return strings.Replace(next, "the run's record", "the record of run "+o.Run, 1)
}
