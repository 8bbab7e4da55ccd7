package redact

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/ui"
)

const (
	// A shorter value would be found in ordinary words.
	minSecretLength = 6
	// prefixLength is how many leading bytes of a secret are enough to match, since the rest may
	// have been cut off.
	prefixLength = 20
)

// A secret is one encoding of a secret value. The text is in lower case, so that it also matches
// inside a host name.
type secret struct{ text, kind string }

// With returns a Filter that also finds these values. kind describes them in messages.
func (s Filter) With(kind string, values ...string) Filter {
	s.secrets = slices.Clip(s.secrets)
	for _, value := range values {
		value = strings.TrimSpace(value)
		spellings := []string{value, ui.Line(value), ui.Text(value), url.QueryEscape(value)}
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) >= prefixLength {
				spellings = append(spellings, line)
			}
		}
		slices.Sort(spellings)
		for _, text := range slices.Compact(spellings) {
			if len(value) >= minSecretLength {
				s.secrets = append(s.secrets, secret{lowerASCII(text), kind})
			}
		}
	}
	return s
}

// WithEnv returns a Filter that also finds the secrets in env: the values of variables with names
// such as API_KEY, and the password in any URL.
func (s Filter) WithEnv(env []string) Filter {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if u, err := url.Parse(value); err == nil && u.User != nil {
			password, _ := u.User.Password()
			s = s.With("the password in $"+name, password)
		}
		if secretName(name) && !isFile(value) {
			s = s.With("the value of $"+name, value)
		}
	}
	return s
}

func secretName(name string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	if slices.Contains([]string{"FILE", "PATH", "DIR", "SOCK", "URL", "NAME", "USER", "TYPE", "MODE", "METHOD", "LIMIT", "TTL"}, words[len(words)-1]) {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"KEY", "PASS", "PAT", "AUTH", "COOKIE", "WEBHOOK"}, word) || word == "PWD" && len(words) > 1 ||
			slices.ContainsFunc([]string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "CREDENTIAL", "CREDENTIALS"},
				func(end string) bool { return strings.HasSuffix(word, end) })
	})
}

func isFile(value string) bool {
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Lstat(value)
	return err == nil
}

// findSecrets returns where the filter's own secrets occur in text, whole or cut short.
func (s Filter) findSecrets(text string) (found []span) {
	text = lowerASCII(text)
	for _, secret := range s.secrets {
		start := secret.text[:min(prefixLength, len(secret.text))]
		for at := 0; ; {
			i := strings.Index(text[at:], start)
			if i < 0 {
				break
			}
			i += at
			for at = i; at < len(text) && at-i < len(secret.text) && text[at] == secret.text[at-i]; {
				at++
			}
			found = append(found, span{i, at, secret.kind})
		}
	}
	return found
}

// lowerASCII converts only ASCII letters. Unlike strings.ToLower, it preserves byte offsets.
func lowerASCII(text string) string {
	b := []byte(text)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}
