package task

import (
	"strings"

	"agentflow/internal/base/ui"
)

// A RunComment is what a run writes on its task when it ends. Beads keeps the text,
// and later releases read it back, so the layout is a stored format:
//
//	agentflow run RUN, attempt ATTEMPT: STATE
//	Name: text
//	Name: text
type RunComment struct {
	Run string
	// Attempt is such as "2 of 3", "2" or "not counted".
	Attempt string
	// State is how the launch ended, or else CommentRecovered or CommentParked.
	State string
	Lines []CommentLine
}

// A CommentLine is one named part of a RunComment.
type CommentLine struct{ Name, Text string }

// The states of comments that no launcher wrote.
const (
	// CommentRecovered is written by the recovery of a run whose launcher died.
	CommentRecovered = "recovered"
	// CommentParked is written by the scheduler, when it blocks a task that cannot be launched.
	CommentParked = "parked"
)

// The names of a comment's lines.
const (
	LineReason      = "Reason"
	LineChanged     = "Changed"
	LineChecks      = "Checks"
	LineEntryPoints = "Entry points"
	LineTests       = "Tests"
	LineDenied      = "Denied"
	LineProbe       = "Probe"
	LineImage       = "Image"
	LineUsage       = "Usage"
	LineSays        = "The worker says"
	LineReported    = "Reported"
	LineRisks       = "Risks"
	LineNext        = "Next"
)

const (
	beforeRun     = "agentflow run "
	beforeAttempt = ", attempt "
	beforeText    = ": "
)

// Add appends a line, unless text is empty.
func (c *RunComment) Add(name, text string) {
	if text != "" {
		c.Lines = append(c.Lines, CommentLine{name, text})
	}
}

// Text returns the text of the last line of that name, or "".
func (c *RunComment) Text(name string) (text string) {
	for _, line := range c.Lines {
		if line.Name == name {
			text = line.Text
		}
	}
	return text
}

// Format returns the stored text. Each part is escaped to a single line, so that
// no text can pose as another part.
func (c *RunComment) Format() string {
	lines := []string{ui.Line(beforeRun + c.Run + beforeAttempt + c.Attempt + beforeText + c.State)}
	for _, line := range c.Lines {
		lines = append(lines, ui.Line(line.Name+beforeText+line.Text))
	}
	return strings.Join(lines, "\n")
}

// ParseRunComment reads what Format wrote. It reports false for any other comment.
// Anyone can write such a text, so the caller must also check its author.
func ParseRunComment(text string) (c RunComment, ok bool) {
	heading, body, _ := strings.Cut(text, "\n")
	heading, isOurs := strings.CutPrefix(heading, beforeRun)
	id, rest, hasAttempt := strings.Cut(heading, beforeAttempt)
	if !isOurs || !hasAttempt {
		return c, false
	}
	c.Run = id
	c.Attempt, c.State, _ = strings.Cut(rest, beforeText)
	for line := range strings.SplitSeq(body, "\n") {
		name, text, _ := strings.Cut(line, beforeText)
		c.Add(name, text)
	}
	return c, true
}
