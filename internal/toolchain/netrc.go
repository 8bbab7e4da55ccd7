package toolchain

import (
	"strings"
	"unicode"
)

type netrcEntry struct{ user, password string }

// parseNetrc returns the first login for each machine of a netrc file, by its name in lower case. It
// leaves out the default entry, which names no host.
func parseNetrc(content string) map[string]netrcEntry {
	entries := map[string]netrcEntry{}
	var machine, keyword string
	var entry netrcEntry
	finish := func() {
		if _, earlier := entries[machine]; !earlier && machine != "" && entry != (netrcEntry{}) {
			entries[machine] = entry
		}
		machine, entry = "", netrcEntry{}
	}
	inMacro := false
	for line := range strings.Lines(content) {
		rest := strings.TrimSpace(line)
		if inMacro { // A macro ends at an empty line.
			inMacro = rest != ""
			continue
		}
		for rest != "" && !inMacro && (keyword != "" || rest[0] != '#') {
			var word string
			word, rest = netrcWord(rest)
			before := keyword
			keyword = ""
			switch {
			case before == "machine":
				machine = strings.ToLower(word)
			case before == "login" || before == "user":
				entry.user = word
			case before == "password":
				entry.password = word
			case before != "": // An account is not used.
			case word == "macdef":
				inMacro = true
			case word == "default":
				finish()
			case word == "machine":
				finish()
				keyword = word
			default:
				keyword = word
			}
		}
	}
	finish()
	return entries
}

// netrcWord splits the first word from a trimmed line. In double quotes, a backslash escapes the next character.
func netrcWord(line string) (word, rest string) {
	if line[0] != '"' {
		if end := strings.IndexFunc(line, unicode.IsSpace); end >= 0 {
			return line[:end], strings.TrimSpace(line[end:])
		}
		return line, ""
	}
	var b strings.Builder
	for i := 1; i < len(line); i++ {
		if line[i] == '"' {
			return b.String(), strings.TrimSpace(line[i+1:])
		}
		if line[i] == '\\' && i+1 < len(line) {
			i++
		}
		b.WriteByte(line[i])
	}
	return b.String(), ""
}
