package launcher_test

import (
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

func TestMain(m *testing.M) {
	// Each call of bd gets at least the first interval, and needs it on a busy machine.
	launcher.SetLease(200*time.Millisecond, 20*time.Second)
	testenv.Main(m)
}
