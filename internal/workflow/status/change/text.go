package change

import (
	"fmt"
	"strings"

	"agentflow/internal/base/ui"
)

// The terminal's codes for the parts of a diff.
const (
	bold    = "\x1b[1m"
	red     = "\x1b[31m"
	green   = "\x1b[32m"
	cyan    = "\x1b[36m"
	regular = "\x1b[m"
)

// Text returns the report for a person. All untrusted text is escaped, so the only control codes are the
// colours, if those are asked for.
func (r *Report) Text(colours bool) string {
	var b strings.Builder
	line := func(colour, text string) {
		if text = ui.Text(text); colours && colour != "" {
			text = colour + text + regular
		}
		b.WriteString(text + "\n")
	}
	for at, c := range r.Changes {
		if at > 0 {
			line("", "")
		}
		line(bold, ui.Line(fmt.Sprintf("# %s (%s)", c.Title, c.Task)))
		for _, note := range c.notes() {
			line("", "# "+ui.Line(note))
		}
		inHunk := false
		for text := range strings.Lines(c.Diff) {
			inHunk = strings.HasPrefix(text, "@@") || inHunk && !strings.HasPrefix(text, "diff ")
			colour := bold
			if inHunk {
				colour = map[byte]string{'+': green, '-': red, '@': cyan}[text[0]]
			}
			// A carriage return stays in the line and is escaped, so that a change of line endings shows.
			line(colour, strings.TrimSuffix(text, "\n"))
		}
	}
	if len(r.Unfinished) > 0 {
		line("", "\n# Not finished, and so not shown: "+ui.Line(ui.Summarize(r.Unfinished)))
	}
	return b.String()
}

// notes returns the lines between a change's heading and its diff.
func (c Change) notes() (notes []string) {
	for _, f := range c.Findings {
		notes = append(notes, f.Problem, "next: "+f.Next)
	}
	if c.Commit == "" {
		return notes
	}
	span := fmt.Sprintf("%.12s..%.12s", c.Base, c.Commit)
	switch {
	case len(c.Files) == 0:
		return []string{span + " changes nothing; a run's work is committed when its worker ends"}
	case c.Proved:
		notes = append(notes, span+", on which the checks passed")
	default:
		notes = append(notes, span+", which no run has proved")
	}
	if len(c.Omitted) > 0 {
		notes = append(notes, "The content of these files is left out: "+ui.Summarize(c.Omitted))
	}
	return notes
}
