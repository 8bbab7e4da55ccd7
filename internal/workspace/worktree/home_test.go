package worktree

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func (p *project) at(top string) *project { return &project{p.t, top, top, p.state} }

// forgetKeys leaves what a release that stored no keys would have.
func (p *project) forgetKeys() {
	owners, _ := filepath.Glob(p.state + "/worktrees/*.json")
	for _, file := range append(owners, p.top+"/.git/agentflow.json") {
		check(p.t, os.Remove(file))
	}
}

func TestAMovedProjectKeepsItsWorktrees(t *testing.T) {
	for name, after := range map[string]func(t *testing.T, old, moved *project){
		"renamed":                 func(*testing.T, *project, *project) {},
		"from an earlier release": func(_ *testing.T, _, moved *project) { moved.forgetKeys() },
		"with a link left behind": func(t *testing.T, old, moved *project) { check(t, os.Symlink(moved.top, old.top)) },
		"repaired by hand":        func(_ *testing.T, _, moved *project) { moved.git("worktree", "repair") },
		"with a clone in its place": func(_ *testing.T, old, moved *project) {
			moved.git("clone", ".", old.top)
		},
		"with a clone in its place that has worked": func(_ *testing.T, old, moved *project) {
			moved.git("clone", ".", old.top)
			old.attempt("b", "other")
		},
		"with the state folder": func(t *testing.T, old, moved *project) {
			moved.state = t.TempDir() + "/state"
			check(t, os.Rename(old.state, moved.state))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old := newProject(t, "a", "base")
			write(t, old.attempt("a", "first").Tree.Dir, "loose", "uncommitted")
			moved := old.at(t.TempDir() + "/renamed")
			check(t, os.Rename(old.top, moved.top))
			after(t, old, moved)

			tree := moved.open()
			equal(t, tree.Reused, true)
			same(t, tree.Written(), "a")
			same(t, commitAll(t, tree), "a", "loose")
			equal(t, status(t, tree), "")
		})
	}
}

func TestAMovedProjectKeepsABranchWithoutAWorktree(t *testing.T) {
	old := newProject(t, "a", "base")
	old.attempt("a", "first")
	_, err := old.store().Retire(t.Context(), "t-1", RetireOptions{KeepBranch: true})
	check(t, err)
	moved := old.at(t.TempDir() + "/renamed")
	check(t, os.Rename(old.top, moved.top))
	equal(t, read(moved.attempt().Tree.Dir, "a"), "first")

	// Another project at the old path shares nothing with it.
	moved.git("clone", ".", old.top)
	other := old.attempt("b", "other")
	equal(t, other.Reused, false)
	same(t, commitAll(t, moved.open()), "a")
}

func TestACopyTakesNothingFromTheOriginal(t *testing.T) {
	for _, earlierRelease := range []bool{false, true} {
		original := newProject(t, "a", "base")
		write(t, original.attempt("a", "first").Tree.Dir, "loose", "uncommitted")
		if earlierRelease {
			original.forgetKeys()
		}
		copied := original.at(t.TempDir() + "/copy")
		check(t, exec.Command("cp", "-R", original.top, copied.top).Run())
		same(t, files(t, copied.attempt("b", "copy").Tree.Dir), "a", "b")
		equal(t, copied.git("show", "agentflow/t-1:a"), "first")
		same(t, commitAll(t, original.open()), "a", "loose")
	}
}
