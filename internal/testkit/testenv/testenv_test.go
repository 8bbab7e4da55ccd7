package testenv

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// TestMain doubles as the isolated program that the tests below observe.
func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != "observed" {
		Main(m)
	}
	Isolate()
	fmt.Printf("%s secret=%s\n", os.Getenv("HOME"), os.Getenv("SECRET"))
	_, _ = io.Copy(os.Stdout, os.Stdin)
	os.Exit(7)
}

func TestIsolateClearsCleansAndReports(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(*exec.Cmd, io.Closer) error
		want int
	}{
		"exit":   {func(_ *exec.Cmd, stdin io.Closer) error { return stdin.Close() }, 7},
		"signal": {func(cmd *exec.Cmd, _ io.Closer) error { return cmd.Process.Signal(syscall.SIGTERM) }, 143},
	} {
		t.Run(name, func(t *testing.T) {
			tmp := t.TempDir()
			cmd := exec.Command(os.Args[0], "observed")
			cmd.Env = []string{"TMPDIR=" + tmp, "SECRET=made-up"}
			stdin, err := cmd.StdinPipe()
			Check(t, err)
			stdout, err := cmd.StdoutPipe()
			Check(t, err)
			Check(t, cmd.Start())
			line, err := bufio.NewReader(stdout).ReadString('\n')
			Check(t, err)
			if !strings.HasPrefix(line, tmp) || !strings.HasSuffix(line, "/home secret=\n") {
				t.Errorf("the isolated program saw %q", line)
			}
			Check(t, c.end(cmd, stdin))
			err = cmd.Wait()
			if cmd.ProcessState.ExitCode() != c.want {
				t.Errorf("got %v, want status %d", err, c.want)
			}
			if left, _ := os.ReadDir(tmp); len(left) != 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestStoreWorksInAPlainFolder(t *testing.T) {
	dir := t.TempDir()
	Store(t, dir)
	if id := BD(t, dir, "create", "--silent", "a task"); !strings.HasPrefix(id, "t-") {
		t.Errorf("the new task is called %q", id)
	}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		t.Error("the folder gained a .git")
	}
}

func TestStoreIsHiddenFromGit(t *testing.T) {
	dir := t.TempDir()
	Git(t, dir, "init")
	Store(t, dir)
	BD(t, dir, "list")
	if status := Git(t, dir, "status", "--porcelain"); status != "" {
		t.Errorf("git sees %q", status)
	}
}
