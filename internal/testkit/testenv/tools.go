package testenv

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Tool returns the path of a program. It fails the test if the program is missing, or if the
// test's tier may not use it.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	path, err := findTool(name)
	Check(tb, err)
	return path
}

func findTool(name string) (string, error) {
	if os.Getenv(rootVar) == "" {
		return "", fmt.Errorf("%s runs only in isolated tests: call testenv.Main from TestMain", name)
	}
	if fastTier && !slices.Contains(fastTools, name) {
		return "", fmt.Errorf("a test of the fast tier may not use %s: move the test to a file with `//go:build integration`", name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		target := "test-all"
		if slices.Contains(fastTools, name) {
			target = "test"
		}
		return "", fmt.Errorf("%w: run `make %s`, which fetches the pinned tools and says how to install the others", err, target)
	}
	return path, nil
}

// Git runs the real git in dir under a made-up identity. It returns stdout
// without the last newline, and fails the test if git fails.
func Git(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	return run(tb, "git", dir, append(baseEnv(),
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.test",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.test",
	), args)
}

// BD runs the real bd on the store in dir, as the actor "test". It returns
// stdout without the last newline, and fails the test if bd fails.
func BD(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	return run(tb, "bd", dir, BDEnv(dir), args)
}

// BDEnv is the whole environment in which BD runs bd. Metrics are off; hooks
// run, as they do for a user.
func BDEnv(dir string) []string {
	return append(baseEnv(), "BEADS_DIR="+filepath.Join(dir, ".beads"), "BEADS_ACTOR=test", "BD_DISABLE_METRICS=1", "BEADS_DOLT_AUTO_START=0")
}

func baseEnv() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "TMPDIR=" + os.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
}

func run(tb testing.TB, name, dir string, env, args []string) string {
	tb.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(Tool(tb, name), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, env, &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s %q: %v\n%s%s", name, args, err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}
