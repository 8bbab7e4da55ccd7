package testenv

import (
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

// Check fails the test at once if err is not nil.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Refused fails the test at once unless err has a finding with this code, and its text contains
// words.
func Refused(tb testing.TB, err error, code, words string) {
	tb.Helper()
	if !finding.Has(err, code) || !strings.Contains(err.Error(), words) {
		tb.Fatalf("got %+v, want %s with %q", []finding.Finding(finding.From(err)), code, words)
	}
}

// OnlyFinding fails the test at once unless err is exactly one finding, which has this code.
func OnlyFinding(tb testing.TB, err error, code string) {
	tb.Helper()
	if found := finding.From(err); len(found) != 1 || found[0].Code != code {
		tb.Fatalf("got %#v, want %s", found, code)
	}
}
