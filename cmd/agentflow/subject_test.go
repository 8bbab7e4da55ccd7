//go:build integration

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

const reviewOfFirst = `t-r "labels":["stage:review"],"dependencies":[{"issue_id":"t-r","type":"blocks","depends_on_id":"t-1"}]`

// slowReview approves once it is given a line.
var slowReview = []string{"t-r", "--actor", "reviewer", "--retry", "--", "sh", "-c", `cat "$AGENTFLOW_BRIEF"; agentflow report approve; echo READY; read go`}

func TestFilesThatChangeUnderAReviewerAreNotApproved(t *testing.T) {
	t.Parallel()
	p := waiter(t, false, "t-1", reviewOfFirst)
	p.start("launch", "t-1").send("").exits(0)
	review := func() *call { return p.start(append([]string{"launch"}, slowReview...)...).await("READY") }
	review().send("").exits(0)

	// Once reopened it is about the files as they are, but these too must stay.
	p.write("out/work", "a person's edit")
	testenv.BD(t, p.dir, "reopen", "t-r")
	c := review().await("no check has proved them: out/work")
	p.write("out/work", "another")
	c.send("").exits(3).await("files changed while they were being reviewed: out/work")
	want(t, "the review", p.task("t-r").Status, "blocked")
}

func TestKilledRunsOnALineAreRecovered(t *testing.T) {
	t.Parallel()
	link := func(kind, more string) string {
		return fmt.Sprintf(`t-%[1]s "metadata":{"agentflow_link":{"version":1,"kind":%[1]q,"origin":"t-1","line":"t-1"%s}},`+
			`"dependencies":[{"issue_id":"t-%[1]s","type":"discovered-from","depends_on_id":"t-1"}]`, kind, more)
	}
	p := waiter(t, true, "t-1", reviewOfFirst, link("fix", ""), link("diagnosis", `,"commit":"`+strings.Repeat("1", 40)+`"`))

	// Work that was closed by hand is reviewed as its branch has it, and not by its writer.
	p.crash("t-1", "--actor", "writer")
	p.recover(0)
	testenv.BD(t, p.dir, "close", "t-1")
	p.start("launch", "t-r", "--actor", "writer").exits(125).await("reviewer-is-writer")
	p.crash(slowReview...)
	views := func() int {
		found, _ := filepath.Glob(p.state + "/worktrees/*/*t-r*")
		return len(found) + strings.Count(p.git("worktree", "list"), "t-r")
	}
	want(t, "a view is left", views() > 0, true)
	p.recover(0)
	want(t, "views after recovery", views(), 0)

	p.crash("t-fix", "--actor", "writer")
	runs, _ := p.recover(0)
	want(t, "the fix's branch", runs[0].Commit.Branch, "agentflow/t-1")
	p.start("launch", "t-fix", "--actor", "writer", "--retry", "--", "true").exits(0)
	want(t, "branches", p.git("for-each-ref", "--format=%(refname:short)", "refs/heads/agentflow"), "agentflow/t-1")

	// A diagnosis writes nothing, and this manifest's check is not run for it.
	c := p.start("launch", "t-diagnosis", "--json", "--", "sh", "-c", `! touch out/work && test "$(wc -l <out/work)" -eq 2`).exits(0)
	c.await("which failed, is not in this repository, so this is the line's tip")
	want(t, "checks", len(c.result().Checks), 0)
}
