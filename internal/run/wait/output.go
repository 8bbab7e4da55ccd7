package wait

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	// maxLine is the maximum number of bytes of an unfinished line that are buffered. A longer line
	// is matched in pieces, and consecutive pieces share overlap bytes.
	maxLine = 64 << 10
	overlap = 4 << 10
)

// A pattern is a regular expression for one line of output.
type pattern struct {
	// forms holds the expression compiled four ways. The first index is 1 if the text lacks the
	// line's start, and the second is 1 if it lacks the line's end. On a side that is cut off, the
	// outermost character serves only as context, so that ^, $ and \b never match merely because of
	// the cut.
	forms [2][2]*regexp.Regexp
	// needles holds literal texts, at least one of which occurs in every match. It is nil if no
	// such texts are known. Searching for them is many times faster than matching.
	needles [][]byte
	// folded is set if the needles are in lower case. The text must then be lowered before the
	// search.
	folded bool
}

func compile(text string) (*pattern, error) {
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	p := &pattern{}
	for _, needle := range p.required(tree) {
		p.needles = append(p.needles, []byte(needle))
		if p.folded {
			lower(p.needles[len(p.needles)-1])
		}
	}
	contextFor := func(ops ...syntax.Op) [2]string {
		if uses(tree, append(ops, syntax.OpWordBoundary, syntax.OpNoWordBoundary)) {
			return [2]string{"", "(?s:.)"}
		}
		return [2]string{}
	}
	for i, before := range contextFor(syntax.OpBeginLine, syntax.OpBeginText) {
		for j, after := range contextFor(syntax.OpEndLine, syntax.OpEndText) {
			if p.forms[i][j], err = regexp.Compile(before + "(?:" + tree.String() + ")" + after); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

func uses(re *syntax.Regexp, ops []syntax.Op) bool {
	return slices.Contains(ops, re.Op) || slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return uses(sub, ops) })
}

func shorter(a, b string) int { return len(a) - len(b) }

// required returns literal texts, at least one of which occurs in every match of re, or nil. For
// example, for `error|fatal: .*` it returns "error" and "fatal: ".
func (p *pattern) required(re *syntax.Regexp) (needles []string) {
	switch {
	case re.Op == syntax.OpLiteral:
		fold := re.Flags&syntax.FoldCase != 0
		p.folded = p.folded || fold
		// Split the literal at the characters that a byte search could miss. K and S also fold to
		// characters outside ASCII, and U+FFFD matches any invalid byte.
		runs := strings.FieldsFunc(string(re.Rune), func(r rune) bool {
			return r == unicode.ReplacementChar || fold && (r > unicode.MaxASCII || strings.ContainsRune("kKsS", r))
		})
		if len(runs) > 0 {
			return []string{slices.MaxFunc(runs, shorter)}
		}
	case re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		return p.required(re.Sub[0])
	case re.Op == syntax.OpConcat:
		for _, sub := range re.Sub {
			if own := p.required(sub); own != nil && (needles == nil || len(slices.MinFunc(own, shorter)) > len(slices.MinFunc(needles, shorter))) {
				needles = own
			}
		}
	case re.Op == syntax.OpAlternate:
		for _, sub := range re.Sub {
			own := p.required(sub)
			if own == nil {
				return nil
			}
			needles = append(needles, own...)
		}
	}
	return needles
}

func lower(text []byte) {
	for i, c := range text {
		if c-'A' < 26 {
			text[i] = c + 'a' - 'A'
		}
	}
}

// possible reports whether text could match, judging by the needles alone.
func (p *pattern) possible(text []byte) bool {
	return p.needles == nil || slices.ContainsFunc(p.needles, func(needle []byte) bool { return bytes.Contains(text, needle) })
}

// A scanner matches one stream of output, in bounded memory. A line ends at a
// line feed or a carriage return.
type scanner struct {
	conditions []*condition
	saw        func(*condition)

	mu sync.Mutex
	// line is the unfinished line. cut is 1 if its start has been dropped, and otherwise 0.
	line, lowered      []byte
	cut                int
	hasNewText, closed bool
}

func (s *scanner) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return len(p), nil
	}
	s.line, s.hasNewText = append(s.line, p...), true
	end := 0
	if bytes.IndexByte(p, '\r') >= 0 {
		for i := len(s.line) - len(p); i < len(s.line); i++ {
			if s.line[i] == '\r' {
				s.line[i], end = '\n', i+1
			}
		}
	}
	if bytes.IndexByte(p, '\n') >= 0 {
		end = max(end, len(s.line)-len(p)+bytes.LastIndexByte(p, '\n')+1)
	}
	if end > 0 {
		s.scan(s.line[:end], 0, true)
		s.line, s.cut = append(s.line[:0], s.line[end:]...), 0
	}
	if len(s.line) > maxLine {
		s.scan(s.line, 1, true)
		s.line, s.cut = append(s.line[:0], s.line[len(s.line)-overlap:]...), 1
	}
	return len(p), nil
}

// scan matches the patterns against text. If open is 0, text consists of whole lines. If open is 1,
// it is a line whose end has not arrived yet.
func (s *scanner) scan(text []byte, open int, withProgress bool) {
	s.lowered = s.lowered[:0]
	for i := len(text) - 1; open == 1 && i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if !utf8.FullRune(text[i:]) {
			text = text[:i] // The rest of this character is yet to come.
		}
	}
	for _, p := range s.conditions {
		if p.held.Load() || p.isProgress() && !withProgress {
			continue
		}
		haystack := text
		if p.pattern.folded {
			if len(s.lowered) == 0 {
				s.lowered = append(s.lowered, text...)
				lower(s.lowered)
			}
			haystack = s.lowered
		}
		if !p.pattern.possible(haystack) {
			continue
		}
		at, cut := 0, s.cut
		for line := range bytes.SplitSeq(haystack, []byte{'\n'}) {
			if len(line) > 0 && p.pattern.possible(line) && p.pattern.forms[cut][open].Match(text[at:at+len(line)]) {
				s.saw(p)
				break
			}
			at, cut = at+len(line)+1, 0
		}
	}
}

// peek matches the unfinished line against the success and failure patterns. Progress patterns are
// left out, because a growing line would match again and again.
func (s *scanner) peek() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasNewText {
		s.scan(s.line, 1, false)
	}
	s.hasNewText = false
}

// close matches the unfinished line as if it were complete, and makes the scanner ignore later
// output.
func (s *scanner) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scan(s.line, 0, false)
	s.line, s.closed = nil, true
}
