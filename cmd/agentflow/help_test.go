package main

import (
	"strings"
	"testing"

	"agentflow/tools/manual"
)

func TestWrongUsageSaysWhatMayBeMeant(t *testing.T) {
	for args, hint := range map[string]string{
		"launch --wrte x":         "Did you mean --write?",
		"launch --host x":         "Did you mean --allow-host?",
		"status --jsn":            "Did you mean --json?",
		"version":                 "Did you mean --version?",
		"worktree":                "Its commands are: list, retire.",
		"worktree remove":         "Its commands are: list, retire.",
		"launch --nothing-likely": "",
		"launch -z":               "",
	} {
		var out strings.Builder
		want(t, args, (&app{stdout: &out, stderr: &out}).execute(t.Context(), strings.Fields(args)), exitUsage)
		_, rest, _ := strings.Cut(out.String(), "\n")
		got, _, _ := strings.Cut(rest, "See '")
		want(t, args, strings.TrimSpace(got), hint)
	}
}

func TestEveryHelpPrintsAnExampleAndNoGoType(t *testing.T) {
	for _, cmd := range manual.Commands(new(app).root()) {
		var out strings.Builder
		args := strings.Fields(cmd.CommandPath() + " --help")[1:]
		status := (&app{stdout: &out, stderr: &out}).execute(t.Context(), args)
		if help := out.String(); status != 0 || !strings.Contains(help, "Examples:\n  ") || strings.Contains(help, "stringArray") {
			t.Errorf("%q exits %d and prints:\n%s", args, status, help)
		}
	}
}
