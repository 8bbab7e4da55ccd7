//go:build integration

package mactest

import (
	"encoding/json"
	"os"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// smokeMac has the script that GitHub's Macs run first, and what it needs.
func smokeMac(t *testing.T) *Mac {
	t.Parallel()
	m := New(t)
	for _, folder := range []string{"/.github", "/examples"} {
		m.Mount(Project+folder, testenv.ModuleRoot()+folder)
	}
	return m
}

func wantSmokeReport(t *testing.T, m *Mac, ok bool) {
	t.Helper()
	data, err := os.ReadFile(m.Host("report.json"))
	testenv.Check(t, err)
	var report struct{ OK *bool }
	if err := json.Unmarshal(data, &report); err != nil || report.OK == nil || *report.OK != ok {
		t.Errorf("want a report whose ok is %v; got %v:\n%s", ok, err, data)
	}
}

func TestSmokeTestPasses(t *testing.T) {
	m := smokeMac(t)
	ends(t, m.Run(".github/smoke-test report.json"), 0, "The demo passed", "smoke test passed: launch terminal self-test demo")
	wantSmokeReport(t, m, true)
}

func TestSmokeTestLeavesAReportWhenNothingLaunches(t *testing.T) {
	m := smokeMac(t)
	m.EditProfiles("process-fork", "process-unknown")
	ends(t, m.Run(".github/smoke-test report.json launch terminal self-test"), 1, "process-unknown", "smoke test failed: launch terminal self-test\n")
	wantSmokeReport(t, m, false)
}

// A launch that cannot open a terminal falls back to pipes, and exits 0.
func TestSmokeTestNoticesAMissingTerminal(t *testing.T) {
	m := smokeMac(t)
	m.EditProfiles("/dev/ptmx", "/dev/other")
	ends(t, m.Run(".github/smoke-test report.json launch terminal"), 1, "smoke test failed: terminal\n")
}
