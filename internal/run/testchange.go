package run

import (
	"fmt"

	"agentflow/internal/base/ui"
)

// What can become of a file of tests.
const (
	TestsChanged = "changed"
	TestsDeleted = "deleted"
	TestsRenamed = "renamed"
)

// A TestChange is a file with tests that the base has, and that the work did not leave as it was.
type TestChange struct {
	Path string `json:"path"`
	// Change is TestsChanged, TestsDeleted or TestsRenamed. To is the new path of a renamed file.
	Change string `json:"change"`
	To     string `json:"to,omitempty"`
	// Removed names the first tests that are gone from the file, and Skipped the first that are newly skipped.
	Removed []string `json:"removed,omitempty"`
	Skipped []string `json:"skipped,omitempty"`
}

// String returns the change in one line. It may hold untrusted text.
func (c TestChange) String() string {
	const named = 5
	text := c.Change
	if c.To != "" {
		text += " to " + c.To
	}
	if len(c.Removed) > 0 {
		text += "; removed " + ui.Some(c.Removed, named)
	}
	if len(c.Skipped) > 0 {
		text += "; skipped " + ui.Some(c.Skipped, named)
	}
	return fmt.Sprintf("%s (%s)", c.Path, text)
}

// TestChanges are the changes that one piece of work made to existing tests.
type TestChanges struct {
	// Files holds the first changes. Those that lose tests come first.
	Files []TestChange `json:"files"`
	// More counts the changes that Files leaves out.
	More int `json:"more,omitempty"`
}

// Lines returns a line for each of the first limit changes, and one that counts the rest.
// The lines may hold untrusted text.
func (t TestChanges) Lines(limit int) (lines []string) {
	for _, c := range t.Files[:min(limit, len(t.Files))] {
		lines = append(lines, c.String())
	}
	if rest := len(t.Files) - len(lines) + t.More; rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", rest))
	}
	return lines
}

// Outcome returns how a check ended, such as "passed".
func (c Check) Outcome() string {
	text := "passed"
	if !c.Passed {
		text = fmt.Sprintf("failed with status %d", c.Status)
	}
	if c.Base {
		text += " with the base's entry points"
	}
	return text
}
