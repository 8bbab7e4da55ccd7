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

// hiddenPath replaces a path that is outside the repository, and all that follows a URL's host.
const hiddenPath = "[path]"

// Public returns p as it may be published. Its texts lose their secrets, and every absolute path
// other than a system folder's. private names folders, such as the home folder, that are found even
// if their names hold spaces. Of a URL, only the scheme and the host stay. Long texts and lists are cut.
func (p Predicate) Public(secrets redact.Filter, private ...string) Predicate {
	hide := func(text string) string { return withoutPaths(secrets.Redact(text), private) }
	clean := func(text string) string { return shorten(hide(text)) }
	for _, text := range []*string{&p.Task, &p.Actor, &p.Agent.Version, &p.Agent.Model} {
		*text = clean(*text)
	}
	p.Omitted = map[string]int{}
	asItIs := func(tree string) string { return tree }
	p.Attempts = publicList(p.Omitted, "attempts", p.Attempts, maxTrees, asItIs)
	p.Others = publicList(p.Omitted, "others", p.Others, maxTrees, asItIs)
	p.Merges = publicList(p.Omitted, "merges", p.Merges, maxEntries, asItIs)
	p.Joined = publicList(p.Omitted, "joined", p.Joined, maxEntries, asItIs)
	p.Hosts = publicList(p.Omitted, "hosts", p.Hosts, maxEntries, clean)
	p.Assets = publicList(p.Omitted, "assets", p.Assets, maxEntries, func(a Asset) Asset { return Asset{clean(a.Path), a.Digest} })
	p.Checks = publicList(p.Omitted, "checks", p.Checks, maxEntries, func(c Check) Check {
		return Check{shorten(withoutCredentials(hide(c.Command))), c.Passed}
	})
	return p
}

// credentialOption matches an option whose value is a credential, as in --api-key VALUE and -u NAME:VALUE.
var credentialOption = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(\s--?[\w-]*(?:token|key|secret|pass|passwd|password|auth)[ =]+|\s(?:-u|--user)[ =]*["']?[^\s:"']*:)` +
		`(?:"[^"]*"|'[^']*'|[^\s"';|&-][^\s"';|&]*)`)
})

var (
	urlUser  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://[^\s/"']*@`) })
	longWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9]{16,}`) })
)

// withoutCredentials withholds the arguments of a command that may be credentials. It withholds more
// than redact.Filter, which is made for prose. The manifest may be in no commit, and a scanner for
// secrets cannot read the envelope's base64.
func withoutCredentials(command string) string {
	command = credentialOption().ReplaceAllString(command, "${1}"+redact.Withheld)
	command = urlUser().ReplaceAllLiteralString(command, "://"+redact.Withheld+"@")
	return longWord().ReplaceAllStringFunc(command, func(word string) string {
		if strings.ContainsAny(word, "0123456789") {
			return redact.Withheld
		}
		return word
	})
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

// pathPattern matches a URL that has a host, a path in quotes, or any other path. At most one group is
// set. It holds the path, or all that follows the URL's host.
var pathPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b[a-z][a-z0-9+]*://[^\s/?#"'\x60;|&<>()]+(?:[/?#]([^\s"']+))?` +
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
