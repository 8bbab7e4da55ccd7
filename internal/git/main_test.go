package git

import (
	"os"
	"testing"

	"agentflow/internal/base/ui"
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

// A project is a real repository.
type project struct {
	t   testing.TB
	top string
}

// newProject commits the pairs, if there are any.
func newProject(t testing.TB, pairs ...string) *project {
	t.Helper()
	p := &project{t: t, top: t.TempDir()}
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

// pathWithGit returns a PATH on which git runs script, and then the real git.
func pathWithGit(t *testing.T, script string) string {
	dir := t.TempDir()
	content := "#!/bin/sh\n" + script + "\nexec " + ui.Word(testenv.Tool(t, "git")) + ` "$@"`
	check(t, os.WriteFile(dir+"/git", []byte(content), 0o755))
	return dir + ":" + os.Getenv("PATH")
}
