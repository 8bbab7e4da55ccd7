package policies

import (
	"slices"
	"strings"
	"unicode"
)

// mistakes holds the characters that usually mean a mistake in a pattern. A backslash makes one literal.
const mistakes = `,;|"'$%` + "`"

// typingProblem returns what seems mistyped in a pattern and how to correct it, or two empty
// strings. Such a pattern is valid, but would hide nothing.
func typingProblem(pattern string) (problem, next string) {
	const several, asList = "looks like several patterns", "write a list, as in [a, b]"
	// In plain, each escaped character and each list of characters is one letter.
	plain := withoutEscapes(strings.TrimPrefix(pattern, "!"))
	words := strings.Split(plain, " ")
	switch {
	case strings.ContainsAny(plain, ",;|，、；"):
		return several, asList + `, or put \ before a comma, ; or | that is part of the name`
	case strings.ContainsAny(plain, "“”„‟‘‚«»‹›＂") || strings.HasPrefix(plain, "’") || strings.HasSuffix(plain, "’"):
		return "holds a curly quote", `use straight quotes, as in "*.pem", or ? for a quote that is part of the name`
	case strings.ContainsAny(plain, "\"`") || strings.HasPrefix(plain, "'") || strings.HasSuffix(plain, "'"):
		return "holds a quote as part of the name", `remove the quote, or put \ before it`
	case strings.ContainsFunc(plain, func(r rune) bool { return r != ' ' && unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }):
		return "holds an invisible character", "type the pattern again, or write ? for that character"
	case strings.ContainsAny(plain, "＊？！／"):
		return "holds a full-width *, ?, ! or /", "use the ASCII character"
	case strings.IndexAny(plain, "-–—•") == 0, len(words) > 1 && (words[0] == "*" || strings.Contains(plain, " - .")):
		return "holds the mark of a list", `put each pattern on a line of its own after "- ", or write \- for a dash that starts the name`
	case strings.HasPrefix(plain, "#") && !strings.HasSuffix(plain, "#") || strings.Contains(plain, " #"):
		return "holds a comment", `put the comment outside the quotes, or write \# for the character itself`
	case strings.HasPrefix(plain, "$") || strings.Count(plain, "%") == 2 && plain[0] == '%':
		return "starts with a variable, which is not expanded", `write the path from the top of the workspace, or put \ before the first character`
	case strings.HasPrefix(plain, "^") || strings.HasSuffix(plain, "$"):
		return "looks like a regular expression", `write it as in .gitignore, such as "*.pem"`
	case strings.Count(plain, "/") > 2 && startsAtRoot(plain), strings.Index(plain, ":/") == 1:
		return "looks like an absolute path", "write it from the top of the workspace, starting with ./"
	case strings.HasSuffix(plain, "."):
		return "ends with a full stop", "remove it, or write [.] for a dot that ends the name"
	case len(words) > 1 && looksLikeFile(words[0]) && looksLikeFile(words[len(words)-1]):
		return several, asList + `, or put \ before a space that is part of the name`
	}
	return "", ""
}

// startsAtRoot reports whether a pattern starts with a folder of the disk's root under which projects lie.
func startsAtRoot(pattern string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(pattern, "/"), "/")
	return pattern[0] == '/' && slices.Contains(strings.Fields("home Users root Volumes mnt srv opt workspace workspaces"), first)
}

// looksLikeFile reports whether a word could be a whole pattern: it has an extension, or ends in a slash.
func looksLikeFile(word string) bool {
	name := word[strings.LastIndexByte(word, '/')+1:]
	dot := strings.LastIndexByte(name, '.')
	return name == "" || dot >= 0 && dot < len(name)-1 && !unicode.IsDigit(rune(name[dot+1]))
}

func withoutEscapes(glob string) string {
	var plain strings.Builder
	for i := 0; i < len(glob); i++ {
		c := glob[i]
		switch end := strings.IndexByte(glob[i:], ']'); {
		case c == '\\':
			i, c = i+1, 'x'
		case c == '[' && end > 0 && !strings.Contains(glob[i:i+end], ", "):
			i, c = i+end, 'x'
		}
		plain.WriteByte(c)
	}
	return plain.String()
}
