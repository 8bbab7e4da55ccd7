package strictyaml

import (
	"sort"
	"strconv"
	"strings"
)

const (
	quoteTag   = `put a value that starts with ! in quotes, as in "!.env.test"`
	quoteAlias = `put a value that starts with * in quotes, as in "*.pem"`
)

// syntaxError turns the YAML library's error for text into a finding.
func (f Format) syntaxError(name, text string, err error) error {
	line, cause := splitError(err)
	if strings.HasPrefix(cause, "exceeded max depth") {
		return f.refuse(f.Codes.TooLarge, name, max(line, 1), tooDeep, flatten)
	}
	line = failingLine(text)
	lines := strings.Split(text, "\n")
	// A line that reads as plain text fails only a line or two later.
	for at := line; at >= max(line-2, 1); at-- {
		if problem, next := strayText(lines[at-1]); problem != "" {
			return f.refuse(f.Codes.Invalid, name, at, "malformed YAML: "+problem, next)
		}
	}
	if strings.HasPrefix(cause, "unknown anchor") {
		cause = "an alias names no anchor"
	}
	return f.refuse(f.Codes.Invalid, name, line, "malformed YAML: "+cause, syntaxHint(cause, lines[line-1]))
}

func splitError(err error) (line int, cause string) {
	cause = strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, ok := strings.CutPrefix(cause, "line "); ok {
		number, after, _ := strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
		return line, after
	}
	return 0, cause
}

// failingLine returns the line of the syntax error in text. That is the last line of the shortest
// prefix that fails with the same error as the whole text. The library's own line number is that of
// the enclosing block, is one too low for some errors, and is absent for others.
func failingLine(text string) int {
	// The library words an error differently when its block starts on the
	// first line, so the text is moved down by one.
	text = "\n" + strings.TrimSuffix(text, "\n") + "\n"
	var ends []int
	for i := range len(text) {
		if text[i] == '\n' {
			ends = append(ends, i+1)
		}
	}
	last := len(ends) - 1
	number := last
	if _, _, whole := documents(text); whole != nil {
		block, _ := splitError(whole)
		first := min(max(block-1, 1), last)
		number = first + sort.Search(last-first, func(i int) bool {
			_, _, err := documents(text[:ends[first+i]])
			return err != nil && err.Error() == whole.Error()
		})
	}
	return number
}

// strayText recognises what a merge or a paste can leave in a file, such as a conflict marker. It
// returns empty strings for any other line.
func strayText(line string) (problem, next string) {
	line = strings.TrimLeft(line, " \t")
	switch {
	case strings.HasPrefix(line, "<<<<<<<"), strings.HasPrefix(line, "======="), strings.HasPrefix(line, ">>>>>>>"):
		return "the line marks a merge conflict", "resolve the conflict"
	case strings.HasPrefix(line, "```"):
		return "the line is a Markdown fence", "remove the ``` lines"
	case strings.HasPrefix(line, "//"), strings.HasPrefix(line, "/*"):
		return "// and /* do not start a comment", "start comments with #"
	case strings.Contains(line, ":\u00a0"), strings.HasPrefix(line, "\u00a0"), strings.HasPrefix(line, "-\u00a0"):
		return "the line holds a no-break space (U+00A0)", "replace it with an ordinary space"
	}
	return "", ""
}

func syntaxHint(cause, line string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case startsValue(line, "!"):
		return quoteTag
	case startsValue(line, "*"):
		return quoteAlias
	case strings.Contains(cause, "escape"), strings.Contains(cause, "hexdecimal"):
		return "put text that holds a backslash in single quotes"
	case strings.Contains(cause, "end of stream"):
		return "close the quotation that starts on this line"
	case strings.Contains(cause, "','"):
		return "add the missing comma or closing bracket, and quote values that hold any of , [ ] { } ?"
	case strings.Contains(indent, "\t"):
		return "indent with spaces, not tabs"
	}
	return `check the indentation, put a space after each field's colon, and quote values that hold ": " or start with punctuation`
}

// startsValue reports whether an unquoted value on line seems to start with mark.
func startsValue(line, mark string) bool {
	for _, lead := range []string{": ", "- ", ", ", ",", "[", "[ "} {
		if strings.Contains(line, lead+mark) {
			return true
		}
	}
	return strings.HasPrefix(strings.TrimSpace(line), mark)
}
