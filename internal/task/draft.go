package task

import "errors"

// A Draft is a task to create, together with its edges.
type Draft struct {
	// ID makes the creation safe to repeat. See DerivedID.
	ID                             string
	Title, Description, Acceptance string
	// Type is "task", and Status is Open, unless they are set.
	Type, Assignee string
	Status         Status
	Priority       int
	Labels         []string
	// Parent and After are as in a Task.
	Parent string
	After  []string
	// Link is stored if it has a Kind. The task also gets a discovered-from edge to Link.Origin,
	// unless another edge already joins the two.
	Link Link
	// CloseReason is for a task that is imported as Closed.
	CloseReason string
	// Metadata holds further keys, such as owns.
	Metadata map[string]any
}

// A Change is one write to a task. A zero field leaves the stored value alone.
type Change struct {
	Status            Status
	Description, Type string
	Assignee          *string
	// Metadata replaces these keys, and leaves the others alone.
	Metadata map[string]any
}

// ErrStale means that a task's assignee or status changed after the task was read.
var ErrStale = errors.New("the task changed after it was read")
