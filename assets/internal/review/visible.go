package review

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentflow/assets/internal/capability"
	"agentflow/internal/base/filetree"
	"agentflow/internal/base/ui"
)

// text returns a file's text, and false if the file is binary. NUL bytes do not make instructions
// or a script count as binary, or else adding them would hide the file from the reviewer.
func text(f filetree.File) (string, bool) {
	data, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), f.Data)
	readable := capability.NamedAsText(f.Path) || bytes.HasPrefix(data, []byte("#!")) || bytes.Count(data, []byte{0}) <= len(data)/1000+2
	// Agents read a file as UTF-8 even after a UTF-16 byte-order mark, and may then see different
	// words. Show both readings.
	wide := bytes.HasPrefix(f.Data, []byte("\xff\xfe")) || bytes.HasPrefix(f.Data, []byte("\xfe\xff"))
	if wide && bytes.ContainsFunc(data, func(r rune) bool { return r > unicode.MaxLatin1 }) {
		data = slices.Concat(data, []byte("\n[the same bytes, read as UTF-8]\n"), f.Data)
	}
	return string(data), err == nil && readable
}

// invisible reports whether a terminal would show r as nothing, or as a plain space.
func invisible(r rune) bool {
	return r > unicode.MaxASCII && unicode.In(r, unicode.Zs, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) || r == '\u2800'
}

// escapeInvisible returns line with an escape sequence in place of each character that a person
// could not see. Tabs are kept.
func escapeInvisible(line string) string {
	var b strings.Builder
	for i, part := range strings.Split(line, "\t") {
		if i > 0 {
			b.WriteByte('\t')
		}
		for _, r := range ui.Line(part) {
			switch {
			case !invisible(r):
				b.WriteRune(r)
			case r > 0xFFFF:
				fmt.Fprintf(&b, `\U%08x`, r)
			default:
				fmt.Fprintf(&b, `\u%04x`, r)
			}
		}
	}
	return b.String()
}

// hasInvisible reports whether a line holds a character that escapeInvisible would escape. It
// ignores a single emoji variation selector after a symbol, which is too common to be worth
// reporting.
func hasInvisible(line string) bool {
	last := rune(0)
	for _, r := range line {
		emoji := r == '\uFE0F' && unicode.IsSymbol(last)
		last = r
		if !emoji && r != '\t' && (invisible(r) || !unicode.IsGraphic(r)) {
			return true
		}
	}
	return false
}

// lines splits text into lines, without their line endings.
func lines(text string) []string {
	var all []string
	for line := range strings.Lines(text) {
		all = append(all, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return all
}
