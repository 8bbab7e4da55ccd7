package task

import (
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/ui"
)

// An Exception is a person's decision to close a task without its evidence. It is
// stored as the task's close reason, and repeated in a comment.
type Exception struct{ By, Why, Waived string }

// The parts of the stored format. A run's close reason starts with "Changed:", so
// no worker's text can pose as an exception.
const (
	exceptionStart  = "Exception (agentflow 1) by "
	exceptionWhy    = ". Why: "
	exceptionWaived = "; Waived: "
)

// Format returns the stored text, which is one line.
func (e Exception) Format() string {
	return ui.Line(exceptionStart + e.By + exceptionWhy + e.Why + exceptionWaived + e.Waived)
}

// ParseException reads what Format wrote. It reports false for any other text.
func ParseException(text string) (e Exception, ok bool) {
	text, ok = strings.CutPrefix(text, exceptionStart)
	if !ok {
		return e, false
	}
	text, e.Waived, _ = strings.Cut(text, exceptionWaived)
	e.By, e.Why, _ = strings.Cut(text, exceptionWhy)
	return e, true
}

// Excepted reports whether an exception closed the task.
func (t Task) Excepted() bool {
	_, ok := ParseException(t.CloseReason)
	return ok && t.Status == Closed
}

// Exceptions describes each task that t has an edge to, and that an exception closed.
func (g *Graph) Exceptions(t Task) (found []string) {
	for _, id := range slices.Concat(t.After, t.AfterChildren, t.AfterAnyChild, t.Parents, t.Related) {
		if other, _ := g.whole.Get(id); other.Excepted() {
			found = append(found, fmt.Sprintf("%v: %s", other, other.CloseReason))
		}
	}
	return found
}
