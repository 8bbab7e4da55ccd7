//go:build integration

package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestDemoPasses(t *testing.T) {
	t.Parallel()
	if out, err := demo(t, "."); err != nil || !strings.Contains(out, "The demo passed") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestDemoFailsWhenItsStoryIsUntrue(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, file, old, new, want string }{
		{"write allowed", "agentflow.yaml", "[src/]", "[src/, test.sh]", "the write was not denied"},
		{"bug not fixed", "worker.sh", `"\1"`, `\1 # looked at`, "the launch did not finish the task"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(".")); err != nil {
				t.Fatal(err)
			}
			replace(t, filepath.Join(dir, "greeter", c.file), c.old, c.new)
			if out, err := demo(t, dir); err == nil || !strings.Contains(out, "demo failed: "+c.want) {
				t.Fatalf("want a failure because %s; got %v\n%s", c.want, err, out)
			}
		})
	}
}

// demo runs the script in dir, and checks that it leaves nothing in TMPDIR.
func demo(t *testing.T, dir string) (string, error) {
	t.Helper()
	tmp, err := os.MkdirTemp("", "") // Shorter than t.TempDir, for the sake of unix sockets.
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("./demo.sh")
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp, "PATH="+filepath.Dir(testenv.Agentflow(t))+":"+os.Getenv("PATH"))
	// A listener that outlived the demo would hold the output open, and hang this.
	out, status := cmd.CombinedOutput()
	if err := os.Remove(tmp); err != nil {
		t.Errorf("the demo did not clean up: %v", err)
	}
	return string(out), status
}

func replace(t *testing.T, path, from, to string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil || !strings.Contains(string(text), from) {
		t.Fatalf("no %q in %s (%v)", from, path, err)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(string(text), from, to, 1)), 0); err != nil {
		t.Fatal(err)
	}
}
