package worktree

import (
	"testing"

	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
)

// correct adds a commit with the pairs to the branch of the task a.
func (p *project) correct(pairs ...string) {
	p.t.Helper()
	p.git("switch", "agentflow/a")
	p.commit(pairs...)
	p.git("switch", "main")
}

func TestACorrectionThatRecoverySawIsNotTheTasks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		dependsOn []string
		inHead    bool
	}{
		"a join":                  {[]string{"a", "b"}, false},
		"a join, and HEAD has it": {[]string{"a", "b"}, true},
		"one dependency":          {[]string{"a"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "f", "old")
			p.branch("a", "a=a")
			p.branch("b", "b=b")
			first, err := p.try("j", c.dependsOn...)
			check(t, err)
			crash(t, first.slot)
			p.correct("fix", "x")
			if c.inHead {
				p.git("merge", "agentflow/a")
			}
			testenv.Git(t, first.Tree.Top, "merge", "--no-ff", "agentflow/a")
			recovered, err := p.request(Request{Task: "j", Series: task.Series{ID: "j"}})
			check(t, err)
			check(t, recovered.Close(t.Context()))

			tree := p.joined(c.dependsOn...)
			same(t, commitAll(t, tree))
			equal(t, read(tree.Tree.Dir, "fix"), "x")
		})
	}
}

func TestAPersonsResolutionOfACorrectionIsNotTheTasks(t *testing.T) {
	t.Parallel()
	for name, own := range map[string][]string{"no work yet": nil, "earlier work": {"f", "own"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "f", "old", "x.key", "old")
			p.branch("a", "a=a")
			p.branch("b", "b=b", "x.key=b")
			first, err := p.try("j", "a", "b")
			check(t, err)
			for _, rel := range own {
				write(t, first.Tree.Dir, rel, "mine")
			}
			commitAll(t, first)
			first.Keep()
			check(t, first.Close(t.Context()))
			p.correct("x.key", "a", "fix", "x")
			testenv.Git(t, first.Tree.Top, "merge", "--strategy-option=theirs", "agentflow/a")

			tree := p.joined("a", "b")
			check(t, tree.CheckDependencies(t.Context()))
			same(t, commitAll(t, tree), own...)
			equal(t, read(tree.Tree.Dir, "x.key")+read(tree.Tree.Dir, "b"), "ab")
		})
	}
}
