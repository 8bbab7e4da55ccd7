package instructions

import (
	"regexp"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// A Markdown library would find code and comments more exactly, but those at hand are slow to
// initialise, and every launch would pay for that.

// inline matches an HTML comment, a code span, or an import. For an import, the first group is what
// comes before the @, and the second is the rest of the word.
var inline = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?s:<!--.*?-->)|``[^\n]+?``|`[^`\n]+`|" + `((?:^|\s)[*_\[]*)@((?:\\ |[^\s\\` + "`" + `])+)`)
})

// cutImports returns the paths that text imports with @PATH, outside code and comments. It also
// returns the text with each import written as code, so that the CLI does not follow it again.
func cutImports(text string) (plain string, imports []string) {
	if !strings.Contains(text, "@") {
		return text, nil
	}
	var out strings.Builder
	for _, b := range splitBlocks(text) {
		done := 0
		for _, at := range inline().FindAllStringSubmatchIndex(b.text, -1) {
			if b.code || at[4] < 0 {
				continue
			}
			word, _, _ := strings.Cut(b.text[at[4]:at[5]], "](")
			if word = strings.TrimRight(word, ".,;:!?)]*_"); word == "" {
				continue
			}
			out.WriteString(b.text[done:at[3]] + "`@" + word + "`")
			done = at[4] + len(word)
			if target, _, _ := strings.Cut(word, "#"); target != "" {
				imports = append(imports, strings.ReplaceAll(target, `\ `, " "))
			}
		}
		out.WriteString(b.text[done:])
	}
	return out.String(), imports
}

// A block is a run of lines that are all code, or all prose.
type block struct {
	text string
	code bool
}

// splitBlocks divides text into prose and blocks of code, which are fenced or indented.
func splitBlocks(text string) (blocks []block) {
	var fence string
	var code, inList bool
	start, end, afterBlank := 0, 0, true
	for line := range strings.Lines(text) {
		trimmed, was := strings.TrimSpace(line), code
		indented := strings.HasPrefix(line, "    ") || line[0] == '\t'
		switch {
		case fence != "":
			if strings.HasPrefix(trimmed, fence) && strings.Trim(trimmed, fence[:1]) == "" {
				fence, trimmed = "", ""
			}
		case trimmed == "":
		case indented && !inList && (afterBlank || code):
			code = true
		default:
			fence = openingFence(trimmed)
			code = fence != ""
			inList = listItem().MatchString(trimmed) || inList && (line[0] == ' ' || indented || !afterBlank)
		}
		if code != was {
			blocks, start = append(blocks, block{text[start:end], was}), end
		}
		end, afterBlank = end+len(line), trimmed == ""
	}
	return append(blocks, block{text[start:], code})
}

var listItem = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([-*+]|\d+[.)])\s`) })

// openingFence returns the backticks or tildes with which line opens a block of code, or "".
func openingFence(line string) string {
	rest := strings.TrimLeft(line, line[:1])
	fence := line[:len(line)-len(rest)]
	if strings.HasPrefix(fence, "~~~") || strings.HasPrefix(fence, "```") && !strings.Contains(rest, "`") {
		return fence
	}
	return ""
}

// scopeOf returns the globs to which a rule's front matter limits it, or nil if the rule applies to
// every file. Claude Code calls the field paths, and Copilot calls it applyTo.
func scopeOf(text string) (globs []string) {
	rest, opened := strings.CutPrefix(strings.TrimLeft(text, "\n"), "---\n")
	front, _, closed := strings.Cut(rest, "\n---")
	if !opened || !closed {
		return nil
	}
	// People leave a glob such as **/*.go unquoted, which YAML reads as an alias.
	front = bareGlob().ReplaceAllString(front, `$1"$2"`)
	var fields map[string]any
	_ = yaml.Unmarshal([]byte(front), &fields) // A rule with broken front matter applies everywhere.
	for _, key := range []string{"paths", "applyTo"} {
		values, isList := fields[key].([]any)
		if !isList {
			values = []any{fields[key]}
		}
		for _, value := range values {
			switch glob, _ := value.(string); glob {
			case "**", "**/*":
				return nil
			case "":
			default:
				globs = append(globs, glob)
			}
		}
	}
	return globs
}

var bareGlob = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^(\w+: +| *- +)([*{].*?) *$`) })

// literalGlob returns a glob that matches the path. A character with a meaning in globs is matched
// by "?", since the CLIs do not agree on how to escape one.
func literalGlob(path string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(`*[]{},!#\`, r) {
			return '?'
		}
		return r
	}, path)
}
