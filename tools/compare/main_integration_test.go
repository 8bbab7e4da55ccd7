//go:build integration && linux

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// These rows depend on neither the kernel nor the runtimes' versions.
func TestThePinnedPeersGiveWhatThePageSays(t *testing.T) {
	cmd := exec.Command(testenv.Tool(t, "go"), "run", ".", "-as-nobody=false", "-agentflow", testenv.Agentflow(t), "-areas", "hidden files|control files|proxy|keeps working")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	table, err := cmd.Output()
	rows := strings.Split(string(table), "\n")
	if err != nil || len(rows) < 40 {
		t.Fatalf("%v: %s", err, table)
	}
	text := page(t)
	if _, versions, _ := strings.Cut(rows[0], "| srt "); !strings.Contains(text, "| srt "+versions) {
		t.Errorf("the page is not of srt %s; run: make guarantees", versions)
	}
	for _, row := range rows[1:] {
		if !strings.Contains(text, row+"\n") {
			t.Errorf("the page lacks this row; run: make guarantees\n%s", row)
		}
	}
}
