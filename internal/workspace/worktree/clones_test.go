package worktree

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
)

// followAdvice runs the command in a finding's next step, which starts with these words.
func (p *project) followAdvice(err error, start string) {
	p.t.Helper()
	_, command, _ := strings.Cut(finding.From(err)[0].Next, start)
	cmd := exec.Command("sh", "-c", start+command)
	cmd.Dir = p.top
	if out, err := cmd.CombinedOutput(); err != nil {
		p.t.Fatalf("%s: %v: %s", cmd, err, out)
	}
}

func (p *project) cloneWith(flags ...string) *project {
	p.t.Helper()
	p.git("config", "uploadpack.allowFilter", "true")
	c := &project{t: p.t, top: p.t.TempDir(), state: p.t.TempDir()}
	c.workspace = c.top
	c.git(append([]string{"clone", "--config=maintenance.auto=false"}, append(flags, "file://"+p.top, ".")...)...)
	return c
}

// viewOf opens a view of t-1's work at commit.
func (p *project) viewOf(base, commit string) (*View, error) {
	return p.store().OpenView(p.t.Context(), "t-2", []task.Work{{Series: "t-1", Base: base, Commit: commit}})
}

func TestASparseCheckoutStaysSparse(t *testing.T) {
	for name, c := range map[string]struct{ clone, sparse string }{
		"cone":           {"--sparse", "set src"},
		"patterns":       {"--sparse", "set --no-cone /* !/other/"},
		"a sparse index": {"--sparse", "set --sparse-index src"},
		"blobless":       {"--sparse --filter=blob:none", "set src"},
		"treeless":       {"--sparse --filter=tree:0", "set src"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			origin := newProject(t, "top", "t", "src/a", "a", "src/gone", "g", "other/big", "big", "other/lent", "l", "other/.gitignore", "x")
			p := origin.cloneWith(strings.Fields(c.clone)...)
			p.git(append([]string{"sparse-checkout"}, strings.Fields(c.sparse)...)...)
			tree := p.open()
			dir, base := tree.Tree.Dir, tree.Tree.Base
			same(t, files(t, dir), "top", "src/a", "src/gone")
			check(t, os.Remove(dir+"/src/gone"))
			write(t, dir, "src/a", "work", "other/new", "new")
			same(t, commitAll(t, tree), "src/a", "src/gone", "other/new")
			extra, err := tree.Tree.Reset(t.Context())
			check(t, err)
			same(t, extra)
			same(t, files(t, dir), "top", "src/a", "other/new")
			check(t, tree.Close(t.Context()))
			check(t, tree.checkout.Objects().CheckReadable(t.Context(), p.git("rev-parse", tree.Branch), base))
			equal(t, status(t, tree), "")

			// The work is there for the next attempt and for a review, although it is outside the patterns.
			same(t, files(t, p.attempt("src/a", "more").Tree.Dir), "top", "src/a", "other/new")
			view, err := p.viewOf(base, p.git("rev-parse", tree.Branch))
			check(t, err)
			same(t, files(t, view.Tree.Dir), "top", "src/a", "other/new")
			check(t, view.Close(t.Context()))
			_, err = p.store().Retire(t.Context(), "t-1", RetireOptions{KeepBranch: true, DryRun: true})
			check(t, err)

			p.git("sparse-checkout", "disable")
			tree = p.open()
			equal(t, read(dir, "other/big"), "big")
			same(t, commitAll(t, tree), "src/a", "src/gone", "other/new")
		})
	}
}

func TestFilesOutsideASparseCheckout(t *testing.T) {
	p := newProject(t, "src/a", "a", "other/big", "big", "other/lent", "committed", "third/x", "x")
	p.git("sparse-checkout", "set", "src")
	tree := p.open()
	inject(t, tree, "other/lent", "other/lent", "lent")
	write(t, tree.Tree.Dir, "other/big", "rewritten")
	same(t, commitAll(t, tree), "other/big")
	write(t, tree.Tree.Dir, "third", "a file in place of the folder")
	_, err := tryCommit(t, tree)
	wantCode(t, err, finding.GitPathRefused)
	check(t, os.Remove(tree.Tree.Dir+"/third"))
	check(t, tree.Close(t.Context()))

	// A person merges a change to a file that is left out.
	p.git("sparse-checkout", "set", "src", "third")
	p.commit("third/x", "theirs")
	p.git("sparse-checkout", "set", "src")
	testenv.Git(t, tree.Tree.Top, "merge", "main")
	tree = p.open()
	same(t, files(t, tree.Tree.Dir), "src/a", "other/big")
	same(t, commitAll(t, tree), "other/big")
}

func TestClonesThatLackObjects(t *testing.T) {
	for _, flags := range []string{"--filter=blob:none", "--filter=tree:0", "--filter=tree:1", "--depth=1", "--reference=ORIGIN"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			origin := newProject(t, "dir/a", "1")
			origin.commit("dir/a", "2")
			base := origin.commit("dir/a", "3")
			p := origin.cloneWith(strings.Replace(flags, "ORIGIN", origin.top, 1))
			tree := p.attempt("dir/a", "work")
			work := p.git("rev-parse", tree.Branch)

			// The work is squashed upstream, between commits that the clone never checks out.
			origin.commit("dir/b", "1")
			origin.commit("dir/a", "work")
			origin.commit("dir/b", "2")
			p.git("pull", "--ff-only")
			states, err := Current(t.Context(), p.top, []task.Series{{ID: "t-1", Work: task.Work{Base: base, Commit: work}}})
			check(t, err)
			equal(t, states["t-1"].Merged, true)
			_, err = p.store().Retire(t.Context(), "t-1", RetireOptions{})
			check(t, err)

			fetched := origin.commit("dir/a", "from another machine")
			p.git("fetch")
			view, err := p.viewOf(base, fetched)
			if strings.HasPrefix(flags, "--filter") {
				wantCode(t, err, finding.GitObjectsMissing)
				p.followAdvice(err, "git -C")
				view, err = p.viewOf(base, fetched)
			}
			check(t, err)
			equal(t, read(view.Tree.Dir, "dir/a"), "from another machine")
		})
	}
}

func TestAnyOtherMissingObjectIsExplained(t *testing.T) {
	origin := newProject(t, "a", "1")
	origin.commit("a", "2")
	p := origin.cloneWith("--filter=tree:0")
	g, err := p.store().Repo.Runner(t.Context())
	check(t, err)
	_, err = g.Files(t.Context(), "HEAD^")
	wantCode(t, err, finding.GitObjectsMissing)
	p.followAdvice(err, "git fetch")
	_, err = g.Files(t.Context(), "HEAD^")
	check(t, err)
}

func TestALostLenderIsNamed(t *testing.T) {
	origin := newProject(t, "a", "1")
	p := origin.cloneWith("--reference=" + origin.top)
	_, err := p.store().Check(t.Context(), everywhere)
	check(t, err)
	check(t, os.Rename(origin.top+"/.git", origin.top+"/moved"))
	_, err = p.store().Check(t.Context(), everywhere)
	testenv.Refused(t, err, finding.GitObjectsMissing, "borrows its history from "+origin.top)
	write(t, p.top, ".git/objects/info/alternates", origin.top+"/moved/objects\n")
	_, err = p.store().Check(t.Context(), everywhere)
	check(t, err)
}
