package assets

import (
	"testing"

	"agentflow/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
