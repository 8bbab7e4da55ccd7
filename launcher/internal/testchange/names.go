// Package testchange finds the existing tests that a piece of work deleted, changed or skipped.
// It goes by the usual conventions of each language, and does no I/O.
package testchange

import (
	"path"
	"slices"
	"strings"
)

// testFolders hold nothing but tests and their data.
var testFolders = []string{"test", "tests", "__tests__", "spec", "specs", "e2e", "testdata", "__snapshots__"}

// testWords mark a test if a file's name starts or ends with one, as in test_a.py, a_test.go and a.spec.ts.
var testWords = []string{"test", "tests", "spec", "unittest", "cy"}

// notTests are the extensions of files that may have such a name and hold no test, such as api-spec.md.
var notTests = []string{"", ".md", ".rst", ".txt", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".env", ".lock", ".html", ".pdf"}

// IsTest reports whether the path of a file marks it as a test, or as a test's data.
func IsTest(rel string) bool {
	inTestFolder := slices.ContainsFunc(strings.Split(strings.ToLower(path.Dir(rel)), "/"), func(folder string) bool {
		return slices.Contains(testFolders, folder) || strings.HasSuffix(folder, ".tests")
	})
	return inTestFolder || hasTestName(rel)
}

func hasTestName(rel string) bool {
	ext := path.Ext(rel)
	stem := strings.TrimSuffix(path.Base(rel), ext)
	words := strings.FieldsFunc(strings.ToLower(stem), func(r rune) bool { return strings.ContainsRune("._-", r) })
	switch ext = strings.ToLower(ext); {
	case len(words) == 0 || slices.Contains(notTests, ext):
		return false
	case ext == ".go":
		return strings.HasSuffix(stem, "_test")
	case slices.Contains([]string{".bats", ".t", ".feature", ".snap"}, ext):
		return true
	}
	// A test's class is such as LoginTest or LoginSpec.
	isClass := slices.ContainsFunc([]string{"Test", "Tests", "TestCase", "Spec"}, func(suffix string) bool { return strings.HasSuffix(stem, suffix) })
	return isClass || strings.HasPrefix(words[0], "test") && (words[0] == "test" || ext == ".py" || strings.HasPrefix(stem, "Test")) ||
		slices.Contains(testWords, words[len(words)-1])
}

// isProse reports whether a file is documentation.
func isProse(rel string) bool {
	name := strings.ToLower(path.Base(rel))
	return slices.Contains([]string{".md", ".rst", ".adoc"}, path.Ext(name)) || strings.HasPrefix(rel, "docs/") ||
		slices.Contains([]string{"readme", "changelog", "notes", "todo", ".gitignore"}, strings.TrimSuffix(name, ".txt"))
}
