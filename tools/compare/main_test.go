//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/setup/selftest"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func page(t *testing.T) string {
	text, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(), "docs", "reference", "guarantees.md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestThePageHasARowForEachCase(t *testing.T) {
	text := page(t)
	for _, c := range selftest.Cases() {
		_, rest, found := strings.Cut(text, "\n| "+c.Name+" |")
		if row, _, _ := strings.Cut(rest, "\n"); !found || !strings.Contains(row, " "+onSeatbelt(c)+" |") {
			t.Errorf("the row for %q is missing or out of date; run: make guarantees", c.Name)
		}
	}
}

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
