package launcher_test

import (
	"os"
	"testing"
	"time"

	"agentflow/internal/testkit/testenv"
	"agentflow/launcher"
)

func TestMain(m *testing.M) {
	if file := os.Getenv(crashVar); file != "" {
		os.Exit(launchAndDie(file))
	}
	launcher.SetLease(20*time.Millisecond, 200*time.Millisecond)
	testenv.Main(m)
}
