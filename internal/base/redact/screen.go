// Package redact keeps credentials, transcripts and logs out of text that is
// bound for the work graph, which is shared, kept for good, and read by later
// workers. It catches accidents. A worker that disguises a secret gets past it.
package redact

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Withheld stands where something was taken out.
const Withheld = "[withheld]"

// A Filter knows the shapes of credentials, and the secrets that it was given.
// The zero value knows only the shapes.
type Filter struct{ secrets []secret }

// A span is a credential's place in a text.
type span struct {
	start, end int
	kind       string
}

// Check returns an error that names field and the kind of problem in text, and
// quotes none of it.
func (s Filter) Check(field, text string) error {
	if found := s.credentials(text); len(found) > 0 {
		return fmt.Errorf("%s holds %s; say where it is kept, and leave its value out", field, found[0].kind)
	}
	if kind := dump(text); kind != "" {
		return fmt.Errorf("%s looks like %s; say in a sentence or two what it shows", field, kind)
	}
	return nil
}

// Withhold is for text that cannot be sent back to its author. It is Redact,
// except that a transcript or a log is taken out whole.
func (s Filter) Withhold(text string) string {
	if dump(text) != "" {
		return Withheld
	}
	return s.Redact(text)
}

// Redact returns text with Withheld in place of each credential.
func (s Filter) Redact(text string) string {
	var b strings.Builder
	done := 0
	for _, found := range s.credentials(text) {
		if found.start >= done {
			b.WriteString(text[done:found.start] + Withheld)
		}
		done = max(done, found.end)
	}
	return b.String() + text[done:]
}

func (s Filter) credentials(text string) []span {
	if text == "" {
		return nil // Nothing need be compiled.
	}
	found := slices.Concat(s.known(text), shaped(text), assigned(text))
	slices.SortStableFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return found
}
