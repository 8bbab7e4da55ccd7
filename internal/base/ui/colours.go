package ui

import (
	"regexp"
	"strings"
	"sync"
)

// maxColourCode is the length of the longest code that is dropped.
const maxColourCode = 2100

// colourCodes matches the escape codes with which tools decorate their output: colours, links, and
// those that clear a line, go to a column or hide the cursor. unfinishedCode matches the start of one at the end of a text.
var (
	colourCodes = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\x1b(?:\[[0-9;:]{0,64}[mKG]|\[\?25[hl]|\(B|\]8;[^\x00-\x1f]{0,1000}(?:\a|\x1b\\))`)
	})
	unfinishedCode = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\x1b(?:\[[0-9;:?]{0,64}|\(|\](?:8(?:;[^\x00-\x1f]{0,1000}\x1b?)?)?)?$`)
	})
)

// WithoutColours drops the escape codes that only decorate text. Any other code stays, for Text to spell out.
func WithoutColours(s string) string {
	if !strings.Contains(s, "\x1b") {
		return s
	}
	return colourCodes().ReplaceAllString(s, "")
}

// beforeUnfinishedCode returns the length of s without a code that its end has cut in two.
func beforeUnfinishedCode(s string) int {
	from := max(0, len(s)-maxColourCode)
	if strings.Contains(s[from:], "\x1b") {
		if at := unfinishedCode().FindStringIndex(s[from:]); at != nil {
			return from + at[0]
		}
	}
	return len(s)
}
