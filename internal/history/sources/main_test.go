package sources

import (
	"path/filepath"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var check = testenv.Check

func rootsIn(home string) Roots {
	return Find(func(name string) string { return map[string]string{"HOME": home}[name] }, filepath.Join(home, "state"))
}
