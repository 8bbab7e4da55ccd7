package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A Word is one word of a command, without its quotes.
type Word struct {
	// Text holds a variable as ${NAME}, and any other expansion as ${_}.
	Text string
	// Literal is set if the word has no expansion, so that Text is its value.
	Literal bool
	// Pattern is set if the word has an unquoted *, ? or [.
	Pattern bool
}

// A place is a point in a script's source.
type place struct {
	offset int
	// quote is the quotation mark that is open there, or 0.
	quote byte
}

// An unquoted is the value of one or more words, with the origin of each of its bytes.
type unquoted struct {
	text []byte
	// places has an entry for each byte of text, and one for its end.
	places            []place
	expands, globbing bool
}

// unquote removes the quotes from words of source, and joins the words with spaces.
func unquote(source string, words ...*syntax.Word) *unquoted {
	u := new(unquoted)
	for _, word := range words {
		u.addParts(source, word.Parts, 0)
		u.add(" ", place{offset: offset(word.End())})
	}
	u.text = u.text[:len(u.text)-1]
	return u
}

func wordOf(source string, word *syntax.Word) Word {
	if word == nil {
		return Word{Literal: true}
	}
	u := unquote(source, word)
	return Word{Text: string(u.text), Literal: !u.expands, Pattern: u.globbing}
}

func (u *unquoted) add(text string, from place) {
	u.text = append(u.text, text...)
	for range len(text) {
		u.places = append(u.places, from)
	}
}

func (u *unquoted) addParts(source string, parts []syntax.WordPart, quote byte) {
	for _, part := range parts {
		start, end := offset(part.Pos()), min(offset(part.End()), len(source))
		name := "_"
		switch part := part.(type) {
		case *syntax.Lit:
			u.addText(source[:end], start, quote)
			continue
		case *syntax.DblQuoted:
			u.addParts(source, part.Parts, '"')
			continue
		case *syntax.SglQuoted:
			if !part.Dollar {
				u.addText(source[:end-1], start+1, '\'')
				continue
			}
		case *syntax.ParamExp:
			if part.Param != nil && (part.Short || source[start:end] == "${"+part.Param.Value+"}") {
				name = part.Param.Value
			}
		}
		u.expands = true
		u.add("${"+name+"}", place{start, quote})
	}
}

// addText adds source from start on, without the backslashes that escape a character.
func (u *unquoted) addText(source string, start int, quote byte) {
	for i := start; i < len(source); i++ {
		from := place{i, quote}
		if source[i] == '\\' && i+1 < len(source) && (quote == 0 || quote == '"' && strings.IndexByte("$`\"\\\n", source[i+1]) >= 0) {
			if i++; source[i] == '\n' {
				continue
			}
		} else if quote == 0 && strings.IndexByte("*?[", source[i]) >= 0 {
			u.globbing = true
		}
		u.add(source[i:i+1], from)
	}
}

// innerScript returns the script that a command holds as text, or nil. newShell is false for
// eval. The shell may come after another program, as in `timeout 60 sh -c SCRIPT`.
func innerScript(source string, call *syntax.CallExpr) (script *unquoted, newShell bool) {
	args := make([]string, len(call.Args))
	for i, arg := range call.Args {
		args[i] = wordOf(source, arg).Text
	}
	if len(args) > 1 && args[0] == "eval" {
		return unquote(source, call.Args[1:]...), false
	}
	if i := ScriptIndex(args); i >= 0 {
		return unquote(source, call.Args[i]), true
	}
	return nil, false
}

// ScriptIndex returns the index of the argument that a command runs with `sh -c` or `bash -c`,
// or -1 if there is none.
func ScriptIndex(args []string) int {
	shell := slices.IndexFunc(args, func(arg string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ash"}, path.Base(arg))
	})
	if shell < 0 || slices.Contains([]string{"echo", "printf", "grep"}, path.Base(args[0])) {
		return -1
	}
	takesScript := false
	for i := shell + 1; i < len(args); i++ {
		switch arg := args[i]; {
		case strings.HasPrefix(arg, "--"):
		case strings.HasPrefix(arg, "-"), strings.HasPrefix(arg, "+"):
			takesScript = takesScript || strings.Contains(arg, "c")
			i += strings.Count(strings.ToLower(arg), "o") // -o and -O take an option's name.
		case takesScript:
			return i
		default:
			return -1
		}
	}
	return -1
}
