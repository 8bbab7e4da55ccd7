// Package task is the one model of the project's work: tasks, the edges between
// them, and what agentflow stores on them. It does no I/O. A tracker such as
// internal/workflow/beads reads a Graph, and every other package asks that Graph.
//
// Each Task holds its own edges. This epic has three children:
//
//	login            Type: Epic, After: schema
//	├── form         Parents: login
//	├── review       Parents: login, After: form, label stage:review
//	└── ci           Parents: login, After: review, label stage:ci
//
// Graph.Blockers says what a task waits for. Here review waits for form, and also for schema, because
// a child inherits what blocks its parent. The epic waits for schema and for its three children.
//
// A writer's task and its later corrections are committed to one branch. Together they are a Series,
// which is named by the id of its first task. Graph.Subjects says which series a task examines: for
// both review and ci, that is the series form.
//
// agentflow's own records are versioned keys in a task's Metadata: State, Link, Evidence, Decision and
// CI.
package task

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"agentflow/internal/run/runid"
)

// A Status is where a task stands in the tracker. A store may define further ones.
type Status string

// The statuses that agentflow reads or sets.
const (
	Open       Status = "open"
	InProgress Status = "in_progress"
	// Blocked means that a person must act. A task that only waits for other tasks is Open.
	Blocked Status = "blocked"
	// Deferred keeps a task out of the ready queue, and its dependents waiting.
	Deferred Status = "deferred"
	// Pinned is for a standing note. It is never work, and blocks no dependent.
	Pinned Status = "pinned"
	Closed Status = "closed"
)

// Blocking reports whether a task with this status makes its dependents wait.
func (s Status) Blocking() bool { return s != Closed && s != Pinned }

// The types of task that agentflow treats specially.
const (
	// Epic is a task whose work is done by its children.
	Epic = "epic"
	// Gate is a condition that a person or a timer resolves.
	Gate = "gate"
)

// A Task is one issue in the tracker. All of its text is untrusted.
type Task struct {
	ID, Title, Description, Acceptance string
	Design, Notes                      string
	Type, Assignee, CloseReason        string
	Status                             Status
	// Priority runs from 0, the most urgent, to 4.
	Priority int
	// Labels lacks the stage labels that DropInheritedStages removes. StageInDoubt is set if it kept one
	// that may or may not be meant for this task.
	Labels                       []string
	StageInDoubt                 bool
	Created, Updated, DeferUntil time.Time
	// Lease is the end of the lease that the tracker granted with a claim. See LeaseEnd.
	Lease time.Time
	// Await is what a Gate waits for, such as "human" or "timer".
	Await string
	// A task with one of these flags is never launched.
	Pinned, Ephemeral, Template bool

	// Parents are the tasks that this one is a child of.
	Parents []string
	// After are the tasks that must close first. Conditional repeats those of
	// them that this task is a fallback for, and so does not build on.
	After, Conditional []string
	// The task also waits for every child of each task in AfterChildren, and for
	// one child of each task in AfterAnyChild.
	AfterChildren, AfterAnyChild []string
	// Related holds the other ends of all remaining edges. They block nothing.
	Related []string

	// Comments are oldest first. A listing of the whole graph leaves them out.
	Comments []Comment
	// Metadata holds every key, including those that Link and Evidence were read from.
	Metadata map[string]json.RawMessage
	// MetadataMalformed is set if the stored metadata is not a JSON object.
	MetadataMalformed bool
	Link              Link
	Evidence          Evidence
	// Workers are the actors whose runs have claimed the task, however those runs ended.
	Workers []string
	// Invalid is why Link, Evidence or Workers could not be read. Such a task may not be
	// run or decided, and proves nothing.
	Invalid error
}

// String returns the id and the quoted title.
func (t Task) String() string { return fmt.Sprintf("%s %q", t.ID, t.Title) }

// Owner returns the assignee without the run id that a claim appends.
func (t Task) Owner() string {
	owner, _ := runid.SplitActor(t.Assignee)
	return owner
}

// Series returns the id of the series that holds this task's work, or the work that the task examines.
func (t Task) Series() string {
	if t.Link.Series != "" {
		return t.Link.Series
	}
	return t.ID
}

// Proved reports whether a run closed the task, and its Evidence is that run's.
// It is false after an exception, a close by hand, or a reopening.
func (t Task) Proved() bool {
	return t.Invalid == nil && t.Status == Closed && t.Evidence.Run != "" &&
		t.Assignee == t.Evidence.Actor+"/"+t.Evidence.Run
}

// NotWork describes the task, as in "a template", if it can never be
// launched. Otherwise it returns "".
func (t Task) NotWork() string {
	switch {
	case t.Pinned:
		return "a pinned issue"
	case t.Ephemeral:
		return "an ephemeral issue"
	case t.Template:
		return "a template"
	case slices.Contains([]string{Gate, "molecule", "merge-request", "rig", "agent", "role", "message"}, t.Type):
		return "an issue of type " + t.Type
	}
	return ""
}
