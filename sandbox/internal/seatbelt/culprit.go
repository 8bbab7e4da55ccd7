package seatbelt

import (
	"regexp"
	"sort"
	"strings"
)

const maxCulpritBytes = 160

// letProgramsStart is appended to each trial profile of Culprit. Without it, a partial profile
// could compile and still keep the test program from starting.
const letProgramsStart = `(allow default process-info*)
(allow file-read* file-map-executable process-exec* (subpath "/"))
`

// Culprit returns the first rule that keeps p from compiling, on one line and shortened. A rule
// refers to paths by parameter name, so it reveals none of the user's paths. found is false if p
// compiles, or if even a profile with none of p's rules fails.
//
// Culprit does a binary search, and calls compiles with profiles that hold the first n rules of p.
// These profiles confine nothing: run only a program like /usr/bin/true under them.
func (p Profile) Culprit(compiles func(Profile) bool) (rule string, found bool) {
	rules := p.rules()
	n := sort.Search(len(rules)+1, func(n int) bool {
		text := opening + strings.Join(rules[:n], "") + letProgramsStart + closing
		return !compiles(Profile{Text: text, Params: p.Params})
	})
	if n == 0 || n > len(rules) {
		return "", false
	}
	rule = regexp.MustCompile(` \(with message "[^"]*"\)`).ReplaceAllString(rules[n-1], "")
	rule = strings.Join(strings.Fields(rule), " ")
	if len(rule) > maxCulpritBytes {
		rule = rule[:maxCulpritBytes] + " ..."
	}
	return rule, true
}

// rules splits the text as a writer lays it out: a rule starts in the first
// column, and its further lines are indented.
func (p Profile) rules() (rules []string) {
	_, body, _ := strings.Cut(p.Text, opening)
	for line := range strings.Lines(body) {
		switch {
		case line[0] == '(':
			rules = append(rules, line)
		case line[0] == ' ' && len(rules) > 0:
			rules[len(rules)-1] += line
		}
	}
	return rules
}
