//go:build integration

package mactest

import (
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// ends fails the test unless a script ended with this status, and printed each text.
func ends(t *testing.T, r Result, status int, texts ...string) {
	t.Helper()
	if r.Status != status {
		t.Errorf("status %d, want %d:\n%s", r.Status, status, r.Output())
		return
	}
	for _, text := range texts {
		if !strings.Contains(r.Output(), text) {
			t.Errorf("no %q in:\n%s", text, r.Output())
		}
	}
}
