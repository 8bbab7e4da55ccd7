// Package ui formats text for people. Text from users, tasks, assets and workers passes through it,
// so that such text cannot control the terminal.
package ui

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line, with control characters, invisible formatting and invalid bytes
// escaped.
func Line(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || n > 1) {
			b.WriteString(s[:n])
		} else {
			quoted := strconv.Quote(s[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[n:]
	}
	return b.String()
}

// Word quotes s, where needed, as one word of a shell command to be pasted.
func Word(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+:,./_-"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Some lists the first limit items, and counts the rest, as in "a, b and 3 more".
func Some(items []string, limit int) string {
	if len(items) > limit {
		return strings.Join(items[:limit], ", ") + " and " + strconv.Itoa(len(items)-limit) + " more"
	}
	return strings.Join(items, ", ")
}

// Cut truncates s to at most limit bytes. Truncated text ends in an ellipsis, and never in half a
// character.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len("…")], "") + "…"
}
