package testchange

import (
	"bytes"
	"path"
	"slices"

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

// splitRust returns a Rust file up to its module of tests, and the rest.
func splitRust(content []byte) (code, tests []byte) {
	at := len(content)
	for _, mark := range []string{"#[cfg(test)]", "#[test]"} {
		if i := bytes.Index(content, []byte(mark)); i >= 0 {
			at = min(at, i)
		}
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
	all := append(losing, others...)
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
	added := map[string]string{}
	for _, f := range files {
		if absent(f.Old) && len(f.New.Content) > 0 {
			added[string(f.New.Content)] = f.Path
		}
	}
	for _, f := range files {
		known := f.Old.Omitted == "" && f.New.Omitted == ""
		if absent(f.Old) || !mayHoldTests(f.Path) || known && f.Old.Mode == f.New.Mode && bytes.Equal(f.Old.Content, f.New.Content) {
			continue
		}
		c := run.TestChange{Path: f.Path, Change: run.TestsChanged}
		old, now := outlineOf(f.Path, f.Old.Content), outlineOf(f.Path, f.New.Content)
		if absent(f.New) {
			c.Change, c.To = run.TestsDeleted, added[string(f.Old.Content)]
		}
		if c.To != "" {
			c.Change = run.TestsRenamed
		} else if known {
			c.Removed, c.Skipped = missingFrom(now.tests, old.tests), missingFrom(old.skipped, now.skipped)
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

// Dropped returns the base's version of each changed test, if the work removes or skips tests and
// changes no code. Such work can make a check pass only by leaving a test out. The files that
// isEntryPoint reports, and documentation, do not count as code.
func Dropped(files []diff.File, isEntryPoint func(rel string) bool) map[string]diff.Side {
	changes := changesIn(files)
	if !slices.ContainsFunc(changes, losesTests) && !slices.ContainsFunc(files, stopsGoTests) {
		return nil
	}
	renamed := map[string]bool{}
	for _, c := range changes {
		renamed[c.To] = true
	}
	atBase := map[string]diff.Side{}
	for _, f := range files {
		switch {
		case isEntryPoint(f.Path):
		case IsTest(f.Path), renamed[f.Path], isRust(f.Path) && sameRustCode(f):
			atBase[f.Path] = f.Old
		case !isProse(f.Path):
			return nil
		}
	}
	return atBase
}

// stopsGoTests reports whether a Go file has a TestMain that does not run its package's tests.
func stopsGoTests(f diff.File) bool {
	return IsTest(f.Path) && bytes.Contains(f.New.Content, []byte("\nfunc TestMain(")) && !bytes.Contains(f.New.Content, []byte(".Run()"))
}

func sameRustCode(f diff.File) bool {
	old, _ := splitRust(f.Old.Content)
	now, _ := splitRust(f.New.Content)
	return f.Old.Omitted == "" && f.New.Omitted == "" && bytes.Equal(old, now)
}
