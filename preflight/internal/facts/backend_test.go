package facts

import (
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/manifest"
	"agentflow/sandbox"
)

func TestAnImageNeedsLinuxExceptInCI(t *testing.T) {
	s := Settings{Manifest: manifest.Default()}
	s.Manifest.Image = "registry.example.test/image@sha256:" + strings.Repeat("a", 64)
	if got := checkImageBackend(s, Flags{}, sandbox.Linux); len(got) != 0 {
		t.Errorf("on Linux: %v", got)
	}
	if got := checkImageBackend(s, Flags{}, sandbox.Seatbelt); !finding.Has(got.Err(), "backend-unavailable") {
		t.Errorf("on macOS: %v", got)
	}
	if b, err := backendInCI(s); err != nil || b.kind != sandbox.OCI {
		t.Errorf("in CI, on any system: %v, %v", b, err)
	}
}
