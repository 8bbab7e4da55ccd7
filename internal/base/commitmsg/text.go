package commitmsg

import (
	"strings"
	"unicode/utf8"

	"agentflow/internal/base/ui"
)

const (
	// maxSummary is the most bytes of a summary that a message takes.
	maxSummary = 2000
	// width is the column at which a summary is wrapped.
	width = 72
)

// oneLine returns untrusted text as one line, without the words that have an effect anywhere in a
// message: agentflow's own trailers, and a request to skip CI.
func oneLine(text string) string {
	text = patterns().own.ReplaceAllString(ui.Line(strings.Join(strings.Fields(text), " ")), "$1 $2")
	return patterns().skipCI.ReplaceAllString(text, "($1$2)")
}

// quoted marks a line as a quotation if a tool would otherwise act on it.
func quoted(line string) string {
	if patterns().meaningful.MatchString(line) {
		return "> " + line
	}
	return line
}

// headline returns the start of a summary, for a message's first line.
func headline(summary string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(summary), "\n")
	sentence, _, _ := strings.Cut(oneLine(line), ". ")
	return ui.Cut(strings.TrimSuffix(sentence, "."), width)
}

// body returns a summary as wrapped lines. It keeps the summary's own line breaks.
func body(summary string) string {
	var lines []string
	for given := range strings.Lines(ui.Cut(strings.TrimSpace(strings.TrimPrefix(summary, "\ufeff")), maxSummary)) {
		line := ""
		for word := range strings.FieldsSeq(oneLine(given)) {
			if line != "" && utf8.RuneCountInString(line+" "+word) > width {
				lines, line = append(lines, quoted(line)), ""
			}
			line = strings.TrimPrefix(line+" "+word, " ")
		}
		if line != "" || len(lines) > 0 && lines[len(lines)-1] != "" {
			lines = append(lines, quoted(line))
		}
	}
	return strings.Join(lines, "\n")
}
