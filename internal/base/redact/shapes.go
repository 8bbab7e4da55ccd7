package redact

import (
	"regexp"
	"strings"
	"sync"
)

// A shape is the format of one kind of credential. The pattern's first group is the credential
// itself.
type shape struct {
	kind    string
	pattern *regexp.Regexp
	// confirm, if set, tells a credential from ordinary words that match the pattern.
	confirm func(value string) bool
}

// wordStart matches the start of a word, including after an underscore or an escaped line break.
const wordStart = `(?:^|[^A-Za-z0-9]|\\[nrt])`

var shapes = sync.OnceValue(func() []shape {
	re := regexp.MustCompile
	return []shape{
		{"a private key", re(`(?s)(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z0-9 ]+-----|$)|AGE-SECRET-KEY-1[A-Z0-9]{20,})`), nil},
		{"a run's token", re(`(?i)(agentflow_[a-z2-7]{26})\b`), nil},
		{"an AWS access key", re(wordStart + `((?:(?i:AKIA[A-Z0-9]{16})|ASIA[A-Z0-9]{16}))(?:$|[^A-Za-z0-9])`), nil},
		{"a GitHub token", re(`(gh[pousr]_[A-Za-z0-9]{20,})`), nil},
		{"a GitHub token", re(`(github_pat_\w{20,})`), looksRandom},
		{"an API key", re(wordStart + `((?:sk-|[sr]k_(?:live|test)_|whsec_|xai-|gsk_)[\w-]{16,})`), looksRandom},
		{"a Slack credential", re(`((?:xox[abeprs]|xapp)-\d[\w-]{10,}|hooks\.slack\.com/services/T\w+/B\w+/\w{16,})`), nil},
		{"a Google credential", re(`(AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,})`), nil},
		{"an access token", re(wordStart + `((?:npm|hf)_[A-Za-z0-9]{30,}|(?:glpat-|pypi-AgE|dckr_pat_|hv[sb]\.|do[opr]_v1_|shpat_)[\w-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,})`), looksRandom},
		{"a JSON web token", re(`(eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*)`), nil},
		{"a URL with a password", re(`://[^\s/:@]*:([^\s/?#]+)@`), func(v string) bool { return !placeholder(v) }},
		{"an authorization header", re(`(?i)authorization["']?\s*[:=]\s*["']?(?:basic|bearer|token)\s+([\w.~+/=-]{8,})`),
			func(v string) bool { return looksRandom(v) && !placeholder(v) }},
		{"a bearer token", re(`(?i)\bbearer\s+([\w.~+/=-]{20,})`), func(v string) bool { return looksRandom(v) && !placeholder(v) && !reference(v) }},
	}
})

func findByShape(text string) (found []Match) {
	for _, s := range shapes() {
		for _, at := range s.pattern.FindAllStringSubmatchIndex(text, -1) {
			if s.confirm == nil || s.confirm(text[at[2]:at[3]]) {
				found = append(found, Match{at[2], at[3], s.kind})
			}
		}
	}
	return found
}

func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	// assignment matches a secret's name and the separator after it. Groups 1 and 3 are set for the
	// name of a password. Groups 2 and 4 are the separator.
	assignment = lazyRegexp(`(?i)(?:(pass(?:word|wd|phrase)|_pwd|_pass)|secret|token|credentials?|(?:api|access|secret|private|account|auth|signing|encryption)[_ -]?key)` +
		`(\\?["']?[ \t]*(?::=|=>|[:=])[ \t]*\\?["'` + "`" + `]?| (?:is|was) ["'` + "`" + `]?)|--(password)( )`)
	placeholderPattern = lazyRegexp(`(?i)^(?:[$<{%\[*.…]|x{4}|your|(?:example|placeholder|redacted|password|pass|secret|token|required|optional|string|true|false|null|none|empty|missing|undefined)$)`)
	// referencePattern matches a variable's name, code, a URL, a path, a date or an algorithm.
	referencePattern = lazyRegexp(`^(?:[A-Z]+\d?(?:_[A-Z]+\d?)+$|[\w.]+[(\[]|[a-z]+://|[\w./~-]*\.[A-Za-z_]+(?::\d+)*$|[a-z0-9_.~-]*(?:/[a-z0-9_.-]*)+$|\d{4}-\d\d-\d\d|` +
		`(?i:sha-?\d|md5|argon2|pbkdf2|[bs]crypt|base\d\d|[ehr]s\d{3}|oauth|ed25519|x\.?509|aes-?\d|rsa-?\d|utf-?\d|\d+-(?:bit|byte|char|digit)))`)
	// randomPattern matches digits mixed with letters, or changes of case that no identifier has.
	randomPattern = lazyRegexp(`[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|\d{6}|[A-Za-z]\d{3}|[A-Za-z0-9]{24}|(?:[a-z]{1,2}[A-Z]{1,2}){3}|=$`)
)

func looksRandom(value string) bool { return randomPattern().MatchString(value) }
func placeholder(value string) bool { return placeholderPattern().MatchString(value) }
func reference(value string) bool   { return referencePattern().MatchString(value) }

// findByName finds secrets that have no known format by the name before them, as in "token=...".
func findByName(text string) (found []Match) {
	// maxExamined limits the work for each name, since one long word may hold many names.
	const maxExamined = 200
	end := 0
	for _, at := range assignment().FindAllStringSubmatchIndex(text, -1) {
		start := at[1]
		if start >= end {
			end = len(text)
			if n := strings.IndexAny(text[start:], " \t\r\n\"'`,;\\"); n >= 0 {
				end = start + n
			}
		}
		separator := text[max(at[4], at[8]):start]
		if secretValue(strings.TrimRight(text[start:min(end, start+maxExamined)], ".)]}"), separator, at[2] >= 0 || at[6] >= 0) {
			found = append(found, Match{start, end, "a password, key or token after its name"})
		}
	}
	return found
}

// secretValue tells "password=hunter2" from "password: required".
func secretValue(value, separator string, password bool) bool {
	switch {
	case len(value) < minSecretLength, placeholder(value), reference(value):
		return false
	case !password:
		return len(value) >= 8 && looksRandom(value)
	case separator == "=", strings.ContainsAny(separator, "=:") && strings.ContainsAny(separator[len(separator)-1:], `"'`):
		return true // The text is a setting, not a sentence.
	}
	return strings.ContainsAny(value, "0123456789") || looksRandom(value)
}
