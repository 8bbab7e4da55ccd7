// Package redact keeps secrets out of what agentflow stores.
//
// [Secrets] finds the values that a run is known to hold, and serves logs, journals and commits. A
// [Filter] also finds unknown credentials, transcripts and logs. It serves the task tracker, which is
// shared, permanent and read by later workers.
//
// Both catch accidents. Neither stops a worker that disguises a secret.
package redact

import (
	"fmt"
	"slices"
)

// Withheld replaces redacted text.
const Withheld = "[withheld]"

// A Filter finds credentials in three ways: by their format, by the name before them, and by
// comparing with secrets that it was given. The zero Filter has no secrets.
type Filter struct{ Known Secrets }

// Check returns an error if text holds a credential, a transcript or a log. The error names field
// and the kind of problem, and quotes none of the text.
func (s Filter) Check(field, text string) error {
	if found := s.credentials(text); len(found) > 0 {
		return fmt.Errorf("%s holds %s; say where it is kept, and leave its value out", field, found[0].Kind)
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
func (s Filter) Redact(text string) string { return withhold(text, s.credentials(text)) }

func (s Filter) credentials(text string) []Match {
	if text == "" {
		return nil // Avoid compiling the patterns.
	}
	found := slices.Concat(s.Known.Find([]byte(text)), findByShape(text), findByName(text))
	sortMatches(found)
	return found
}
