package hosttool

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func TestTheProgramEndsWithAKilledCaller(t *testing.T) {
	if pipe := os.Getenv("TEST_PIPE"); pipe != "" {
		c := shell(`exec sleep 1000 >"$0"`)
		c.Args = append(c.Args, pipe)
		_, err := c.Output(t.Context())
		t.Fatalf("this process should have been killed: %v", err)
	}
	pipe := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	caller := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	caller.Env = append(os.Environ(), "TEST_PIPE="+pipe)
	check(t, caller.Start())
	// Opening returns once the program runs, and reading once it has ended.
	f, err := os.Open(pipe)
	check(t, err)
	defer f.Close()
	check(t, caller.Process.Kill())
	_ = caller.Wait()
	_, err = io.ReadAll(f)
	check(t, err)
}
