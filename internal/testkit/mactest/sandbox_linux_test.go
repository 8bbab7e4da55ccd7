//go:build integration

package mactest

import (
	"testing"

	"agentflow/internal/testkit/testenv"
)

// These are the tests of package sandbox that `make test` runs on a Mac.
func TestTheSandboxPackagesTestsPass(t *testing.T) {
	t.Parallel()
	m := New(t)
	m.Mount(Home+"/sandbox.test", testenv.Build(t, "sandbox.test", "test", "-c", "-tags=standin", "./sandbox"))
	for _, release := range []string{"14.0", "27.0"} {
		m.SetRelease(release)
		// With this variable the tests do not isolate themselves again.
		ends(t, m.Run("TESTENV_MODULE_ROOT=$PWD ~/sandbox.test -test.v"), 0, "--- PASS: TestOwnership", "--- PASS: TestKillingTheResidentIsReported")
	}
}
