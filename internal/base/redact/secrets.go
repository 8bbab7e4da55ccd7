package redact

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
)

const (
	// A shorter value would be found in ordinary words.
	minSecretLength = 6
	// prefixLength is how many leading bytes of a secret are enough to match, since the rest may
	// have been cut off.
	prefixLength = 20
)

// Secrets finds known values in text, also in their common encodings. It ignores the case of ASCII
// letters, as a host name does, and line breaks, which base64 adds. The zero Secrets finds nothing.
// A Secrets never changes, and is safe for concurrent use.
type Secrets struct {
	patterns []pattern
	// index is built on first use. It is nil if there are no patterns.
	index func() *index
	// earlier recognises the secrets of other processes.
	earlier []*recognizer
}

// A Match is a secret's place in a text.
type Match struct {
	Start, End int
	// Kind describes the secret without revealing it, as in "the value of $NPM_TOKEN".
	Kind string
}

// with returns s with more patterns.
func (s Secrets) with(more []pattern) Secrets {
	all := slices.Clip(s.patterns)
	for _, p := range more {
		if !slices.ContainsFunc(all, func(known pattern) bool { return known.text == p.text }) {
			all = append(all, p)
		}
	}
	if len(all) > len(s.patterns) {
		s.patterns, s.index = all, sync.OnceValue(func() *index { return newIndex(all) })
	}
	return s
}

// Empty reports whether there is nothing to find.
func (s Secrets) Empty() bool { return len(s.patterns)+len(s.earlier) == 0 }

// Find returns the secrets in text, ordered by their start. They may overlap.
func (s Secrets) Find(text []byte) (found []Match) {
	if s.index != nil {
		found = s.index().find(text)
	}
	for _, r := range s.earlier {
		found = append(found, r.find(text)...)
	}
	sortMatches(found)
	return found
}

func sortMatches(found []Match) {
	slices.SortStableFunc(found, func(a, b Match) int { return a.Start - b.Start })
}

// Redact returns text with Withheld in place of each secret.
func (s Secrets) Redact(text string) string {
	if s.Empty() {
		return text
	}
	return withhold(text, s.Find([]byte(text)))
}

// withhold replaces the matches, which are ordered by their start. Matches that overlap become one.
func withhold(text string, found []Match) string {
	if len(found) == 0 {
		return text
	}
	var b strings.Builder
	done := 0
	for _, m := range found {
		if m.Start >= done {
			b.WriteString(text[done:m.Start])
			b.WriteString(Withheld)
		}
		done = max(done, m.End)
	}
	return b.String() + text[done:]
}

// reach returns the most bytes that one secret takes up in a text, with room for line breaks.
func (s Secrets) reach() (n int) {
	if s.index != nil {
		n = s.index().longest
	}
	for _, r := range s.earlier {
		n = max(n, r.longest)
	}
	return 2 * n
}

// Scan reads r to its end, and calls found for each secret with its place and its text. The text is in
// lower case and has no line breaks.
func (s Secrets) Scan(r io.Reader, found func(m Match, text string)) error {
	if s.Empty() {
		return nil
	}
	const chunk = 256 << 10
	overlap := s.reach()
	var buffer bytes.Buffer
	for offset := 0; ; {
		_, err := io.CopyN(&buffer, r, chunk+int64(overlap))
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
		}
		// A secret that starts in the overlap may be cut short here. The next round sees all of it.
		settled := buffer.Len()
		if !last {
			settled -= overlap
		}
		for _, m := range s.Find(buffer.Bytes()) {
			if m.Start < settled {
				found(Match{offset + m.Start, offset + m.End, m.Kind}, normalize(string(buffer.Bytes()[m.Start:m.End])))
			}
		}
		if last {
			return nil
		}
		buffer.Next(settled)
		offset += settled
	}
}
