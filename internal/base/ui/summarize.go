package ui

import "strings"

// MaxNamed is how many items of a list Summarize names.
const MaxNamed = 20

// Summarize lists the first MaxNamed of names, and counts the rest.
func Summarize(names []string) string { return Some(names, MaxNamed) }

// FirstLine returns text up to its first newline.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
