package sandbox

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"agentflow/internal/setup/selftest/act"
)

// actOnce does one of the self-test's actions, and prints "ok" or the errno's name.
func actOnce(words []string) { fmt.Println(act.Do(words)) }

func actArgs(action string) []string {
	return append([]string{must(executable()), "act"}, strings.Fields(action)...)
}

func actIn(t *testing.T, box *Box, action string) string {
	t.Helper()
	out, _ := runIn(t, box, actArgs(action)...)
	return out
}

func actUnconfined(dir, action string) string {
	argv := actArgs(action)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	out, _ := cmd.CombinedOutput()
	return strings.TrimSpace(string(out))
}
