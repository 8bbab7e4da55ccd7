package doctest

import (
	"regexp"
	"strings"
)

// varying matches the text that differs from one run to the next. Its groups are a run's id, a
// time, a hash such as a commit or a digest, and the id of a task that agentflow created in the
// project "app". It also matches "…", which stands for any text within a line.
var varying = regexp.MustCompile(`(\d{8}t\d{6}[a-z0-9]{8})|(\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?)|([0-9a-f]{7,}\b)|(\bapp-[a-z][0-9a-z]{7}\b)|…`)

var digit = regexp.MustCompile(`\d`)

// aliases maps the ids and hashes that a page shows to the real ones of this test run. The mapping
// is one to one for the whole page, so a later command can use an id that an earlier one printed.
type aliases map[string]string

// match reports whether got is the output that the page shows, and records any new aliases. A
// shown line "..." stands for any number of lines.
func (a aliases) match(shown []string, got string) bool {
	var pattern strings.Builder
	var names []string
	for _, line := range shown {
		if line == "..." {
			pattern.WriteString(`(?:.*\n)*?`)
			continue
		}
		end := 0
		for _, m := range varying.FindAllStringSubmatchIndex(line, -1) {
			pattern.WriteString(regexp.QuoteMeta(line[end:m[0]]))
			word := line[m[0]:m[1]]
			end = m[1]
			switch {
			case m[2] >= 0:
				pattern.WriteString(`(\d{8}t\d{6}[a-z0-9]{8})`)
				names = append(names, word)
			case m[4] >= 0:
				pattern.WriteString(digit.ReplaceAllLiteralString(word, `\d`))
			case m[8] >= 0 && digit.MatchString(word):
				pattern.WriteString("(" + word[:len("app-f")] + `[0-9a-z]{7})`)
				names = append(names, word)
			case word == "…":
				pattern.WriteString(`.*`)
			case strings.ContainsAny(word, "abcdef") && digit.MatchString(word):
				pattern.WriteString("(" + strings.Repeat(`[0-9a-f]`, len(word)) + ")")
				names = append(names, word)
			default: // A number, or a word.
				pattern.WriteString(word)
			}
		}
		pattern.WriteString(regexp.QuoteMeta(line[end:]) + `\n`)
	}
	m := regexp.MustCompile(`\A` + pattern.String() + `\z`).FindStringSubmatch(got)
	if m == nil {
		return false
	}
	for i, name := range names {
		for other, known := range a {
			if (other == name) != (known == m[i+1]) {
				return false
			}
		}
		a[name] = m[i+1]
	}
	return true
}

// resolve puts this run's ids and hashes into a command.
func (a aliases) resolve(script string) string {
	return varying.ReplaceAllStringFunc(script, func(word string) string {
		if value, ok := a[word]; ok {
			return value
		}
		return word
	})
}

// restore replaces this run's ids and hashes by the page's, in output that is written into the
// page.
func (a aliases) restore(output string) string {
	for name, value := range a {
		output = strings.ReplaceAll(output, value, name)
	}
	return output
}
