package policies

import (
	"io/fs"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/strictyaml"
)

// globChars holds the characters that have a special meaning in a pattern.
const globChars = `*?[\`

// A rule is one compiled hide pattern.
type rule struct {
	// glob is the case-folded pattern, and prefix is the literal text at its start.
	glob, prefix string
	// literal is text that the last name of every matching path holds.
	literal                       string
	anchored, foldersOnly, reveal bool
}

// compile turns a hide pattern into a rule. It refuses a pattern that would match less than its
// author expects, since such a pattern leaves a secret readable.
func compile(pattern string) (rule, *finding.Finding) {
	var r rule
	glob, reveal := strings.CutPrefix(pattern, "!")
	glob, r.foldersOnly = strings.CutSuffix(glob, "/")
	r.reveal, r.anchored = reveal, strings.Contains(glob, "/")
	if rest, ok := strings.CutPrefix(glob, "./"); ok {
		glob = rest
	} else {
		glob = strings.TrimPrefix(glob, "/")
	}
	glob = fold(glob)
	problem, next := globProblem(glob)
	if problem == "" {
		problem, next = typingProblem(pattern)
	}
	if problem != "" {
		return r, &finding.Finding{
			Code:    finding.HideInvalid,
			Problem: "the hide pattern " + strictyaml.Quote(pattern) + " " + problem,
			Next:    next,
		}
	}
	if strings.HasSuffix(glob, "/**") {
		// As in .gitignore, a/** is what is inside a, and not a itself.
		glob += "/*"
	}
	r.glob, r.prefix = glob, glob
	if i := strings.IndexAny(glob, globChars); i >= 0 {
		r.prefix = glob[:i]
	}
	if !strings.ContainsAny(glob, `[\`) {
		r.literal, _, _ = strings.Cut(strings.TrimLeft(strings.ReplaceAll(path.Base(glob), "?", "*"), "*"), "*")
	}
	return r, nil
}

// globProblem returns what is wrong with a pattern and how to correct it, or two empty strings if
// the pattern is valid.
func globProblem(glob string) (problem, next string) {
	switch {
	case glob == "" || glob == ".":
		return "names nothing", `give a name or a path inside the workspace, such as "*.pem"`
	case !fs.ValidPath(glob) || strings.HasPrefix(glob, "~/"):
		return "is not a plain path inside the workspace", "write it from the top of the workspace, without ~, ., .. or doubled slashes"
	case strings.TrimSpace(glob) != glob || strings.ContainsFunc(glob, unicode.IsControl):
		return "holds a control character or has space around it", "remove that character, and write several patterns as a list"
	case strings.Contains(glob, "[:"):
		return "uses a named character class", "list the characters, as in [0-9]"
	}
	for i := 0; i < len(glob); i++ {
		switch glob[i] {
		case '{', '}':
			return "uses braces", `write one pattern for each alternative, or \{ and \} for the braces themselves`
		case '\\':
			i++
			if i == len(glob) || !strings.ContainsRune(globChars+"]{}!#-^ "+mistakes, rune(glob[i])) {
				return "has a backslash that escapes nothing", "separate folders with /"
			}
		}
	}
	if !doublestar.ValidatePattern(glob) {
		return "has a [ that opens no list of characters", `close it with ], or write \[ for the bracket itself`
	}
	return "", ""
}

// Escape returns the pattern that matches the path p and nothing else, apart from letter case.
// A caller that puts it at the start of a pattern must put "/" or "**/" before it.
func Escape(p string) string {
	var pattern strings.Builder
	for _, r := range p {
		if strings.ContainsRune(globChars+"]{}# "+mistakes, r) {
			pattern.WriteByte('\\')
		}
		pattern.WriteRune(r)
	}
	return pattern.String()
}

// fold normalises case and Unicode form. Names that a case-insensitive file system treats as equal
// give the same result.
func fold(s string) string {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return strings.ToLower(strings.ToUpper(norm.NFC.String(s)))
		}
	}
	return strings.ToLower(s)
}
