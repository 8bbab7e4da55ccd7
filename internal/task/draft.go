package task

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

// A Draft is an item to create, together with its edges.
type Draft struct {
	// ID makes the creation safe to repeat. See DerivedID.
	ID                             string
	Title, Description, Acceptance string
	// Type is "task", and Status Open, unless they are set.
	Type, Status, Assignee string
	Priority               int
	Labels                 []string
	// Parent and After are as in an Item.
	Parent string
	After  []string
	// Link is stored if it has a Kind. Its Origin also gets a discovered-from edge,
	// unless the two are joined already.
	Link Link
	// CloseReason is for an item that is imported as Closed.
	CloseReason string
	// Metadata holds further keys, such as owns.
	Metadata map[string]any
}

// DerivedID names the one item of this kind that origin and key give rise to,
// with the prefix of origin's store. Everyone who derives it gets the same id,
// and bd lets only one of them create it.
func DerivedID(origin string, kind Kind, key ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", origin, key))
	return fmt.Sprintf("%s%s%x", origin[:strings.LastIndex(origin, "-")+1], kind, sum[:5])
}

// A Change is one write to an item. What is zero stays as it is.
type Change struct {
	Status, Description, Type string
	// Label is added to the item's.
	Label    string
	Assignee *string
	// Metadata replaces these keys, and leaves the others alone.
	Metadata map[string]any
}

// ErrStale means that an item changed hands or status after it was read.
var ErrStale = errors.New("the task changed after it was read")
