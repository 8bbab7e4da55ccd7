package redact

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// isSetting reports whether a variable's value is plainly no secret. A wrong "yes" leaks a secret, and
// a wrong "no" only blocks work that quotes the value. So what is in doubt is a secret.
func isSetting(name, value string) bool {
	const minUnnamed, maxPhrase = 8, 15
	switch {
	case len(value) < minUnnamed, isStockValue(value), isPath(value), namesBuild(name, value):
		return true
	case !readable(value), strings.Contains(value, "://"), len(secretParts(value)) > 0:
		return false
	case settingName(name), strings.HasPrefix(value, "-"):
		return true
	case strings.Contains(value, ".") && !strings.Contains(value, " "):
		return true // It is a version, a host, an address, a locale or a file's name.
	}
	words := strings.FieldsFunc(value, func(r rune) bool { return !isAlphanumeric(r) })
	return len(value) <= maxPhrase && !slices.ContainsFunc(words, func(word string) bool {
		return secretName(word) || len(word) > 4 && strings.ContainsFunc(word, unicode.IsDigit)
	})
}

// isStockValue reports whether value is one that examples and test databases use. It protects nothing,
// and honest work is full of it.
func isStockValue(value string) bool {
	return slices.Contains([]string{
		"password", "secret", "changeme", "example", "postgres", "default", "localhost", "testing", "development", "production",
		"enabled", "disabled", "required", "optional",
	}, strings.ToLower(value))
}

// namesBuild reports whether the variable identifies a build, as GITHUB_SHA and SOURCE_DATE_EPOCH do.
func namesBuild(name, value string) bool {
	return hasSuffix(strings.ToUpper(name), "SHA COMMIT REVISION EPOCH") && strings.Trim(value, "0123456789abcdef") == ""
}

func isURL(value string) bool {
	return strings.Contains(value, "://") && !strings.ContainsAny(value, " \n{;")
}

func isExistingPath(value string) bool {
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Lstat(value)
	return err == nil
}

// isPath reports whether value is a path or a list of paths. A key in base64 may have slashes too, so
// a path must be readable, or start with a folder that exists.
func isPath(value string) bool {
	if !strings.Contains(value, "/") || strings.ContainsAny(value, "\n=") || strings.Contains(value, "://") {
		return false
	}
	for _, p := range filepath.SplitList(value) {
		top, _, _ := strings.Cut(strings.TrimPrefix(p, "/"), "/")
		if rooted := filepath.IsAbs(p) && top != "" && isExistingPath("/"+top); !rooted && !readable(p) {
			return false
		}
	}
	return true
}

// readable reports whether text is made of words, short numbers and the punctuation of names and options.
func readable(text string) bool {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" -_./:,=@~*+|()[]", r) }) {
		if !isWord(word) {
			return false
		}
	}
	return true
}

// isWord accepts words such as "production", "RelWithDebInfo", "20250929", "x86" and "256color".
func isWord(word string) bool {
	const maxLetters, maxDigits, maxMixed = 14, 8, 8
	letters := strings.TrimFunc(word, unicode.IsDigit)
	switch {
	case letters == "":
		return len(word) <= maxDigits
	case len(letters) < len(word) && len(word) > maxMixed, strings.ContainsFunc(letters, func(r rune) bool { return !unicode.IsLetter(r) }):
		return len(word) <= 4 && !strings.ContainsFunc(word, func(r rune) bool { return !isAlphanumeric(r) })
	}
	// In camel case, capitals are few. In a random key, they are half of the letters.
	humps := strings.FieldsFunc(letters, unicode.IsUpper)
	if len(humps) == 0 {
		return len(letters) <= maxLetters
	}
	return (len(humps) == 1 || 3*len(humps) <= len(letters)) && !slices.ContainsFunc(humps, func(hump string) bool {
		return len(hump) > maxLetters || len(humps) > 1 && len(hump) < 2
	})
}

func isNumber(text string) bool { return text != "" && strings.TrimFunc(text, unicode.IsDigit) == "" }

func isAlphanumeric(r rune) bool { return r < 0x80 && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
