package redact

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html"
	"net/url"
	"strings"
	"unicode/utf16"

	"agentflow/internal/base/ui"
)

// minEncodedLength is the shortest base64 that is not found in other base64 by chance.
const minEncodedLength = 8

// patternsOf returns the patterns of a secret value. If cut is set, the value's first prefixLength
// bytes are enough for a match.
func patternsOf(kind, value string, cut bool) (all []pattern) {
	value = strings.TrimSpace(value)
	if len(value) < minSecretLength {
		return nil
	}
	cut = cut && len(value) > prefixLength && !startsLikeOthers(value)
	for _, spelling := range spellings(value) {
		p := pattern{text: normalize(spelling), kind: kind}
		p.enough = len(p.text)
		if cut {
			p.enough = min(max(len(p.text)*prefixLength/len(value), prefixLength), len(p.text))
		}
		if p.enough >= minSecretLength {
			all = append(all, p)
		}
	}
	if !strings.Contains(value, "\n") {
		return all
	}
	// Output often has something before each line, such as a diff's "+".
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= prefixLength && !strings.HasPrefix(line, "-----") && !strings.HasPrefix(line, `"`) {
			all = append(all, pattern{normalize(line), len(normalize(line)), kind})
		}
	}
	return all
}

// startsLikeOthers reports whether harmless text may start as value does. That is so for a URL, JSON, a
// key in PEM format and a JSON web token.
func startsLikeOthers(value string) bool {
	return strings.Contains(value, "://") || strings.ContainsAny(value[:1], "{[-") || strings.HasPrefix(value, "eyJ")
}

// spellings returns value as programs commonly print it.
func spellings(value string) []string {
	all := []string{value, hex.EncodeToString([]byte(value))}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		// The encoding depends on the value's offset in a longer text. The characters at both
		// ends that also depend on that text are left out.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			if inner := encoded[(8*offset+5)/6 : 8*(offset+len(value))/6]; len(inner) >= minEncodedLength {
				all = append(all, inner)
			}
		}
	}
	if !strings.ContainsFunc(value, func(r rune) bool { return !isAlphanumeric(r) && r != '_' && r != '-' }) {
		return all // No format escapes these characters.
	}
	query := url.QueryEscape(value)
	percent := strings.ReplaceAll(query, "+", "%20")
	plain, ascii := escapeJSON(value, ""), escapeJSON(value, nonASCII)
	return append(all,
		ui.Line(value), ui.Text(value), html.EscapeString(value), strings.ReplaceAll(value, "'", `'\''`),
		query, percent, url.PathEscape(value), strings.TrimPrefix(url.UserPassword("", value).String(), ":"),
		strings.ReplaceAll(percent, "%2F", "/"),                                                          // Python
		strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(percent), // JavaScript
		plain, ascii, escapeJSON(value, "<>&"), strings.ReplaceAll(ascii, "/", `\/`),
		escapeJSON(plain, ""), // An agent's events are JSON, and may quote JSON.
	)
}

// nonASCII stands for every character beyond ASCII in a call of escapeJSON.
const nonASCII = "\u0080"

// escapeJSON returns value as the content of a JSON string. Encoders differ in which further
// characters they write as \uXXXX, and also names those.
func escapeJSON(value, also string) string {
	var b strings.Builder
	for _, r := range value {
		if i := strings.IndexRune("\"\\\n\r\t", r); i >= 0 {
			b.WriteString(`\` + `"\nrt`[i:i+1])
		} else if r < ' ' || strings.ContainsRune(also, min(r, 0x80)) {
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
