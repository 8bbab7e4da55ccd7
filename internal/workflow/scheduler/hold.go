package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/task"
)

// A holdKind is why a pull does not take a task, in the order in which an idle
// pull lists them.
type holdKind int

const (
	notHeld holdKind = iota
	backingOff
	passedOver
	lacksCapability
	othersWork
	firstCall
	ownWork
	undecided
	parked
	inProgress
	waiting
	beyondLimit
)

// A hold's text follows the task's name. until is set if the pull should wait for it.
type hold struct {
	kind  holdKind
	text  string
	until time.Time
}

// hold judges a task that is ready.
func (q *queue) hold(v view, i task.Task) hold {
	for _, judge := range []func(view, task.Task) hold{q.notOurs, q.notWork, q.notAgain, q.notYet} {
		if h := judge(v, i); h.kind != notHeld {
			return h
		}
	}
	return hold{}
}

func (q *queue) notOurs(v view, i task.Task) hold {
	f := q.filter
	switch owner, missing := i.Owner(), q.missing(i); {
	case owner != "" && owner != f.Actor && i.Assignee != f.Actor:
		return hold{kind: othersWork, text: "is assigned to " + owner}
	case len(missing) > 0:
		return hold{kind: lacksCapability, text: "needs " + strings.Join(missing, " and ")}
	case i.Link.FirstCall != "" && i.Link.FirstCall != f.Actor && i.Link.FirstCallUntil.After(v.now):
		return hold{kind: firstCall, text: fmt.Sprintf("is kept for %s until %s", i.Link.FirstCall, stamp(i.Link.FirstCallUntil))}
	}
	return hold{}
}

func (q *queue) missing(i task.Task) []string {
	return slices.DeleteFunc(i.Needs(), func(need string) bool { return slices.Contains(q.filter.Capabilities, need) })
}

// notWork holds back what bd offers, and a launch would refuse or must not be given.
func (q *queue) notWork(v view, i task.Task) hold {
	switch {
	case i.Invalid != nil:
		return hold{kind: passedOver, text: "cannot be read: " + i.Invalid.Error()}
	case i.Link.Kind == task.Finding, i.Link.Kind == task.Proposal && i.Approval() != task.ApprovalGiven:
		return hold{kind: undecided, text: fmt.Sprintf("is a %s that is not approved as work", i.Link.Kind)}
	case len(v.graph.Blockers(i.ID, v.now).Only(task.OpenChild)) > 0:
		return hold{kind: waiting, text: "waits for its children"}
	case i.Type == task.Epic && len(v.graph.Children(i.ID)) == 0:
		return hold{kind: waiting, text: "has no children to review"}
	case task.StageRole(q.filter.Stage).Traits().NeedsVerdict && v.graph.Wrote(q.filter.Actor, i):
		return hold{kind: ownWork, text: "is a review of work by " + q.filter.Actor}
	}
	return hold{}
}

// notAgain holds back what this pull has had enough of.
func (q *queue) notAgain(_ view, i task.Task) hold {
	t := q.tried[i.ID]
	switch {
	case t != nil && t.running:
		return hold{kind: inProgress, text: "is being launched"}
	case t != nil && t.passed != "" && !q.mayRepeat(t, i):
		return hold{kind: passedOver, text: "was passed over: " + t.passed}
	case (t == nil || !t.worked) && q.full():
		return hold{kind: beyondLimit, text: "is beyond --max-tasks"}
	}
	return hold{}
}

// notYet holds back a task that is backing off after a failed attempt. It counts from
// the task's last change, which every machine and
// every later pull can see. A change in the future is another machine's clock.
func (q *queue) notYet(v view, i task.Task) hold {
	used := stateOf(i).Attempts
	if used <= 0 || i.Updated.After(v.now.Add(time.Minute)) {
		return hold{}
	}
	pause := q.backoff
	for n := 1; n < used && pause < longestBackoff; n++ {
		pause = min(2*pause, longestBackoff)
	}
	if until := i.Updated.Add(pause); until.After(v.now) {
		return hold{backingOff, fmt.Sprintf("backs off after attempt %d, until %s", used, stamp(until)), until}
	}
	return hold{}
}

func unfinished(i task.Task) bool { return i.Status != task.Closed }

// waits reports whether bd would leave i out of its ready list. bd lists a task with open children.
func waits(v view, i task.Task) bool {
	return len(v.graph.Blockers(i.ID, v.now).Without(task.OpenChild, task.UnknownDependency)) > 0
}

func stamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
