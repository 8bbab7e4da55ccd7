package testchange

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/base/ui"
	"agentflow/internal/run"
	"agentflow/internal/workspace/diff"
)

// The limits of a result: its files, the tests that are named for each, and the bytes of each name.
const (
	maxFiles = 50
	maxTests = 20
	maxName  = 120
)

// Relevant returns those of the changed paths that Compare needs. It needs all of them if one may hold
// tests, since a test may have been renamed to any other. Tests come first, in case not all can be read.
func Relevant(changed []string) []string {
	var tests, others []string
	for _, rel := range changed {
		if mayHoldTests(rel) {
			tests = append(tests, rel)
		} else {
			others = append(others, rel)
		}
	}
	if len(tests) == 0 {
		return nil
	}
	return append(tests, others...)
}

func mayHoldTests(rel string) bool { return IsTest(rel) || isRust(rel) }

// isRust reports whether a file is in Rust, which keeps tests at the end of ordinary source files.
func isRust(rel string) bool { return path.Ext(rel) == ".rs" }

// rustTests matches the start of a Rust file's tests. `#[cfg(test)]` alone may mark an import above the code.
var rustTests = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`#\[cfg\(test\)\]\s*(?:#\[.*\s*)*(?:pub\S* )?mod \w+\s*\{|#\[test\]`)
})

// splitRust returns a Rust file up to its module of tests, and the rest.
func splitRust(content []byte) (code, tests []byte) {
	at := len(content)
	if match := rustTests().FindIndex(content); match != nil {
		at = match[0]
	}
	return bytes.TrimSpace(content[:at]), content[at:]
}

// Compare returns what the changed files did to the tests that the base has. New tests are left out.
// redact removes secrets from a name.
func Compare(files []diff.File, redact func(string) string) run.TestChanges {
	var losing, others []run.TestChange
	for _, c := range changesIn(files) {
		c.Removed, c.Skipped = firstNames(c.Removed, redact), firstNames(c.Skipped, redact)
		if losesTests(c) {
			losing = append(losing, c)
		} else {
			others = append(others, c)
		}
	}
	all := slices.Concat(losing, others)
	return run.TestChanges{Files: all[:min(len(all), maxFiles)], More: max(0, len(all)-maxFiles)}
}

// losesTests reports whether some test may no longer run. A test with a new name may not be found.
func losesTests(c run.TestChange) bool {
	return c.Change != run.TestsChanged || len(c.Removed)+len(c.Skipped) > 0
}

func firstNames(names []string, redact func(string) string) []string {
	names = names[:min(len(names), maxTests)]
	for i, name := range names {
		names[i] = ui.Cut(redact(name), maxName)
	}
	return names
}

func absent(s diff.Side) bool { return s.Mode == "" && s.Omitted == "" }

func changesIn(files []diff.File) (changes []run.TestChange) {
	added := indexAdded(files)
	for _, f := range files {
		known := f.Old.Omitted == "" && f.New.Omitted == ""
		if absent(f.Old) || !mayHoldTests(f.Path) || known && f.Old.Mode == f.New.Mode && bytes.Equal(f.Old.Content, f.New.Content) {
			continue
		}
		c := run.TestChange{Path: f.Path, Change: run.TestsChanged}
		old, now := outlineOf(f.Path, f.Old.Content), outlineOf(f.Path, f.New.Content)
		if absent(f.New) {
			c.Change = run.TestsDeleted
			if c.To, now = added.successorOf(f, old); c.To != "" {
				c.Change = run.TestsRenamed
			}
		}
		if known {
			c.Removed, c.Skipped = missingFrom(now.tests, old.tests), missingFrom(old.skipped, now.skipped)
			// A new test may be skipped from its start.
			c.Skipped = missingFrom(missingFrom(old.tests, now.tests), c.Skipped)
		}
		if !IsTest(f.Path) && !losesTests(c) {
			_, oldTests := splitRust(f.Old.Content)
			if _, newTests := splitRust(f.New.Content); !known || bytes.Equal(oldTests, newTests) {
				continue
			}
		}
		if IsTest(f.Path) || len(old.tests) > 0 {
			changes = append(changes, c)
		}
	}
	return changes
}

// Dropped returns the base's version of the tests that the work may have left out only to make a check
// pass. Those are the files in which it skips a test. If it also changes no code, they include the
// tests that it removes. The files that isEntryPoint reports, and documentation, do not count as code.
func Dropped(files []diff.File, isEntryPoint func(rel string) bool) map[string]diff.Side {
	changes := changesIn(files)
	renamed, skips := map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		renamed[c.To], skips[c.Path] = true, len(c.Skipped) > 0
	}
	skipping, all, changesCode := map[string]diff.Side{}, map[string]diff.Side{}, false
	for _, f := range files {
		switch {
		case isEntryPoint(f.Path):
			continue
		case IsTest(f.Path), renamed[f.Path], isRust(f.Path) && sameRustCode(f):
			all[f.Path] = f.Old
		case !isProse(f.Path):
			changesCode = true
		}
		if skips[f.Path] || stopsGoTests(f) {
			skipping[f.Path] = withBaseTests(f)
		}
	}
	if changesCode || len(skipping) == 0 && !slices.ContainsFunc(changes, losesTests) {
		return skipping
	}
	return all
}

// withBaseTests returns a file with the base's tests. In a Rust source file, the code stays the work's.
func withBaseTests(f diff.File) diff.Side {
	if IsTest(f.Path) {
		return f.Old
	}
	code, _ := splitRust(f.New.Content)
	_, tests := splitRust(f.Old.Content)
	return diff.Side{Mode: f.New.Mode, Content: slices.Concat(code, []byte("\n"), tests)}
}

// stopsGoTests reports whether a Go file has a TestMain that neither runs the tests nor passes them on.
func stopsGoTests(f diff.File) bool {
	_, rest, found := strings.Cut(string(f.New.Content), "\nfunc TestMain(")
	parameter, body, _ := strings.Cut(rest, " ")
	isUse := func(suffix string) bool { return strings.Contains(body, parameter+suffix) }
	return IsTest(f.Path) && found && !isUse(".Run(") && !isUse(")") && !isUse(",")
}

func sameRustCode(f diff.File) bool {
	old, _ := splitRust(f.Old.Content)
	now, _ := splitRust(f.New.Content)
	return f.Old.Omitted == "" && f.New.Omitted == "" && bytes.Equal(old, now)
}
