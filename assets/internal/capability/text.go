package capability

import (
	"bytes"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentflow/internal/base/fsutil"
)

// The files scanned here can be large and are read at every launch. For speed, each scan searches
// for one rare byte and looks only at the text around it.

// markdown reports the capabilities in a Markdown file's front matter and body.
func (s source) markdown(text []byte) {
	s.grants(s.file.frontMatterKeys(text))
	s.inlineShell(text)
	if s.file.loaded {
		s.file.attachments(text)
	}
	if s.mentions {
		s.file.urls(text, 0, true)
	}
}

// offsets yields each place where needle starts.
func offsets(text []byte, needle string) func(func(int) bool) {
	return func(yield func(int) bool) {
		for from := 0; ; from++ {
			i := bytes.IndexByte(text[from:], needle[0])
			from += i
			if i < 0 {
				return
			}
			if string(text[from:min(len(text), from+len(needle))]) == needle && !yield(from) {
				return
			}
		}
	}
}

func afterSpace(text []byte, i int) bool {
	r, _ := utf8.DecodeLastRune(text[:i])
	return i == 0 || unicode.IsSpace(r) || r == '\ufeff'
}

func wordByte(b byte) bool {
	return b|0x20 >= 'a' && b|0x20 <= 'z' || b >= '0' && b <= '9' || b == '_'
}

// inlineShell reports the shell commands that an agent runs when it loads the text: !`command`, and
// code blocks that open with ```!. Such commands run even inside a fenced example.
func (s source) inlineShell(text []byte) {
	lines := lineCounter{text: text}
	var inlineEnd, fenceEnd int
	run := func(start int, closing string) int {
		n := bytes.Index(text[start:], []byte(closing))
		if n < 0 {
			return len(text)
		}
		if script := strings.TrimSpace(string(text[start : start+n])); script != "" {
			s.file.add("shell", script, lines.at(start))
			command{from: s, line: lines.at(start), inline: true}.checkScript(script)
		}
		return start + n
	}
	for i := range offsets(text, "!") {
		switch {
		case i >= fenceEnd && bytes.HasSuffix(text[:i], []byte("```")):
			fenceEnd = run(i+1, "```")
		case i >= inlineEnd && bytes.HasPrefix(text[i+1:], []byte("`")) && (afterSpace(text, i) || bytes.HasSuffix(text[:i], []byte("---"))):
			inlineEnd = run(i+2, "`")
		}
	}
}

const attachedExtensions = ".md .txt .json .jsonc .yaml .yml .toml .ini .cfg .conf .xml .csv .log .lock .env .pem .key .sql .html .css"

// attachments reports the files that the text includes with @file. It skips user handles,
// decorators and package names.
func (s fileScan) attachments(text []byte) {
	lines := lineCounter{text: text}
	for i := range offsets(text, "@") {
		if !afterSpace(text, i) {
			continue
		}
		end := i + 1
		for end < min(len(text), i+maxValue) && text[end] > ' ' {
			end++
		}
		word := text[i+1 : end]
		if len(word) < 2 || word[0] != '$' && bytes.IndexByte(word, '/') < 0 && bytes.IndexByte(word[:len(word)-1], '.') < 0 {
			continue
		}
		name, _, _ := strings.Cut(strings.Trim(strings.TrimRight(string(word), ".,;:!?)`"), `"'`), "#")
		ext := fsutil.Fold(path.Ext(name))
		if len(name) > 1 && strings.ContainsAny(name[:1], "/~.$") || strings.Contains(name, "../") || among(ext, attachedExtensions) || among(ext, scriptExtensions) {
			s.add("file", name, lines.at(i))
		}
	}
}

// urls reports the scheme and host of each URL in text, on the given line. If line is 0, text is a
// whole file and each URL gets its own line number.
func (s fileScan) urls(text []byte, line int, mention bool) {
	lines := lineCounter{text: text}
	var previous []byte
	for i := range offsets(text, "://") {
		start, end := i, i+3
		for start > 0 && i-start < 16 && (wordByte(text[start-1]) || text[start-1] == '+') {
			start--
		}
		for end < len(text) && (wordByte(text[end]) || text[end] >= 0x80 || strings.IndexByte(".-:@%${}!~*+;=&,", text[end]) >= 0) {
			end++
		}
		if bytes.Equal(previous, text[start:end]) {
			continue
		}
		previous = text[start:end]
		host := hostOf(text[i+3 : end])
		if len(host) == 0 && bytes.HasPrefix(text[end:], []byte("[")) {
			host = text[end : end+1+bytes.IndexByte(text[end:min(len(text), end+48)], ']')]
		}
		scheme := strings.TrimLeft(string(text[start:i]), "_+0123456789")
		if c := (Capability{Kind: "url", File: s.path, Line: line, Mention: mention}); scheme != "" && len(host) > 0 {
			c.Value = strings.ToLower(scheme) + "://" + string(host)
			if !bytes.ContainsAny(host, "${") {
				c.Value = strings.ToLower(c.Value)
			}
			if line == 0 {
				c.Line = lines.at(i)
			}
			s.record(c)
		}
	}
}

// hostOf returns a URL's authority without the user, and without punctuation from the surrounding
// text.
func hostOf(authority []byte) []byte {
	host, stops := authority[bytes.LastIndexByte(authority, '@')+1:], "!~*+;=&,}"
	if bytes.Contains(host, []byte("{")) {
		stops = stops[:len(stops)-1]
	}
	if end := bytes.IndexAny(host, stops); end >= 0 {
		host = host[:end]
	}
	return bytes.TrimRight(host, ".:")
}

