package broker

import (
	"encoding/json"
	"strconv"
	"strings"
)

const (
	bytesPerToken = 3
	// unseenOutput is the estimate for reasoning tokens, which are billed but not sent.
	unseenOutput = 4096
	// maxEstimate is the largest context window. An image has far more bytes than tokens.
	maxEstimate = 1_000_000
	// maxNumber keeps sums from overflowing, and Unix times within year 9999.
	maxNumber = 1e11
)

// The numbers that a meter keeps.
const (
	input       = iota // Anthropic's leaves out the cache; OpenAI's includes it
	prompt             // chat completions' name for input
	cachedPart         // of OpenAI's input
	cacheRead          // in addition to Anthropic's input
	cacheWrite         // in addition to Anthropic's input
	output             // includes reasoning
	resetsAt           // in an error
	resetsIn           // in an error
	numberCount        // how many there are
)

// A meter extracts the token counts and any error from one answer, which is JSON or server-sent events and
// arrives in pieces of any size. It knows Anthropic's messages and OpenAI's responses and chat
// completions. A field counts only at its exact JSON path, so text that a model writes cannot fake
// it.
type meter struct {
	format  format
	column  int  // how much of "data:" the line has matched; -1 in any other line
	afterCR bool // so that CRLF is one line end
	json    scanner

	numbers   [numberCount]int64 // the largest seen, since counts are cumulative
	final     bool               // output was counted at the end, not only at the start
	generated int64              // bytes of text, for the estimate

	hasOutput    bool // the model has begun to write or to reason
	open         bool // a stream's first event has come, and its last has not
	hasError     bool
	errorWord    string // an error's type or code, if errorCause knows it
	errorMessage string // empty if it is longer than maxToken
}

type format int

const (
	undecided format = iota
	document
	events
)

func (m *meter) feed(p []byte) {
	found := m.found
	for _, c := range p {
		// Content-Type is not used, because some providers stream without one.
		if m.format == undecided {
			switch c {
			case ' ', '\t', '\r', '\n', 0xEF, 0xBB, 0xBF:
				continue
			case '{', '[':
				m.format = document
			default:
				m.format = events
			}
		}
		if m.format == document {
			m.json.step(c, found)
		} else {
			m.event(c, found)
		}
	}
}

func (m *meter) event(c byte, found func(scalar)) {
	const data = "data:"
	secondHalf := m.afterCR && c == '\n'
	m.afterCR = c == '\r'
	switch {
	case secondHalf:
	case c == '\r' || c == '\n':
		if m.column == 0 { // An empty line ends the event.
			m.generated += int64(m.json.size)
			m.json = scanner{}
		} else if m.column == len(data) {
			m.json.step('\n', found)
		}
		m.column = 0
	case m.column == len(data):
		m.json.step(c, found)
	case m.column >= 0 && c == data[m.column]:
		m.column++
	default:
		m.column = -1
	}
}

func (m *meter) found(v scalar) {
	if v.quoted && (v.path == nil || !framing(v.path[len(v.path)-1])) {
		m.generated += int64(v.size)
	}
	m.noteStage(v)
	path, start := v.path, false
	if len(path) > 2 && (path[0] == "message" || path[0] == "response") {
		path, start = path[1:], path[0] == "message"
	}
	if len(path) < 2 || path[0] != "usage" && path[0] != "error" {
		return
	}
	name := strings.Join(path, " ")
	if len(path) == 2 && path[0] == "error" {
		m.hasError = true
		m.noteError(path[1], v)
	}
	n, err := strconv.ParseFloat(string(v.text), 64)
	if which, ok := numberAt(name); ok && err == nil && !v.quoted && n >= 0 {
		m.numbers[which] = max(m.numbers[which], int64(min(n, maxNumber)))
		// Gateways fill early chunks with zeros.
		m.final = m.final || which == output && !start && n > 0
	}
}

// noteStage follows how far the answer has come.
func (m *meter) noteStage(v scalar) {
	if len(v.path) == 0 {
		return
	}
	switch v.path[0] {
	case "delta", "item", "content_block", "content", "choices", "output":
		m.hasOutput = true
	case "code", "message": // OpenAI's error event has these at its top.
		if len(v.path) == 1 {
			m.noteError(v.path[0], v)
		}
	case "type":
		switch string(v.text) {
		case "message_start", "response.created":
			m.open = true
		case "message_stop", "response.completed", "response.incomplete":
			m.open = false
		case "error":
			m.hasError = true
		}
	}
}

// noteError keeps one field of an error.
func (m *meter) noteError(field string, v scalar) {
	switch field {
	case "message":
		_ = json.Unmarshal([]byte(`"`+string(v.text)+`"`), &m.errorMessage) // A malformed message is left out.
	case "type", "code":
		_, keep := errorCause(m.errorWord)
		if cause, _ := errorCause(string(v.text)); cause != "" && !keep {
			m.errorWord = string(v.text)
		}
	}
}

// errorRead reports whether the answer holds an error, and all of that error has been read.
func (m *meter) errorRead() bool { return m.hasError && m.json.depth == 0 }

// produced reports whether the model did any work that the provider bills.
func (m *meter) produced() bool { return m.hasOutput || m.final }

func numberAt(name string) (which int, ok bool) {
	switch name {
	case "usage input_tokens":
		return input, true
	case "usage prompt_tokens":
		return prompt, true
	case "usage input_tokens_details cached_tokens", "usage prompt_tokens_details cached_tokens":
		return cachedPart, true
	case "usage cache_read_input_tokens":
		return cacheRead, true
	case "usage cache_creation_input_tokens":
		return cacheWrite, true
	case "usage output_tokens", "usage completion_tokens":
		return output, true
	case "error resets_at":
		return resetsAt, true
	case "error resets_in_seconds":
		return resetsIn, true
	}
	return 0, false
}

// framing reports whether a key's value is repeated in each event, and not generated.
func framing(key string) bool {
	switch key {
	case "id", "item_id", "object", "type", "model", "role", "system_fingerprint", "service_tier", "obfuscation":
		return true
	}
	return false
}

// usage returns what the provider counted, with an estimate for what it did not.
func (m *meter) usage(requestBytes int64) Usage {
	n := m.numbers
	u := Usage{InputTokens: n[input] + n[cacheWrite], CachedTokens: n[cacheRead], OutputTokens: n[output]}
	if n[prompt] > 0 || n[cachedPart] > 0 {
		total := max(n[prompt], n[input])
		u.CachedTokens = min(n[cachedPart], total)
		u.InputTokens = total - u.CachedTokens
	}
	if u.InputTokens+u.CachedTokens == 0 {
		u.InputTokens = estimate(requestBytes)
	}
	if !m.final {
		u.OutputTokens = max(u.OutputTokens, estimate(m.generated+int64(m.json.size))+unseenOutput)
	}
	return u
}

// estimated reports whether the result of usage includes an estimate.
func (m *meter) estimated() bool {
	n := m.numbers
	return !m.final || n[input]+n[cacheWrite]+n[cacheRead]+n[prompt] == 0
}

func estimate(bytes int64) int64 { return min((bytes+bytesPerToken-1)/bytesPerToken, maxEstimate) }
