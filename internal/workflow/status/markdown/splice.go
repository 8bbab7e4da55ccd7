// Package markdown keeps one marked section of a person's Markdown file up to date, and escapes
// untrusted text for it.
package markdown

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
)

// The lines between which the section lies.
const (
	Begin = "<!-- agentflow:status:begin -->"
	End   = "<!-- agentflow:status:end -->"
)

const bom = "\xef\xbb\xbf"

// splice returns note with section between its markers. If note has no markers, they are appended with
// the section. No other byte changes. The lines of section must end in "\n".
func splice(note []byte, section string) ([]byte, error) {
	if bytes.IndexByte(note, 0) >= 0 {
		return nil, invalid(0, "it is not UTF-8 text", "save it as UTF-8, or name another file")
	}
	text := string(note)
	at, err := locate(text)
	if err != nil {
		return nil, err
	}
	if at.begin > 0 {
		return slices.Concat(note[:at.from], []byte(strings.ReplaceAll(section, "\n", at.newline)), note[at.to:]), nil
	}
	gap := "\n\n"
	if strings.TrimPrefix(text, bom) == "" {
		gap = ""
	} else if strings.HasSuffix(text, at.newline) {
		gap = "\n"
	}
	return []byte(text + strings.ReplaceAll(gap+Begin+"\n"+section+End+"\n", "\n", at.newline)), nil
}

// A place is where the section lies.
type place struct {
	// begin and end are the markers' line numbers, and from and to the bytes between them.
	begin, end, from, to int
	// newline is the line ending of the first marker or, without a marker, of the first line.
	newline string
}

func locate(text string) (place, error) {
	const mend = "leave exactly one " + Begin + " and, after it, one " + End + ", each on a line of its own"
	at := place{newline: "\n"}
	var open fence
	for l := range lines(text) {
		if l.number == 1 && l.newline != "" {
			at.newline = l.newline
		}
		if open.covers(l) {
			continue
		}
		switch marker := l.marker(); {
		case marker == "":
		case marker == "begin-->" && at.begin == 0:
			at.begin, at.from, at.newline = l.number, l.start+len(l.text)+len(l.newline), l.newline
		case marker == "end-->" && at.begin > 0 && at.end == 0:
			at.end, at.to = l.number, l.start
		default:
			return at, invalid(l.number, "this marker is misspelt, repeated or out of order", mend)
		}
	}
	switch {
	case at.end == 0 && open.line > 0 && open.inset == 0:
		return at, invalid(open.line, "this code fence is never closed, so the section would be part of it", "close the fence")
	case at.end == 0 && at.begin > 0:
		return at, invalid(at.begin, "the section that begins here has no end marker", mend)
	}
	return at, nil
}

func invalid(line int, problem, next string) error {
	return finding.Finding{Code: finding.NoteInvalid, Line: line, Problem: fmt.Sprintf("%s; the note was left alone", problem), Next: next}
}

type line struct {
	number, start int
	text, newline string
}

// lines splits text at each of Markdown's three line endings.
func lines(text string) iter.Seq[line] {
	return func(yield func(line) bool) {
		l := line{start: len(text) - len(strings.TrimPrefix(text, bom))}
		for ; l.start < len(text); l.start += len(l.text) + len(l.newline) {
			rest := text[l.start:]
			l.number, l.text, l.newline = l.number+1, rest, ""
			if n := strings.IndexAny(rest, "\r\n"); n >= 0 {
				l.text, l.newline = rest[:n], rest[n:n+1]
				if strings.HasPrefix(rest[n:], "\r\n") {
					l.newline = "\r\n"
				}
			}
			if !yield(l) {
				return
			}
		}
	}
}

// indent returns the line's indentation in columns. A line indented by four or more is code.
func (l line) indent() int {
	space := l.text[:len(l.text)-len(strings.TrimLeft(l.text, " \t"))]
	return len(space) + 3*strings.Count(space, "\t")
}

// marker returns what follows "<!-- agentflow:status:" on the line, in lower case and without spaces.
// It returns "" if the line is no marker.
func (l line) marker() string {
	if l.indent() > 3 || !strings.HasPrefix(strings.TrimSpace(l.text), "<!--") {
		return ""
	}
	if rest, ok := strings.CutPrefix(strings.ToLower(strings.Join(strings.Fields(l.text), "")), "<!--agentflow:status:"); ok {
		return rest
	}
	return ""
}

// A fence is an open code block.
type fence struct {
	line int
	run  string
	// inset is the fence's column, if the fence starts a list item. The block then ends with the item.
	inset int
}

// covers reports whether l belongs to a code block, and keeps f up to date.
func (f *fence) covers(l line) bool {
	text := strings.Trim(l.text, " \t")
	if f.line > 0 && (text == "" || l.indent() >= f.inset) {
		if l.indent() < f.inset+4 && strings.HasPrefix(text, f.run) && strings.Trim(text, f.run[:1]) == "" {
			*f = fence{}
		}
		return true
	}
	*f = fence{}
	rest := withoutBullet(text)
	if l.indent() > 3 || !strings.HasPrefix(rest, "```") && !strings.HasPrefix(rest, "~~~") {
		return false
	}
	info := strings.TrimLeft(rest, rest[:1])
	if rest[0] == '`' && strings.Contains(info, "`") {
		return false // A code span.
	}
	f.line, f.run = l.number, rest[:len(rest)-len(info)]
	if rest != text {
		f.inset = l.indent() + len(text) - len(rest)
	}
	return true
}

func withoutBullet(text string) string {
	bullet, rest, _ := strings.Cut(text, " ")
	mark := strings.TrimLeft(bullet, "0123456789")
	if numbered := mark != bullet; numbered && (mark == "." || mark == ")") || !numbered && (mark == "-" || mark == "*" || mark == "+") {
		return strings.TrimLeft(rest, " ")
	}
	return text
}
