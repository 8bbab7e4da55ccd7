package ui

import (
	"io"
	"strings"
	"unicode/utf8"
)

// Text is like Line, but keeps line breaks and tabs.
func Text(s string) string {
	var b strings.Builder
	for s = strings.ReplaceAll(s, "\r\n", "\n"); ; {
		i := strings.IndexAny(s, "\n\t")
		if i < 0 {
			return b.String() + Line(s)
		}
		b.WriteString(Line(s[:i]))
		b.WriteByte(s[i])
		s = s[i+1:]
	}
}

// An Escaper applies Text to a stream of a tool's output. It first drops the colours, and ends a line
// where the tool would go back to overwrite it.
type Escaper struct {
	To io.Writer
	// partial is the start of a character, a CRLF or a colour code that the last write cut in two.
	partial []byte
}

func (e *Escaper) Write(p []byte) (int, error) {
	text := append(e.partial, p...) //nolint:gocritic // partial is replaced below.
	whole := len(text)
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				whole = i
			}
			break
		}
	}
	if whole > 0 && text[whole-1] == '\r' {
		whole--
	}
	whole = beforeUnfinishedCode(string(text[:whole]))
	lines := strings.ReplaceAll(strings.ReplaceAll(string(text[:whole]), "\r\n", "\n"), "\r", "\n")
	_, err := io.WriteString(e.To, Text(WithoutColours(lines)))
	e.partial = append([]byte(nil), text[whole:]...)
	return len(p), err
}

// Flush writes what is left when the stream has ended.
func (e *Escaper) Flush() error {
	_, err := io.WriteString(e.To, Text(string(e.partial)))
	e.partial = nil
	return err
}
