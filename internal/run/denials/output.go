package denials

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"agentflow/internal/base/ui"
)

// A Failure is a kind of error that a program prints about a file.
type Failure int

// The failures. Linux gives Forbidden for a hidden file, and macOS gives NotPermitted for any denial.
const (
	Missing Failure = iota
	Forbidden
	ReadOnly
	NotPermitted
)

// phrases holds the words of each failure, without the first letter, whose case varies.
var phrases = [...]string{
	Missing: "o such file", Forbidden: "ermission denied", ReadOnly: "ead-only file system", NotPermitted: "peration not permitted",
}

// A Message is an error message in a command's output. It is only a hint, since a command can print anything.
type Message struct {
	Failure Failure
	// before and after are the parts of the line on each side of the failure's words.
	before, after string
}

const (
	// reach is how much of a line is kept on each side of a failure's words.
	reach = 512
	// maxLine is how much of an unfinished line is held.
	maxLine = 64 << 10
	// maxPerScan bounds the work that one write can cause.
	maxPerScan = 32
	// Once a second has brought maxPerSecond bytes, only the end of each write is scanned.
	maxPerSecond = 2 << 20
)

// A Scanner finds error messages about files in a command's output. It is safe for concurrent use.
type Scanner struct {
	// Found is called for each message, and must not block.
	Found func(Message)

	mu      sync.Mutex
	pending []byte
	// taken counts the bytes that were written since since.
	taken int
	since time.Time
}

// Write never fails.
func (s *Scanner) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); now.Sub(s.since) > time.Second {
		s.taken, s.since = 0, now
	}
	rest := p
	if s.taken += len(p); s.taken > maxPerSecond && len(p) > reach {
		s.pending, rest = s.pending[:0], p[len(p)-reach:]
	}
	if first := bytes.IndexByte(rest, '\n'); first >= 0 {
		last := bytes.LastIndexByte(rest, '\n')
		s.pending = append(s.pending, rest[:first]...)
		s.scan(s.pending)
		s.scan(rest[first:last])
		s.pending, rest = s.pending[:0], rest[last+1:]
	}
	if s.pending = append(s.pending, rest...); len(s.pending) > maxLine {
		s.scan(s.pending)
		s.pending = slices.Delete(s.pending, 0, len(s.pending)-2*reach)
	}
	return len(p), nil
}

// Flush scans a last line that has no line break.
func (s *Scanner) Flush() { _, _ = s.Write([]byte("\n")) }

func (s *Scanner) scan(text []byte) {
	for failure, phrase := range phrases {
		for from, n := 0, 0; n < maxPerScan; n++ {
			i := bytes.Index(text[from:], []byte(phrase))
			if i < 0 {
				break
			}
			start := max(from+i-1, 0)
			from += i + len(phrase)
			s.Found(Message{Failure(failure), string(text[max(start-reach, 0):start]), string(text[from:min(from+reach, len(text))])})
		}
	}
}

var (
	// An agent's output is JSON, in which the output of its commands is escaped.
	unescape = sync.OnceValue(func() *strings.Replacer {
		return strings.NewReplacer(`\n`, "\n", `\r`, "\n", "\r", "\n", `\"`, `"`, `\u001b`, "\x1b", "‘", "'", "’", "'", "`", "'")
	})
	// Python, Node and Ruby put the path after the error.
	pathAfter = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?: or directory)?(?:: |, \w+ | @ \w+ - )['"]?([^'"\n]+?)(?:['"\n]| \(Errno|$)`)
	})
	lastQuoted = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:'([^'"]+)'|"([^'"]+)")[^'"]*$`) })
)

// Quotes reports whether the message has path in quotation marks.
func (m Message) Quotes(path string) bool {
	text := plain(m.before + m.after)
	return strings.Contains(text, "'"+path+"'") || strings.Contains(text, `"`+path+`"`)
}

// MakesFolder reports whether the message is about making a folder.
func (m Message) MakesFolder() bool {
	after, _, _ := strings.Cut(plain(m.after), "\n")
	line := m.lineBefore() + after
	return strings.Contains(line, "mkdir") || strings.Contains(line, "create directory")
}

func plain(text string) string { return ui.WithoutColours(unescape().Replace(text)) }

func (m Message) lineBefore() string {
	text := plain(m.before)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// Paths returns the pieces of the message that may be its file's path, the likeliest first.
func (m Message) Paths() (paths []string) {
	if match := pathAfter().FindStringSubmatch(plain(m.after)); match != nil {
		paths = append(paths, match[1])
	}
	// Most programs print "what they did PATH: error". Java prints "PATH (error)".
	line := m.lineBefore()
	field, found := strings.CutSuffix(line, ": ")
	if !found {
		if field, found = strings.CutSuffix(line, " ("); !found {
			return paths
		}
	}
	if i := strings.LastIndex(field, ": "); i >= 0 {
		field = field[i+len(": "):]
	}
	if match := lastQuoted().FindStringSubmatch(field); match != nil {
		paths = append(paths, match[1]+match[2])
	}
	const maxWordsBefore = 5
	field = field[strings.LastIndexByte(field, '"')+1:]
	for n := 0; field != "" && n <= maxWordsBefore; n++ {
		paths = append(paths, field)
		_, field, _ = strings.Cut(field, " ")
	}
	return paths
}
