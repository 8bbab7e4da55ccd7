package markdown

import (
	"fmt"
	"strings"
	"unicode"

	"agentflow/internal/base/ui"
)

// Text escapes s so that GitHub and Obsidian show it as plain text. Do not put the result at the start
// of a line, where a dash or a number would still begin a list.
func Text(s string) string {
	var b strings.Builder
	s = strings.TrimSpace(ui.Line(s))
	for at, r := range s {
		switch {
		case r == '<':
			b.WriteString("&lt;")
			continue
		case strings.ContainsRune("\\`*_[]>&|~#$%=^@{}", r),
			// These could form a link, an emoji or an inline field.
			r == ':' && !strings.HasPrefix(s[at:], ": "),
			r == '.' && at >= 3 && strings.EqualFold(s[at-3:at], "www"):
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

// Code returns s as a code span, from which it can be copied.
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

// Label escapes s for the inside of a quoted Mermaid label. Mermaid looks for directives, icons,
// formulas and Markdown even there, so nearly all punctuation becomes an entity code.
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
