package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agentflow/internal/task"
)

// A holdKind is a reason why a pull does not take a task. An idle pull lists the reasons in this
// order.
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

// A hold says why a pull does not take a task. text is written to follow the task's name. until is set
// if the hold ends at a time that the pull should wait for.
type hold struct {
	kind  holdKind
	text  string
	until time.Time
}

// hold returns why the pull does not take a ready task, or the zero hold if it may take the task.
func (q *queue) hold(v view, t task.Task) hold {
	for _, judge := range []func(view, task.Task) hold{q.notOurs, q.notWork, q.notAgain, q.notYet} {
		if h := judge(v, t); h.kind != notHeld {
			return h
		}
	}
	return hold{}
}

func (q *queue) notOurs(v view, t task.Task) hold {
	f := q.filter
	switch owner, missing := t.Owner(), q.missing(t); {
	case owner != "" && owner != f.Actor && t.Assignee != f.Actor:
		return hold{kind: othersWork, text: "is assigned to " + owner}
	case len(missing) > 0:
		return hold{kind: lacksCapability, text: "needs " + strings.Join(missing, " and ")}
	case t.Link.FirstCall != "" && t.Link.FirstCall != f.Actor && t.Link.FirstCallUntil.After(v.now):
		return hold{kind: firstCall, text: fmt.Sprintf("is kept for %s until %s", t.Link.FirstCall, stamp(t.Link.FirstCallUntil))}
	}
	return hold{}
}

func (q *queue) missing(t task.Task) []string {
	return slices.DeleteFunc(t.Needs(), func(need string) bool { return slices.Contains(q.filter.Capabilities, need) })
}

// notWork holds back a task that bd offers, but that a launch would refuse or must not run.
func (q *queue) notWork(v view, t task.Task) hold {
	switch {
	case t.Invalid != nil:
		return hold{kind: passedOver, text: "cannot be read: " + t.Invalid.Error()}
	case t.Link.Kind == task.Finding, t.Link.Kind == task.Proposal && t.Approval() != task.ApprovalGiven:
		return hold{kind: undecided, text: fmt.Sprintf("is a %s that is not approved as work", t.Link.Kind)}
	case len(v.graph.OpenChildren(t.ID)) > 0:
		return hold{kind: waiting, text: "waits for its children"}
	case t.Type == task.Epic && len(v.graph.Children(t.ID)) == 0:
		return hold{kind: waiting, text: "has no children to review"}
	case task.StageRole(q.filter.Stage).Traits().NeedsVerdict && v.graph.Wrote(q.filter.Actor, t):
		return hold{kind: ownWork, text: "is a review of work by " + q.filter.Actor}
	}
	return hold{}
}

// notAgain holds back a task that this pull is running or has passed over, or that would exceed
// --max-tasks.
func (q *queue) notAgain(_ view, t task.Task) hold {
	past := q.tried[t.ID]
	switch {
	case past != nil && past.running:
		return hold{kind: inProgress, text: "is being launched"}
	case past != nil && past.passed != "" && !q.mayRepeat(past, t):
		return hold{kind: passedOver, text: "was passed over: " + past.passed}
	case (past == nil || !past.worked) && q.full():
		return hold{kind: beyondLimit, text: "is beyond --max-tasks"}
	}
	return hold{}
}

// notYet holds back a task that is backing off after a failed attempt. The back-off counts from the
// task's last update, which every machine and every later pull can see. An update more than a minute
// in the future comes from a wrong clock, and is ignored.
func (q *queue) notYet(v view, t task.Task) hold {
	used := stateOf(t).Attempts
	if used <= 0 || t.Updated.After(v.now.Add(time.Minute)) {
		return hold{}
	}
	pause := q.backoff
	for n := 1; n < used && pause < longestBackoff; n++ {
		pause = min(2*pause, longestBackoff)
	}
	if until := t.Updated.Add(pause); until.After(v.now) {
		return hold{backingOff, fmt.Sprintf("backs off after attempt %d, until %s", used, stamp(until)), until}
	}
	return hold{}
}

func unfinished(t task.Task) bool { return t.Status != task.Closed }

// waits reports whether bd would leave t out of its ready list. bd lists a task with open children.
func waits(v view, t task.Task) bool {
	return len(v.graph.Blockers(t.ID, v.now).Without(task.OpenChild, task.UnknownDependency)) > 0
}

func stamp(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }
