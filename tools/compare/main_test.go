//go:build linux

package main

import (
	"os"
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
