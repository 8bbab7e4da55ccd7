package receipt

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/redact"
)

// The limits on a predicate's lists and texts. They keep its envelope below MaxBytes.
const (
	maxEntries = 50
	maxTrees   = 200
	maxText    = 160
)

// hiddenPath replaces a path that is outside the repository.
const hiddenPath = "[path]"

// Public returns p as it may be published. Its texts lose their secrets, and every absolute path
// other than a system folder's. private names folders, such as the home folder, that are found even
// if their names hold spaces. Long texts and lists are cut.
func (p Predicate) Public(secrets redact.Filter, private ...string) Predicate {
	clean := func(text string) string { return shorten(withoutPaths(secrets.Redact(text), private)) }
	for _, text := range []*string{&p.Task, &p.Actor, &p.Agent.Version, &p.Agent.Model} {
		*text = clean(*text)
	}
	p.Omitted = map[string]int{}
	asItIs := func(tree string) string { return tree }
	p.Attempts = publicList(p.Omitted, "attempts", p.Attempts, maxTrees, asItIs)
	p.Others = publicList(p.Omitted, "others", p.Others, maxTrees, asItIs)
	p.Hosts = publicList(p.Omitted, "hosts", p.Hosts, maxEntries, clean)
	p.Assets = publicList(p.Omitted, "assets", p.Assets, maxEntries, func(a Asset) Asset { return Asset{clean(a.Path), a.Digest} })
	p.Checks = publicList(p.Omitted, "checks", p.Checks, maxEntries, func(c Check) Check { return Check{clean(c.Command), c.Passed} })
	return p
}

// publicList returns the first limit entries, cleaned. It counts the rest in omitted.
func publicList[T any](omitted map[string]int, name string, entries []T, limit int, clean func(T) T) []T {
	if len(entries) > limit {
		omitted[name], entries = len(entries)-limit, entries[:limit]
	}
	cleaned := make([]T, len(entries))
	for i, entry := range entries {
		cleaned[i] = clean(entry)
	}
	return cleaned
}

func shorten(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

const (
	// beforePath matches what may stand before a path: anything that does not make it relative, and
	// then perhaps an option, as in -I/usr/include.
	beforePath = `(?:^|[^\pL\pN_./*)}\]-])(?:-[A-Za-z]+)?`
	// pathStart matches the start of a path that does not depend on the working folder.
	pathStart = `(?:file://|~[\w.-]*|\$HOME|\$\{HOME\})?/`
	// restOfWord matches up to the end of a shell word.
	restOfWord = `(?:\\.|[^\s"'\x60;|&<>(),\\])`
)

// pathPattern matches a URL, a path in quotes, or any other path.
// Exactly one group holds the path. No group is set for a URL.
var pathPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:https?|ssh|git)://` + restOfWord + `*` +
		`|"(` + pathStart + `[^"]+)"|'(` + pathStart + `[^']+)'` +
		`|` + beforePath + `(` + pathStart + restOfWord + `+)`)
})

// systemPath matches the paths that are the same on every machine.
var systemPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^/(?:dev|bin|usr/bin)/[\w.+-]+$`) })

func withoutPaths(text string, private []string) string {
	// The longest goes first, since it may hold a shorter one and then a space.
	for _, dir := range slices.SortedFunc(slices.Values(private), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(dir) > 1 && strings.Contains(text, dir) {
			// A path may also climb to the folder, as in ../../home/me. The stand-in is hidden below.
			named := regexp.MustCompile(`(` + beforePath + `)(?:[./]*\.\.)?` + regexp.QuoteMeta(strings.ToValidUTF8(dir, "")) + `\b`)
			text = named.ReplaceAllString(text, "$1/_")
		}
	}
	var kept strings.Builder
	done := 0
	for _, match := range pathPattern().FindAllStringSubmatchIndex(text, -1) {
		for group := range slices.Chunk(match[2:], 2) {
			if start, end := group[0], group[1]; start >= 0 && !systemPath().MatchString(text[start:end]) {
				kept.WriteString(text[done:start] + hiddenPath)
				done = end
			}
		}
	}
	return kept.String() + text[done:]
}