// commonVariables are not reported, since they tell a reviewer nothing.
const commonVariables = "HOME PATH PWD OLDPWD USER SHELL TMPDIR TERM LANG IFS RANDOM LINENO SECONDS OSTYPE OPTARG OPTIND REPLY PIPESTATUS FUNCNAME EUID UID " +
	"BASH_SOURCE BASH_REMATCH ARGUMENTS CLAUDE_PLUGIN_ROOT CLAUDE_PLUGIN_DATA CLAUDE_PROJECT_DIR CLAUDE_SKILL_DIR"

// isSecretName reports whether the name of a variable or key suggests a secret.
func isSecretName(name string) bool {
	for word := range strings.FieldsFuncSeq(fsutil.Fold(name), func(r rune) bool { return r == '_' || r == '-' || r == '.' }) {
		if among(word, "pat pass auth authorization cookie") {
			return true
		}
		for _, ending := range []string{"key", "token", "secret", "password", "passwd", "credential", "credentials"} {
			if strings.HasSuffix(word, ending) {
				return true
			}
		}
	}
	return false
}

func (s fileScan) variable(name string, line int) {
	switch {
	case name == "", among(name, commonVariables):
	case isSecretName(name):
		s.add("secret", name, line)
	default:
		s.add("env", name, line)
	}
}

// identifier returns the name at the start of text, or nothing.
func identifier(text []byte) []byte {
	n := 0
	for n < len(text) && n < 128 && wordByte(text[n]) {
		n++
	}
	if n > 0 && text[0] <= '9' {
		return nil
	}
	return text[:n]
}

// isUpperCase reports whether an identifier has at least two characters and no lower-case letter.
func isUpperCase(name []byte) bool {
	for _, b := range name {
		if b >= 'a' {
			return false
		}
	}
	return len(name) > 1
}

// scanValue reports the URLs and variables in one value of a configuration file.
func (s fileScan) scanValue(value string, line int) {
	text := []byte(value)
	s.urls(text, max(line, 1), false)
	for i := range offsets(text, "$") {
		rest, braced := bytes.CutPrefix(text[i+1:], []byte("{"))
		name := identifier(rest)
		if braced && among(string(name), "input user_config") {
			name, _, _ = bytes.Cut(rest[:min(len(rest), 128)], []byte("}"))
		}
		if braced || isUpperCase(name) {
			s.variable(string(name), line)
		}
	}
}

// scanScript reports the URLs in a script and the variables that it reads.
func (s fileScan) scanScript(text []byte, shell bool) {
	s.urls(text, 0, false)
	lines, seen := lineCounter{text: text}, map[string]bool{}
	read := func(name []byte, offset int) {
		if isUpperCase(name) && !seen[string(name)] {
			seen[string(name)] = true
			s.variable(string(name), lines.at(offset))
		}
	}
	// "v" is the rarest letter of env, environ and getenv.
	for i := range offsets(text, "v") {
		if i >= 2 && text[i-1] == 'n' && text[i-2]|0x20 == 'e' {
			read(envNameAfter(text[i+1:]), i)
		}
	}
	for i := range offsets(text, "V") {
		if bytes.HasSuffix(text[:i], []byte("EN")) {
			read(envNameAfter(text[i+1:]), i)
		}
	}
	if !shell {
		return
	}
	for i := range offsets(text, "=") {
		start := i
		for start > 0 && wordByte(text[start-1]) && (start < i || text[i-1] < 'a') {
			start--
		}
		// Do not report a variable that the script assigns. The exceptions are a name that suggests
		// a secret, and an assignment from the same variable, as in X=${X:-1}.
		if name := text[start:i]; isUpperCase(name) && !seen[string(name)] && !isSecretName(string(name)) &&
			!bytes.Equal(name, identifier(bytes.TrimLeft(text[i+1:], `"${`))) {
			seen[string(name)] = true
		}
	}
	for i := range offsets(text, "$") {
		i++
		if i < len(text) && text[i] == '{' {
			i++
		}
		if i < len(text) && text[i] < 'a' {
			read(identifier(text[i:]), i)
		}
	}
}

// envNameAfter takes the text that follows "env", and returns the variable's name. It handles
// process.env.NAME, os.environ["NAME"], os.Getenv("NAME"), env::var("NAME") and the like.
func envNameAfter(rest []byte) []byte {
	rest = bytes.TrimPrefix(rest, []byte("iron"))
	for _, call := range [...]string{".get", ".fetch", "::var"} {
		rest = bytes.TrimPrefix(rest, []byte(call))
	}
	if len(rest) == 0 || strings.IndexByte(".:[({", rest[0]) < 0 {
		return nil
	}
	return identifier(bytes.TrimLeft(rest[1:], "\"'`"))
}

// rules reports each statement of a file of Codex's rules.
func (s fileScan) rules(text []byte) {
	var statement []string
	start, number := 0, 0
	flush := func() {
		if len(statement) > 0 {
			s.add("rule", strings.Join(statement, " "), start)
		}
		statement, start = nil, number
	}
	for line := range strings.Lines(string(text)) {
		number++
		if wordByte(line[0]) {
			flush()
		}
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			statement = append(statement, line)
		}
	}
	flush()
}
