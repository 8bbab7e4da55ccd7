package worktree

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/redact"
	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	check    = testenv.Check
	wantCode = testenv.OnlyFinding
	write    = treetest.WritePairs
)

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func same(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// read is the reverse of write. It gives "missing" for a missing file.
func read(dir, name string) string {
	if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
		return "-> " + target
	}
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return "missing"
	}
	return string(data)
}

// files is the launcher's walk: every regular file and link, in order.
func files(t testing.TB, dir string) (rels []string) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Name() != ".git" && (d.Type().IsRegular() || d.Type() == fs.ModeSymlink) {
			rels = append(rels, path[len(dir)+1:])
		}
		return err
	}))
	slices.Sort(rels)
	return rels
}

// A project is a real repository, and a state folder for its worktrees.
type project struct {
	t                     testing.TB
	top, workspace, state string
}

// newProject commits the pairs, if there are any.
func newProject(t testing.TB, pairs ...string) *project {
	t.Helper()
	p := &project{t: t, top: t.TempDir(), state: t.TempDir()}
	p.workspace = p.top
	p.git("init", "--initial-branch=main")
	if len(pairs) > 0 {
		p.commit(pairs...)
	}
	return p
}

func (p *project) git(args ...string) string {
	p.t.Helper()
	return testenv.Git(p.t, p.top, args...)
}

func (p *project) commit(pairs ...string) string {
	p.t.Helper()
	write(p.t, p.top, pairs...)
	p.git("add", "--all", "--force")
	p.git("commit", "--message=work")
	return p.git("rev-parse", "HEAD")
}

func (p *project) store() Store {
	p.t.Helper()
	repo, err := git.Discover(p.workspace)
	check(p.t, err)
	return Store{Repo: repo, StateDir: p.state, Workspace: p.workspace}
}

func (p *project) try(id string, dependsOn ...string) (*Task, error) {
	return p.request(Request{Task: id, Series: task.Series{ID: id}, DependsOn: dependsOn, Hides: hidesKeys})
}

// hidesKeys hides the files called *.key, and those that start with PRIVATE.
func hidesKeys(rel string, content func() ([]byte, error)) bool {
	if strings.HasSuffix(rel, ".key") {
		return true
	}
	text, _ := content()
	return strings.HasPrefix(string(text), "PRIVATE")
}

func (p *project) open() *Task {
	p.t.Helper()
	tree, err := p.try("t-1")
	check(p.t, err)
	return tree
}

// attempt is a whole launch whose worker writes the pairs.
func (p *project) attempt(pairs ...string) *Task {
	p.t.Helper()
	tree := p.open()
	write(p.t, tree.Tree.Dir, pairs...)
	commitAll(p.t, tree)
	check(p.t, tree.Close(p.t.Context()))
	return tree
}

// traces lists all that launches have left in the repository and in the state.
func (p *project) traces() []string {
	p.t.Helper()
	inState, _ := filepath.Glob(filepath.Join(p.state, "worktrees/*/*"))
	inGit, _ := filepath.Glob(filepath.Join(p.top, ".git/worktrees/*"))
	return slices.Concat(inState, inGit, strings.Fields(p.git("for-each-ref", "--format=%(refname)", "refs/heads/agentflow")))
}

func everywhere(string) bool { return true }

func tryCommit(t testing.TB, tree *Task) ([]string, error) {
	_, changed, err := tree.Commit(t.Context(), everywhere, files(t, tree.Tree.Dir), "work", redact.Secrets{})
	return changed, err
}

func commitAll(t testing.TB, tree *Task) []string {
	t.Helper()
	changed, err := tryCommit(t, tree)
	check(t, err)
	return changed
}

func status(t *testing.T, tree *Task) string {
	t.Helper()
	return testenv.Git(t, tree.Tree.Top, "status", "--porcelain")
}

// crash leaves what SIGKILL would: everything but the lock.
func crash(t *testing.T, s *slot) {
	t.Helper()
	check(t, s.held.Close())
	s.held = nil
}

func inject(t *testing.T, tree *Task, rel string, pairs ...string) {
	t.Helper()
	check(t, tree.Tree.Inject(t.Context(), rel, func(dst *os.Root, _ string) error {
		write(t, dst.Name(), pairs...)
		return nil
	}))
}
