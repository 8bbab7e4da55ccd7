//go:build integration

package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/workflow/status"
)

// The worker adds its task's file once, so a second run only proves the branch again.
const readyManifest = `command: echo $AGENTFLOW_TASK > src/$AGENTFLOW_TASK
write: src
checks: test -d src
stages:
  review: {command: agentflow report approve}
`

func after(id string) string {
	return fmt.Sprintf(`"dependencies":[{"depends_on_id":%q,"type":"blocks"}]`, id)
}

func reviewOf(id string) string { return id + `r "labels":["stage:review"],` + after(id) }

func readyProject(t *testing.T, rows ...string) *project {
	t.Parallel()
	return newProject(t, "agentflow.yaml", readyManifest, "src/shared", "").withTasks(true, rows...)
}

// finish has a task written, and approved by the review that reviewOf made.
func (p *project) finish(id string) {
	p.t.Helper()
	p.start("launch", id, "--actor", "writer").exits(0)
	p.start("launch", id+"r", "--actor", "reader").exits(0)
}

// entry returns the one entry of a task, which must have this kind.
func (p *project) entry(id string, kind status.Kind) status.Entry {
	p.t.Helper()
	needs := p.status().Needs
	at := slices.IndexFunc(needs, func(e status.Entry) bool { return e.ID == id })
	if at < 0 || needs[at].Kind != kind {
		p.t.Fatalf("want %s for %q, got %+v", kind, id, needs)
	}
	return needs[at]
}

// paste runs a command in a shell, as a person would, and wants this exit status.
func (p *project) paste(command string, wanted int) {
	p.t.Helper()
	shell := exec.Command("/bin/sh", "-c", command)
	shell.Dir, shell.Env = p.dir, p.env
	if out, _ := shell.CombinedOutput(); shell.ProcessState.ExitCode() != wanted {
		p.t.Fatalf("%s: %v\n%s", command, shell.ProcessState, out)
	}
}

// follow runs the command of a task's entries in turn. The entries must have these kinds.
func (p *project) follow(id string, kinds ...status.Kind) {
	p.t.Helper()
	for _, kind := range kinds {
		p.paste(p.entry(id, kind).Command, 0)
	}
}

// correct has the review of id report a finding, and follows the advice through the correction and the recheck.
func (p *project) correct(id string) {
	p.t.Helper()
	p.start("launch", id+"r", "--actor", "reader", "--", "agentflow", "report", "finding", "Wrong", "--location", "src:1", "--reproduce", "look").exits(3)
	p.paste(p.status().Needs[0].Command, 0)
	correction := p.status().Needs[0]
	want(p.t, "the correction's entry", correction.Kind, "no-parent")
	p.paste(correction.Command, 0)
	if e := p.explain(correction.ID); strings.Contains(e.Next, "merge") {
		p.t.Errorf("before the recheck: %+v", e)
	}
	recheck := p.status().Needs[0]
	want(p.t, "the recheck's entry", recheck.Kind, "no-parent")
	p.paste(recheck.Command, 0)
}

func TestAdviceLeavesADroppedCommitBehind(t *testing.T) {
	p := readyProject(t, "t-a", reviewOf("t-a"))
	p.paste("echo oops > dropped && git add dropped && git commit -m oops", 0)
	p.start("launch", "t-a", "--actor", "writer").exits(0)
	p.correct("t-a")
	p.entry("t-a", "merge")
	p.git("reset", "--hard", "HEAD~")
	want(t, "explain", p.explain("t-a").Branch, "unreviewed-commits")
	p.follow("t-a", "unreviewed-commits", "merge")
	want(t, "the work is merged", p.has("src/t-a"), true)
	want(t, "the dropped commit is back", strings.Contains(p.git("log", "--format=%s"), "oops"), false)
}

func TestAdviceResolvesAConflict(t *testing.T) {
	p := readyProject(t, "t-a")
	p.start("launch", "t-a").exits(0)
	p.paste("echo mine > src/t-a && git add src && git commit -m mine", 0)
	p.paste(p.entry("t-a", "conflict").Command, 1)
	p.paste("cd "+p.state+"/worktrees/*/t-a && echo both > src/t-a && git commit -a --no-edit", 0)

	// A task's worktree is no place to merge into.
	checkout := p.dir
	p.dir = strings.TrimSpace(p.git("for-each-ref", "--format=%(worktreepath)", "refs/heads/agentflow/t-a"))
	want(t, "the advice", p.entry("", "unknown").Command, "cd "+checkout+" && agentflow status")
	p.dir = checkout

	p.follow("t-a", "unproved", "merge")
	want(t, "the merged file", p.content("src/t-a"), "t-a\n")
}

func TestAdviceBringsInACorrection(t *testing.T) {
	p := readyProject(t, "t-a", reviewOf("t-a"), "t-b "+after("t-a"), reviewOf("t-b"))
	p.start("launch", "t-a", "--actor", "writer").exits(0)
	p.finish("t-b")
	p.follow("t-b", "unreviewed-commits")
	p.correct("t-a")
	// The branch has no worktree, so the advice borrows the checkout.
	p.start("worktree", "retire", "t-b", "--keep-branch").exits(0)
	p.follow("t-b", "outdated", "merge")
	want(t, "the files of the task, its correction and the next task", len(filesIn(t, p.dir+"/src")), 4)
	want(t, "entries", len(p.status().Needs), 0)
}

func TestAdviceFollowsARebasedDependency(t *testing.T) {
	p := readyProject(t, "t-a", "t-b "+after("t-a"), reviewOf("t-b"))
	p.paste("echo oops > dropped && git add dropped && git commit -m oops", 0)
	p.start("launch", "t-a", "--actor", "writer").exits(0)
	p.finish("t-b")
	p.git("reset", "--hard", "HEAD~")
	p.follow("t-a", "unreviewed-commits")
	// The worktree's folder was deleted by hand.
	check(t, os.RemoveAll(strings.TrimSpace(p.git("for-each-ref", "--format=%(worktreepath)", "refs/heads/agentflow/t-b"))))
	p.follow("t-b", "outdated", "unreviewed-commits")
	review := slices.IndexFunc(p.status().Tasks, func(row status.Task) bool { return row.Title == "Review t-a" })
	p.start("launch", p.status().Tasks[review].ID, "--actor", "reader").exits(0)
	p.follow("t-b", "merge")
	want(t, "what was merged", fmt.Sprint(p.has("src/t-a"), p.has("src/t-b"), p.has("dropped")), "true true false")
}

func TestAdviceForADroppedCommitThatWasSquashedIn(t *testing.T) {
	p := readyProject(t, "t-a", reviewOf("t-a"))
	p.paste("echo oops > dropped && git add dropped && git commit -m oops", 0)
	p.finish("t-a")
	p.paste("git reset --hard HEAD~ && cd "+p.state+"/worktrees/*/t-a && git reset --soft main && git commit -m all", 0)
	p.follow("t-a", "unreviewed-commits", "merge")
	want(t, "the file, which the new review saw", p.has("dropped"), true)
}
