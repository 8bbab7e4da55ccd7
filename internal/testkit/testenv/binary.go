package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// builds maps a program's name to the function that builds it once.
var builds sync.Map

// agentflowVar is the variable that holds the path of the binary that tools/test has built for all
// packages.
const agentflowVar = "TESTENV_AGENTFLOW"

// Agentflow returns the path of the program, built from the current sources as it is released.
func Agentflow(tb testing.TB) string {
	tb.Helper()
	if path := os.Getenv(agentflowVar); path != "" {
		return path
	}
	return Build(tb, "agentflow", "build", "./cmd/agentflow")
}

// Build runs a go command that makes a program, once for each name and test binary.
// It returns the program's path, in a folder that every user can read.
func Build(tb testing.TB, name, command string, args ...string) string {
	tb.Helper()
	tool, path := Tool(tb, "go"), filepath.Join(os.TempDir(), "built", name)
	build, _ := builds.LoadOrStore(name, sync.OnceValue(func() error {
		cmd := exec.Command(tool, append([]string{command, "-ldflags=-s -w", "-o", path}, args...)...)
		cmd.Dir, cmd.Env = ModuleRoot(), append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", name, err, out)
		}
		return nil
	}))
	Check(tb, build.(func() error)())
	return path
}
