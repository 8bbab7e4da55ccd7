package beads

import (
	"cmp"
	"encoding/json"
	"time"

	"agentflow/internal/task"
)

// The types of edge that can make a task wait, as bd spells them.
const (
	blocks      = "blocks"
	conditional = "conditional-blocks"
	parentChild = "parent-child"
	waitsFor    = "waits-for"
)

// An issue is a task in bd's JSON.
type issue struct {
	ID          string          `json:"id"`
	Title       string          `json:"title"`
	Description string          `json:"description"`
	Acceptance  string          `json:"acceptance_criteria"`
	Design      string          `json:"design"`
	Notes       string          `json:"notes"`
	Status      task.Status     `json:"status"`
	Type        string          `json:"issue_type"`
	Assignee    string          `json:"assignee"`
	CloseReason string          `json:"close_reason"`
	Priority    int             `json:"priority"`
	Created     time.Time       `json:"created_at"`
	Updated     time.Time       `json:"updated_at"`
	DeferUntil  time.Time       `json:"defer_until"`
	Lease       time.Time       `json:"lease_expires_at"`
	Await       string          `json:"await_type"`
	Pinned      bool            `json:"pinned"`
	Ephemeral   bool            `json:"ephemeral"`
	Template    bool            `json:"is_template"`
	Labels      []string        `json:"labels"`
	Metadata    json.RawMessage `json:"metadata"`

	Dependencies []dependency `json:"dependencies"`
	// Only `bd show` gives Dependents and Comments. A listing gives CommentCount.
	Dependents   []dependency   `json:"dependents"`
	Comments     []task.Comment `json:"comments"`
	CommentCount *int           `json:"comment_count"`
	// BlockedBy comes from `bd blocked`.
	BlockedBy []string `json:"blocked_by"`
}

// A dependency is one edge. `bd show` gives the issue at the other end and a
// Relation. A listing gives On, EdgeType, and the edge's own Metadata.
type dependency struct {
	issue
	Relation string `json:"dependency_type"`
	On       string `json:"depends_on_id"`
	EdgeType string `json:"type"`
}

// task converts the issue to the model that all other code uses.
func (i issue) task() task.Task {
	t := task.Task{
		ID: i.ID, Title: i.Title, Description: i.Description, Acceptance: i.Acceptance, Design: i.Design, Notes: i.Notes,
		Type: i.Type, Status: i.Status, Assignee: i.Assignee, CloseReason: i.CloseReason, Priority: i.Priority,
		Labels: i.Labels, Created: i.Created, Updated: i.Updated, DeferUntil: i.DeferUntil, Lease: i.Lease,
		Await: i.Await, Pinned: i.Pinned, Ephemeral: i.Ephemeral, Template: i.Template, Comments: i.Comments,
	}
	t.SetMetadata(i.Metadata)
	for _, d := range i.Dependencies {
		switch id, kind := cmp.Or(d.On, d.ID), cmp.Or(d.EdgeType, d.Relation); {
		case kind == blocks:
			t.After = append(t.After, id)
		case kind == conditional:
			t.After, t.Conditional = append(t.After, id), append(t.Conditional, id)
		case kind == parentChild:
			t.Parents = append(t.Parents, id)
		case kind == waitsFor && d.anyChild():
			t.AfterAnyChild = append(t.AfterAnyChild, id)
		case kind == waitsFor:
			t.AfterChildren = append(t.AfterChildren, id)
		default:
			t.Related = append(t.Related, id)
		}
	}
	return t
}

// anyChild reports whether one closed child satisfies a waits-for edge. A listing
// gives the edge's metadata as JSON inside a string.
func (d dependency) anyChild() bool {
	var text string
	var metadata struct{ Gate string }
	return json.Unmarshal(d.Metadata, &text) == nil && json.Unmarshal([]byte(text), &metadata) == nil &&
		metadata.Gate == "any-children"
}

// neighbours returns the small graph that `bd show` reveals: the issue, its
// dependencies and its children. It lacks the edges of those other tasks.
func (i issue) neighbours() *task.Graph {
	tasks := []task.Task{i.task()}
	for _, d := range i.Dependencies {
		d.Dependencies = nil
		tasks = append(tasks, d.task())
	}
	for _, d := range i.Dependents {
		if d.Relation == parentChild {
			d.Dependencies = []dependency{{On: i.ID, EdgeType: parentChild}}
			tasks = append(tasks, d.task())
		}
	}
	return task.NewGraph(tasks)
}
