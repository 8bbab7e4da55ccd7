package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var binary struct {
	once sync.Once
	path string
	err  error
	out  []byte
}

// Agentflow builds the program as it is released, once for each test binary,
// into a folder that every user can read. It returns the program's path.
func Agentflow(tb testing.TB) string {
	tb.Helper()
	tool := Tool(tb, "go")
	binary.once.Do(func() {
		binary.path = filepath.Join(os.TempDir(), "built", "agentflow")
		cmd := exec.Command(tool, "build", "-o", binary.path, "./cmd/agentflow")
		cmd.Dir, cmd.Env = ModuleRoot(), append(os.Environ(), "CGO_ENABLED=0")
		binary.out, binary.err = cmd.CombinedOutput()
	})
	if binary.err != nil {
		tb.Fatalf("build agentflow: %v\n%s", binary.err, binary.out)
	}
	return binary.path
}
