package redact

import (
	"regexp"
	"strings"
	"sync"
)

// A shape is a kind of credential. The pattern's group is the credential itself.
type shape struct {
	kind    string
	pattern *regexp.Regexp
	// real, if set, tells a credential from words that fit the pattern.
	real func(value string) bool
}

// edge is where a word starts, also after an underscore or a spelled-out line break.
const edge = `(?:^|[^A-Za-z0-9]|\\[nrt])`

var shapes = sync.OnceValue(func() []shape {
	re := regexp.MustCompile
	return []shape{
		{"a private key", re(`(?s)(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z0-9 ]+-----|$)|AGE-SECRET-KEY-1[A-Z0-9]{20,})`), nil},
		{"a run's token", re(`(?i)(agentflow_[a-z2-7]{26})\b`), nil},
		{"an AWS access key", re(edge + `((?:(?i:AKIA[A-Z0-9]{16})|ASIA[A-Z0-9]{16}))(?:$|[^A-Za-z0-9])`), nil},
		{"a GitHub token", re(`(gh[pousr]_[A-Za-z0-9]{20,})`), nil},
		{"a GitHub token", re(`(github_pat_\w{20,})`), random},
		{"an API key", re(edge + `((?:sk-|[sr]k_(?:live|test)_|whsec_|xai-|gsk_)[\w-]{16,})`), random},
		{"a Slack credential", re(`((?:xox[abeprs]|xapp)-\d[\w-]{10,}|hooks\.slack\.com/services/T\w+/B\w+/\w{16,})`), nil},
		{"a Google credential", re(`(AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,})`), nil},
		{"an access token", re(edge + `((?:npm|hf)_[A-Za-z0-9]{30,}|(?:glpat-|pypi-AgE|dckr_pat_|hv[sb]\.|do[opr]_v1_|shpat_)[\w-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,})`), random},
		{"a JSON web token", re(`(eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*)`), nil},
		{"a URL with a password", re(`://[^\s/:@]*:([^\s/?#]+)@`), func(v string) bool { return !placeholder(v) }},
		{"an authorization header", re(`(?i)authorization["']?\s*[:=]\s*["']?(?:basic|bearer|token)\s+([\w.~+/=-]{8,})`), func(v string) bool { return random(v) && !placeholder(v) }},
		{"a bearer token", re(`(?i)\bbearer\s+([\w.~+/=-]{20,})`), func(v string) bool { return random(v) && !placeholder(v) && !reference(v) }},
	}
})

func shaped(text string) (found []span) {
	for _, s := range shapes() {
		for _, at := range s.pattern.FindAllStringSubmatchIndex(text, -1) {
			if s.real == nil || s.real(text[at[2]:at[3]]) {
				found = append(found, span{at[2], at[3], s.kind})
			}
		}
	}
	return found
}

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	// The groups are a password's name, and what joins any name to its value.
	assignment = lazily(`(?i)(?:(pass(?:word|wd|phrase)|_pwd|_pass)|secret|token|credentials?|(?:api|access|secret|private|account|auth|signing|encryption)[_ -]?key)` +
		`(\\?["']?[ \t]*(?::=|=>|[:=])[ \t]*\\?["'` + "`" + `]?| (?:is|was) ["'` + "`" + `]?)|--(password)( )`)
	stand = lazily(`(?i)^(?:[$<{%\[*.…]|x{4}|your|(?:example|placeholder|redacted|password|pass|secret|token|required|optional|string|true|false|null|none|empty|missing|undefined)$)`)
	// A variable's name, code, a URL, a path, a date or an algorithm.
	refers = lazily(`^(?:[A-Z]+\d?(?:_[A-Z]+\d?)+$|[\w.]+[(\[]|[a-z]+://|[\w./~-]*\.[A-Za-z_]+(?::\d+)*$|[a-z0-9_.~-]*(?:/[a-z0-9_.-]*)+$|\d{4}-\d\d-\d\d|` +
		`(?i:sha-?\d|md5|argon2|pbkdf2|[bs]crypt|base\d\d|[ehr]s\d{3}|oauth|ed25519|x\.?509|aes-?\d|rsa-?\d|utf-?\d|\d+-(?:bit|byte|char|digit)))`)
	// A digit beside a letter, or a case that changes as no identifier's does.
	mixed = lazily(`[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|\d{6}|[A-Za-z]\d{3}|[A-Za-z0-9]{24}|(?:[a-z]{1,2}[A-Z]{1,2}){3}|=$`)
)

func random(value string) bool      { return mixed().MatchString(value) }
func placeholder(value string) bool { return stand().MatchString(value) }
func reference(value string) bool   { return refers().MatchString(value) }

// assigned finds values that have no shape of their own, by the name before them.
func assigned(text string) (found []span) {
	// judged bounds the work for each name, however many a long word holds.
	const judged = 200
	end := 0
	for _, at := range assignment().FindAllStringSubmatchIndex(text, -1) {
		start := at[1]
		if start >= end {
			end = len(text)
			if n := strings.IndexAny(text[start:], " \t\r\n\"'`,;\\"); n >= 0 {
				end = start + n
			}
		}
		joint := text[max(at[4], at[8]):start]
		if secretValue(strings.TrimRight(text[start:min(end, start+judged)], ".)]}"), joint, at[2] >= 0 || at[6] >= 0) {
			found = append(found, span{start, end, "a password, key or token after its name"})
		}
	}
	return found
}

// secretValue tells "password=hunter2" from "password: required".
func secretValue(value, joint string, password bool) bool {
	switch {
	case len(value) < shortestSecret, placeholder(value), reference(value):
		return false
	case !password:
		return len(value) >= 8 && random(value)
	case joint == "=", strings.ContainsAny(joint, "=:") && strings.ContainsAny(joint[len(joint)-1:], `"'`):
		return true // This is a setting, not a sentence.
	}
	return strings.ContainsAny(value, "0123456789") || random(value)
}
