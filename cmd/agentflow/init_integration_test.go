//go:build integration

package main

import (
	"encoding/json"
	"testing"

	"agentflow/internal/setup/scaffold"
	"agentflow/internal/testkit/testenv"
)

func TestInitLeadsToALaunch(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, inGit bool) {
		p := newProject(t, "Makefile", "test:\n\ttest -f src/new\n", "src/old", "")
		if inGit {
			commitAll(t, p.dir)
		}
		p.start("init", "--provider", "gemini").exits(2).await("claude, codex, copilot, command")
		var r scaffold.Result
		check(t, json.Unmarshal([]byte(p.start("init", "--json", "--agents", "--beads", "--provider", "command").exits(0).stdout.String()), &r))
		want(t, "version", r.Version, 1)
		want(t, "files", len(r.Files), 3)
		want(t, "has .git", p.has(".git"), inGit)
		task := testenv.BD(t, p.dir, "q", "add a file")
		p.start("launch", task, "--", "touch", "src/new").exits(0)
		want(t, "the task", p.task(task).Status, "closed")
		p.start("init", "--beads").exits(0).await("kept the existing agentflow.yaml")
	})
}
