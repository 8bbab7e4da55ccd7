package redact

import (
	"regexp"
	"strings"
	"sync"
	"unicode"

	"agentflow/internal/agent/catalog"
)

const (
	maxLines = 30
	// A line or two of a log is a quotation, and is often the best evidence.
	maxLogLines     = 2
	maxSimilarLines = 7
)

// lineStart matches the start of a line. It allows an escaped line break (\n) and quotation marks
// such as ">".
const lineStart = `(?:^|\n|\\n)[ \t>*#]*`

var (
	// transcript matches two speakers, one speaker who speaks twice, or a chat format's own
	// markers.
	transcript = sync.OnceValue(func() *regexp.Regexp {
		assistant := "assistant|ai|chatgpt|" + strings.Join(catalog.Runnable(), "|")
		return regexp.MustCompile(`(?s)(?:` + lineStart + `\[?(?i:user|human)|\s(?:User|Human|USER))[\]*]*:.*(?:\s|\\n)[\[*]*(?i:` + assistant + `)[\]*]*:|` +
			lineStart + `(?i:assistant)\**:.*` + lineStart + `(?i:user|human|assistant|tool)\**:|` +
			`"role"\s*:\s*"(?:user|assistant|system|tool)"\s*,\s*"content"\s*:|` +
			`\{\s*"type"\s*:\s*"(?:user|assistant|tool_use|tool_result|function_call|response_item|item\.completed)"\s*,|` +
			`<\|im_start\|>\w|<(?:tool_use|tool_result|function_calls|user|assistant)>.+</(?:tool_use|tool_result|function_calls|user|assistant)>`)
	})
	logLine = lazyRegexp(lineStart + `(?:` +
		`\[?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[A-Z][a-z]{2} +\d+ |[IWEF]\d{4} )?\d\d:\d\d:\d\d|` +
		`\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|PASSED|FAILED|FAIL)\b|\[(?:debug|info|warn|error)\]|npm (?:ERR!|WARN|error|warn)|` +
		`(?:time|ts|level)=|\{"(?:time|ts|level|timestamp)":|[\d.]{7,15} - \S+ \[|` +
		`=== RUN|--- (?:PASS|FAIL|SKIP)|ok\s+\S+\s+(?:[\d.]+s|\(cached\))|test \S+ \.\.\. |\S+::\S+ (?:PASSED|FAILED)|` +
		`Traceback \(most|File "[^"\n]+", line \d|at [^\n]{1,200}?:\d+\)|at \S+:\d+:\d+|panic: |goroutine \d+ \[|\S+\.go:\d+ \+0x|\S+:\d+:\d+: )`)
	// Timestamps and colour codes identify a log even when its lines were joined.
	logTimestamp = lazyRegexp(`\d\d:\d\d:\d\d\S*\s+\[?(?:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)`)
	colour       = lazyRegexp(`(?:\x1b|\\x1b)\[[\d;]*m`)
)

// dumpKind describes text that looks like a pasted transcript or log. It returns "" for any other
// text.
func dumpKind(text string) string {
	switch {
	case text == "":
		return ""
	case transcript().MatchString(text):
		return "an excerpt of a transcript"
	case len(logLine().FindAllStringIndex(text, maxLogLines+1)) > maxLogLines,
		len(logTimestamp().FindAllStringIndex(text, maxLogLines+1)) > maxLogLines,
		len(colour().FindAllStringIndex(text, 2*maxLogLines+1)) > 2*maxLogLines,
		repetitive(text):
		return "a log dump"
	}
	return ""
}

// repetitive reports whether text has too many lines, or many that differ only
// in their numbers.
func repetitive(text string) bool {
	lines, alike := 0, map[string]int{}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		words := strings.Join(strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsLetter(r) }), " ")
		lines++
		alike[words]++
		if lines > maxLines || alike[words] > maxSimilarLines {
			return true
		}
	}
	return false
}
