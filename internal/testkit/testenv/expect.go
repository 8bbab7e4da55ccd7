package testenv

import (
	"strings"
	"testing"

	"agentflow/internal/base/finding"
)

// Check ends the test on an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Refused ends the test unless err is a finding with this code that says these words.
func Refused(tb testing.TB, err error, code, words string) {
	tb.Helper()
	if !finding.Has(err, code) || !strings.Contains(err.Error(), words) {
		tb.Fatalf("got %+v, want %s with %q", []finding.Finding(finding.From(err)), code, words)
	}
}
