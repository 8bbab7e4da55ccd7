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
	// Link is stored if it has a Kind. Its Origin also gets a discovered-from edge,
	// unless the two are joined already.
	Link Link
	// CloseReason is for a task that is imported as Closed.
	CloseReason string
	// Metadata holds further keys, such as owns.
	Metadata map[string]any
}

// DerivedID names the one task of this kind that origin and key give rise to,
// with the prefix of origin's store. Everyone who derives it gets the same id,
// and bd lets only one of them create it.
func DerivedID(origin string, kind Kind, key ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", origin, key))
	return fmt.Sprintf("%s%s%x", origin[:strings.LastIndex(origin, "-")+1], kind, sum[:5])
}

// A Change is one write to a task. A zero field leaves the stored value alone.
type Change struct {
	Status            Status
	Description, Type string
	// Label is added to the task's.
	Label    string
	Assignee *string
	// Metadata replaces these keys, and leaves the others alone.
	Metadata map[string]any
}

// ErrStale means that a task changed hands or status after it was read.
var ErrStale = errors.New("the task changed after it was read")
