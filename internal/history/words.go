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
		if parts := humps(word); len(parts) > 1 {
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

// humps takes parseHTTPHeader apart into parse, HTTP and Header.
func humps(word string) (parts []string) {
	runes, start := []rune(word), 0
	for i := 1; i < len(runes); i++ {
		endsAcronym := unicode.IsUpper(runes[i-1]) && i+2 < len(runes) && unicode.IsLower(runes[i+1])
		if unicode.IsUpper(runes[i]) && (unicode.IsLower(runes[i-1]) || endsAcronym) {
			parts, start = append(parts, string(runes[start:i])), i
		}
	}
	return append(parts, string(runes[start:]))
}

// shortestStart is the length from which a word also finds those that start with it.
const shortestStart = 3

// expression turns a query into FTS5's language. Nothing but letters and digits
// gets in, and those in quotes, so no query is syntax. A record need only match
// one word. It scores more for a whole word than for its start, and more again
// for two words side by side.
func expression(query string) string {
	all := split(indexed(query))
	if telling := slices.DeleteFunc(slices.Clone(all), isFiller); len(telling) > 0 {
		all = telling
	}
	var terms []string
	for i, word := range all {
		terms = append(terms, `"`+strings.ToLower(word)+`"`)
		if utf8.RuneCountInString(word) >= shortestStart {
			terms = append(terms, `"`+strings.ToLower(word)+`"*`)
		}
		if i > 0 {
			terms = append(terms, `"`+strings.ToLower(all[i-1]+" "+word)+`"`)
		}
	}
	slices.Sort(terms)
	return strings.Join(slices.Compact(terms), " OR ")
}

// fillers are English function words. Summaries are terse and seldom have them,
// so BM25 would take them for rare and telling.
const fillers = " a about am an and any are as at be been being but by can could did do does for from had has have he her his how i if in" +
	" into is it its me my of on or our s she should so some t than that the their them then there these they this those to us" +
	" was we were what when where which while who whom whose why will with would you your "

func isFiller(word string) bool { return strings.Contains(fillers, " "+strings.ToLower(word)+" ") }
