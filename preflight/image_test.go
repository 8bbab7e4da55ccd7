package preflight

import (
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/manifest"
	"agentflow/sandbox"
)

func TestAnImageNeedsLinuxExceptInCI(t *testing.T) {
	f := &facts{manifest: manifest.Default()}
	if got := f.imageConflicts(sandbox.Linux); len(got) != 0 {
		t.Errorf("on Linux: %v", got)
	}
	if got := f.imageConflicts(sandbox.Seatbelt); !finding.Has(got.Err(), "backend-unavailable") {
		t.Errorf("on macOS: %v", got)
	}
	f.ci = true
	if got := f.imageConflicts(sandbox.Seatbelt); len(got) != 0 {
		t.Errorf("in CI on macOS: %v", got)
	}
}
