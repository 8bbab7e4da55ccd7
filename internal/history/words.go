package history

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"agentflow/internal/history/summaries"
)

// words returns the texts by which a row is found.
func (r row) words() (goal, outcome, details, names string) {
	var s summaries.Summary
	if r.note != nil {
		s = r.note.Summary
	}
	rest := slices.Concat(s.Decisions, s.Evidence, s.Blockers, s.Unresolved)
	return indexed(s.Goal), indexed(s.Outcome), indexed(strings.Join(rest, "\n")), indexed(r.Provider + " " + r.Source)
}

// indexed returns the words of a text, and then the parts of those in camel case.
func indexed(text string) string {
	all := split(text)
	for _, word := range all {
		if parts := splitCamelCase(word); len(parts) > 1 {
			all = append(all, parts...)
		}
	}
	return strings.Join(all, " ")
}

// split returns the runs of letters and digits in text. In a script without
// spaces each character is a word.
func split(text string) []string {
	var b strings.Builder
	for _, r := range norm.NFKC.String(text) {
		switch {
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai):
			b.WriteString(" " + string(r) + " ")
		case unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r):
			b.WriteRune(r)
		default:
			b.WriteByte(' ')
		}
	}
	return strings.Fields(b.String())
}

// splitCamelCase splits parseHTTPHeader into parse, HTTP and Header.
func splitCamelCase(word string) (parts []string) {
	runes, start := []rune(word), 0
	for i := 1; i < len(runes); i++ {
		endsAcronym := unicode.IsUpper(runes[i-1]) && i+2 < len(runes) && unicode.IsLower(runes[i+1])
		if unicode.IsUpper(runes[i]) && (unicode.IsLower(runes[i-1]) || endsAcronym) {
			parts, start = append(parts, string(runes[start:i])), i
		}
	}
	return append(parts, string(runes[start:]))
}

// minPrefixMatch is the length from which a query word also matches longer words that start with
// it.
const minPrefixMatch = 3

// expression translates a query into FTS5's syntax. It keeps only letters and digits, and quotes
// them, so a query cannot inject syntax. A record need only match one word. A whole word scores
// more than a prefix, and two adjacent words score more still.
func expression(query string) string {
	all := split(indexed(query))
	if significant := slices.DeleteFunc(slices.Clone(all), isStopWord); len(significant) > 0 {
		all = significant
	}
	var terms []string
	for i, word := range all {
		terms = append(terms, `"`+strings.ToLower(word)+`"`)
		if utf8.RuneCountInString(word) >= minPrefixMatch {
			terms = append(terms, `"`+strings.ToLower(word)+`"*`)
		}
		if i > 0 {
			terms = append(terms, `"`+strings.ToLower(all[i-1]+" "+word)+`"`)
		}
	}
	slices.Sort(terms)
	return strings.Join(slices.Compact(terms), " OR ")
}

// stopWords are common English words that a query ignores. Summaries are terse and seldom have
// them, so BM25 would weight them as rare and significant.
const stopWords = " a about am an and any are as at be been being but by can could did do does for from had has have he her his how i if in" +
	" into is it its me my of on or our s she should so some t than that the their them then there these they this those to us" +
	" was we were what when where which while who whom whose why will with would you your "

func isStopWord(word string) bool { return strings.Contains(stopWords, " "+strings.ToLower(word)+" ") }
