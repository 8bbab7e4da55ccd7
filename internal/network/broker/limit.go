package broker

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// retryAt returns when the provider says to come back, or the zero time.
func retryAt(h http.Header, m *meter, now time.Time) time.Time {
	var stated time.Time
	if n := m.numbers[resetsAt]; n > 0 {
		stated = time.Unix(n, 0)
	} else if n := m.numbers[resetsIn]; n > 0 {
		stated = parseTime(strconv.FormatInt(n, 10), now)
	}
	for _, at := range []time.Time{stated, parseTime(h.Get("Retry-After"), now), parseTime(h.Get("Retry-After-Ms")+"ms", now)} {
		if !at.IsZero() {
			return at
		}
	}
	// OpenAI gives the wait only in its message if the limit is met inside a stream.
	if _, rest, ok := strings.Cut(m.errorMessage, "Please try again in "); ok {
		wait, _, _ := strings.Cut(rest, " ")
		if d, err := time.ParseDuration(strings.TrimSuffix(wait, ".")); err == nil {
			return now.Add(d)
		}
	}
	var latest time.Time
	for name := range h {
		if at := parseTime(h.Get(name), now); at.After(latest) && exhausted(h, strings.ToLower(name)) {
			latest = at
		}
	}
	return latest
}

// exhausted reports whether name is the reset header of a limit that is used up. Providers send a
// reset header for every limit, not only for the one that was hit.
func exhausted(h http.Header, name string) bool {
	if window, ok := strings.CutSuffix(name, "-reset-at"); ok && strings.HasPrefix(name, "x-codex-") {
		used, err := strconv.ParseFloat(h.Get(window+"-used-percent"), 64)
		return err != nil || used >= 100
	}
	if !strings.Contains(name, "ratelimit-") || !strings.Contains(name, "reset") || strings.Contains(name, "overage") {
		return false
	}
	status, remaining := h.Get(strings.Replace(name, "reset", "status", 1)), h.Get(strings.Replace(name, "reset", "remaining", 1))
	if status == "" && strings.HasPrefix(name, "anthropic-ratelimit-unified-") && name != "anthropic-ratelimit-unified-reset" {
		return false
	}
	return !strings.HasPrefix(status, "allowed") && (remaining == "" || remaining == "0")
}

// parseTime parses seconds from now, Unix seconds, a duration such as 6m0s, or a date. It returns
// the zero time for anything else.
func parseTime(text string, now time.Time) time.Time {
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		switch {
		case n >= 0 && n < 1e9:
			return now.Add(time.Duration(n * float64(time.Second)))
		case n >= 1e9 && n <= maxNumber:
			return time.Unix(int64(n), 0)
		}
		return time.Time{}
	}
	if d, err := time.ParseDuration(text); err == nil {
		return now.Add(d)
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at
	}
	at, _ := http.ParseTime(text)
	return at
}
