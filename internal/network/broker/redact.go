package broker

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"agentflow/internal/network/upstream"
)

const (
	redacted = "[redacted]"
	// blockSize is the length of the pieces by which a secret is recognised. A shorter key is a
	// placeholder such as "none", which may also appear in ordinary answers.
	blockSize = 8
)

// A redactor holds the secrets to keep from the worker, longest first.
type redactor []string

// redactorFor returns a redactor for the configured secrets and those in the headers that were
// sent.
func (b *Broker) redactorFor(rt *route, sent http.Header) redactor {
	s := credentials(sent)
	if b.secrets != nil {
		s = append(s, b.secrets()...)
	}
	// Over http, the operator's proxy could echo its credential. Over https it cannot change the
	// answer.
	if basic := upstream.Basic(rt.via); basic != "" && rt.upstream.Scheme == "http" {
		password, _ := rt.via.User.Password()
		s = append(s, basic, password)
	}
	s = slices.DeleteFunc(s, func(secret string) bool { return secret == "" })
	slices.SortFunc(s, func(a, b string) int { return len(b) - len(a) })
	return s
}

// revealsSecret reports whether text contains a block of a secret.
//
// The blocks lie end to end on purpose. A worker can have its own words quoted in an error and see
// which are redacted. If blocks overlapped, it could start from a key's public prefix and guess the
// rest one character at a time.
func (s redactor) revealsSecret(text string) bool {
	return slices.ContainsFunc(s, func(secret string) bool {
		if len(secret) < blockSize {
			return strings.Trim(text, ".") == secret
		}
		for i := 0; i < len(secret); i += blockSize {
			start := min(i, len(secret)-blockSize)
			if strings.Contains(text, secret[start:start+blockSize]) {
				return true
			}
		}
		return false
	})
}

// masked reports whether a word looks like sk-ab***wxyz or ...wxyz, whatever
// its letters are.
func masked(word string) bool {
	word = strings.TrimRight(word, ".…")
	return strings.Trim(word, "*.…") != "" && (strings.Contains(word, "***") || strings.Contains(word, "...") || strings.Contains(word, "…"))
}

// text redacts every word of an error that shows part of a secret. JSON stays valid.
func (s redactor) text(text string) string {
	for _, secret := range s {
		if len(secret) >= blockSize {
			text = strings.ReplaceAll(text, secret, redacted)
		}
	}
	// A JSON escape is matched as its own word, so that it is never cut in two.
	words := regexp.MustCompile(`\\u[0-9a-fA-F]{4}|\\[^/]|(?:[\w.+/=~*…%-]|\\/)+`)
	return words.ReplaceAllStringFunc(text, func(word string) string {
		if s.revealsSecret(word) || masked(word) {
			return redacted
		}
		return word
	})
}

// header reports whether a header reveals a secret, and so must be dropped.
func (s redactor) header(name, value string) bool {
	return s.revealsSecret(value) ||
		slices.ContainsFunc(strings.Fields(value), func(word string) bool { return s.revealsSecret(word) || masked(word) }) ||
		slices.ContainsFunc(s, func(secret string) bool {
			return len(secret) >= blockSize && strings.Contains(strings.ToLower(name), strings.ToLower(secret))
		})
}

// piece redacts whole secrets in a piece of a successful answer, and holds back an ending that
// could be the start of a secret. Parts of a secret pass: the model has never seen the key, and may
// well write a key's public prefix in code.
func (s redactor) piece(p []byte) (pass, held []byte) {
	hold := 0
	for _, secret := range s {
		if len(secret) >= blockSize && bytes.Contains(p, []byte(secret)) {
			p = bytes.ReplaceAll(p, []byte(secret), []byte(redacted))
		}
	}
	for _, secret := range s {
		for n := min(len(secret)-1, len(p)); n > hold && len(secret) >= blockSize; n-- {
			if string(p[len(p)-n:]) == secret[:n] {
				hold = n
			}
		}
	}
	return p[:len(p)-hold], bytes.Clone(p[len(p)-hold:])
}
