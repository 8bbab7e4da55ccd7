package gitview

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/git"
	"agentflow/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// secret marks the content that no view may hold.
const secret = "MADEUP-51c9e07b"

// A repo is a checkout, with a cache of its own.
type repo struct {
	t          *testing.T
	top, cache string
	// change, if set, edits the Source of each view.
	change func(*Source)
}

func newRepo(t *testing.T, initFlags ...string) *repo {
	t.Helper()
	r := &repo{t: t, top: tempDir(t), cache: tempDir(t)}
	r.git(append([]string{"init", "-q", "-b", "main"}, initFlags...)...)
	return r
}

func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Check(t, err)
	return dir
}

func (r *repo) git(args ...string) string {
	r.t.Helper()
	return testenv.Git(r.t, r.top, args...)
}

// write takes pairs of a name and its content.
func (r *repo) write(pairs ...string) {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		file := filepath.Join(r.top, pairs[i])
		testenv.Check(r.t, os.MkdirAll(filepath.Dir(file), 0o700))
		testenv.Check(r.t, os.WriteFile(file, []byte(pairs[i+1]), 0o600))
	}
}

func (r *repo) commit(pairs ...string) {
	r.t.Helper()
	r.write(pairs...)
	r.git("add", "-A")
	r.git("commit", "-q", "--allow-empty", "-m", "work")
}

// hides hides .env by its name, and *.pem by its content.
func hides(rel string, content func() ([]byte, error)) bool {
	if path.Ext(rel) != ".pem" {
		return path.Base(rel) == ".env"
	}
	text, err := content()
	return err != nil || bytes.Contains(text, []byte("PRIVATE"))
}

func (r *repo) source() Source {
	r.t.Helper()
	checkout, err := git.CheckoutAt(r.top)
	testenv.Check(r.t, err)
	src := Source{Repo: checkout, Prefix: ".", Hides: hides, Originals: r.top}
	if r.change != nil {
		r.change(&src)
	}
	return src
}

func newTarget(t *testing.T) Target {
	t.Helper()
	dir := tempDir(t)
	return Target{GitDir: dir + "/git", Objects: dir + "/objects"}
}

// A view runs git on what Make made, with the real checkout's files.
type view struct {
	View
	Target
	of *repo
}

// view makes a view, and fails the test if it holds the secret.
func (r *repo) view() view {
	r.t.Helper()
	v := r.uncheckedView()
	if v.holds(secret) {
		r.t.Fatal("the view holds the secret")
	}
	return v
}

func (r *repo) uncheckedView() view {
	r.t.Helper()
	v := view{Target: newTarget(r.t), of: r}
	var err error
	v.View, err = Make(r.t.Context(), r.cache, r.source(), v.Target)
	testenv.Check(r.t, err)
	return v
}

func (v view) git(args ...string) string {
	v.of.t.Helper()
	return v.of.git(append([]string{"--git-dir", v.GitDir}, args...)...)
}

// holds reports whether text is in any object of the view, reachable or not, or in any of its files.
func (v view) holds(text string) bool {
	v.of.t.Helper()
	found := strings.Contains(v.git("cat-file", "--batch-all-objects", "--batch"), text)
	testenv.Check(v.of.t, filepath.WalkDir(filepath.Dir(v.GitDir), func(file string, _ fs.DirEntry, err error) error {
		found = found || strings.Contains(readText(file), text)
		return err
	}))
	return found
}

// agrees fails the test unless each command prints the same in the view as outside.
func (v view) agrees(commands ...string) {
	v.of.t.Helper()
	for _, command := range commands {
		if got, want := v.git(strings.Fields(command)...), v.of.git(append([]string{"--no-optional-locks"}, strings.Fields(command)...)...); got != want {
			v.of.t.Errorf("git %s prints\n%s\nand outside\n%s", command, got, want)
		}
	}
}

// wantInRepo is the control: the secret is in the real repository's objects.
func (r *repo) wantInRepo() {
	r.t.Helper()
	if !strings.Contains(r.git("cat-file", "--batch-all-objects", "--batch"), secret) {
		r.t.Fatal("the real repository lacks the secret")
	}
}

func hiding(names ...string) func(*Source) { return func(s *Source) { s.Hidden = names } }

func within(prefix string) func(*Source) { return func(s *Source) { s.Prefix = prefix } }
