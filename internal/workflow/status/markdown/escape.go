package markdown

import (
	"fmt"
	"strings"
	"unicode"

	"agentflow/internal/base/ui"
)

// Text spells s as plain text for GitHub and Obsidian. It is for the inside of
// a line: at the start of one, a dash or a number would still begin a list.
func Text(s string) string {
	var b strings.Builder
	s = strings.TrimSpace(ui.Line(s))
	for at, r := range s {
		switch {
		case r == '<':
			b.WriteString("&lt;")
			continue
		case strings.ContainsRune("\\`*_[]>&|~#$%=^@{}", r),
			// What would make an address, an emoji or a field.
			r == ':' && !strings.HasPrefix(s[at:], ": "),
			r == '.' && at >= 3 && strings.EqualFold(s[at-3:at], "www"):
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

// Code spells s as a code span, from which it can be copied.
func Code(s string) string {
	s = ui.Line(s)
	ticks := "`"
	for strings.Contains(s, ticks) {
		ticks += "`"
	}
	if len(ticks) > 1 {
		s = " " + s + " "
	}
	return ticks + s + ticks
}

// Label spells s for the inside of a quoted Mermaid label. Mermaid looks for
// directives, icons, formulas and Markdown even there, so nearly all punctuation
// becomes an entity code.
func Label(s string) string {
	var b strings.Builder
	for _, r := range strings.TrimSpace(ui.Line(s)) {
		// "direction TB" is a statement wherever it stands.
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == ',' || r == ' ' && !strings.HasSuffix(b.String(), "direction") {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
