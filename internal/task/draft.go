package task

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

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

// DerivedID returns a deterministic id for the task of this kind that origin and key give rise to. The
// id has the same prefix as origin. If several processes derive the id at once, bd lets only one of
// them create the task.
func DerivedID(origin string, kind Kind, key ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", origin, key))
	return fmt.Sprintf("%s%s%x", origin[:strings.LastIndex(origin, "-")+1], kind, sum[:5])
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
