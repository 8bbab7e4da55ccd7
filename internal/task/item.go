// Package task is the scheduler's picture of the work graph: its items, what
// agentflow stores on them, and how they relate. It does no I/O.
package task

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// The statuses that the scheduler reads or sets.
const (
	Open       = "open"
	InProgress = "in_progress"
	Blocked    = "blocked"
	// Deferred keeps an item out of the ready queue, and its dependents waiting.
	Deferred = "deferred"
	Closed   = "closed"
)

// Epic is the type of an item whose work is its children's.
const Epic = "epic"

// The stages that agentflow gives to tasks, or treats in a way of its own.
const (
	StageCode      = "code"
	StageReview    = "review"
	StageDiagnosis = "diagnosis"
	StageCI        = "ci"
)

// The prefixes of the labels that route a task.
const (
	StagePrefix = "stage:"
	NeedsPrefix = "needs:"
)

// An Task is one issue, as a listing gives it: without its comments. All of its
// text is untrusted.
type Task struct {
	ID, Title, Description, Acceptance string
	Type, Status, Assignee             string
	CloseReason                        string
	// Priority runs from 0, the most urgent, to 4.
	Priority                            int
	Labels                              []string
	Created, Updated, DeferUntil, Lease time.Time
	// Parents are the items that it is a child of, and After those that block it.
	Parents, After []string
	// Metadata holds every key, also those that Link and Evidence were read from.
	Metadata map[string]json.RawMessage
	Link     Link
	Evidence Evidence
	// Invalid is why Link or Evidence could not be read. Such an item may not be
	// run or decided, and proves nothing.
	Invalid error
}

// Stage is the name in the item's stage label, or StageCode if it has none. An
// item with several is refused at its launch.
func (i Task) Stage() string {
	if stages := i.Stages(); len(stages) > 0 {
		return stages[0]
	}
	return StageCode
}

// Stages lists the names in all of the item's stage labels.
func (i Task) Stages() []string { return i.labelled(StagePrefix) }

// Needs lists the capabilities that a puller must cover.
func (i Task) Needs() []string { return i.labelled(NeedsPrefix) }

func (i Task) labelled(prefix string) (names []string) {
	for _, label := range i.Labels {
		if name, ok := strings.CutPrefix(label, prefix); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Line is the task on whose branch this item's work is, or is looked at.
func (i Task) Line() string {
	if i.Link.Line != "" {
		return i.Link.Line
	}
	return i.ID
}

// Proved reports whether a run closed the item, and its Evidence is that run's.
// It is false after an exception, a close by hand, or a reopening.
func (i Task) Proved() bool {
	return i.Invalid == nil && i.Status == Closed && i.Evidence.Run != "" && i.Assignee == i.Evidence.Actor+"/"+i.Evidence.Run
}
