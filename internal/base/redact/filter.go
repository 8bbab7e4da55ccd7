// Package redact keeps credentials, transcripts and logs out of text that is written to the task
// tracker. The tracker is shared, permanent and read by later workers.
//
// A [Filter] catches accidents. It does not stop a worker that disguises a secret.
package redact

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Withheld replaces redacted text.
const Withheld = "[withheld]"

// A Filter finds credentials in three ways: by their format, by the name before them, and by
// comparing with secrets that it was given. The zero Filter has no secrets.
type Filter struct{ secrets []secret }

// A span is a credential's place in a text.
type span struct {
	start, end int
	kind       string
}

// Check returns an error if text holds a credential, a transcript or a log. The error names field
// and the kind of problem, and quotes none of the text.
func (s Filter) Check(field, text string) error {
	if found := s.credentials(text); len(found) > 0 {
		return fmt.Errorf("%s holds %s; say where it is kept, and leave its value out", field, found[0].kind)
	}
	if kind := dumpKind(text); kind != "" {
		return fmt.Errorf("%s looks like %s; say in a sentence or two what it shows", field, kind)
	}
	return nil
}

// Withhold is like Redact, but also replaces the whole text if it is a transcript or a log. Use it
// for text that cannot be sent back to its author to correct.
func (s Filter) Withhold(text string) string {
	if dumpKind(text) != "" {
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
		return nil // Avoid compiling the patterns.
	}
	found := slices.Concat(s.findSecrets(text), findByShape(text), findByName(text))
	slices.SortStableFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return found
}
