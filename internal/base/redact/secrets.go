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
	shortestSecret = 6
	// head is how much of a secret gives it away when the rest was cut off.
	head = 20
)

// A secret is one spelling of a value, in lower case, as a host name would have it.
type secret struct{ text, kind string }

// With returns a screen that also knows these values. kind says what they are.
func (s Filter) With(kind string, values ...string) Filter {
	s.secrets = slices.Clip(s.secrets)
	for _, value := range values {
		value = strings.TrimSpace(value)
		spellings := []string{value, ui.Line(value), ui.Text(value), url.QueryEscape(value)}
		for line := range strings.Lines(value) {
			line = strings.TrimSpace(line)
			if len(line) >= head {
				spellings = append(spellings, line)
			}
		}
		slices.Sort(spellings)
		for _, text := range slices.Compact(spellings) {
			if len(value) >= shortestSecret {
				s.secrets = append(s.secrets, secret{lower(text), kind})
			}
		}
	}
	return s
}

// WithEnv returns a screen that also knows the variables whose names say that
// they are secret, and the password in any that holds a URL.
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

func (s Filter) known(text string) (found []span) {
	text = lower(text)
	for _, secret := range s.secrets {
		start := secret.text[:min(head, len(secret.text))]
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

// lower keeps every byte in its place, which strings.ToLower does not.
func lower(text string) string {
	b := []byte(text)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] += 'a' - 'A'
		}
	}
	return string(b)
}
