package fetch

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ggcr "github.com/google/go-containerregistry/pkg/registry"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/signing"
	"agentflow/internal/oci/registry"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const skill = "---\nname: pdf\ndescription: Reads PDFs\n---\n"

var must = treetest.Must

func write(t *testing.T, dir string, files ...string) string {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		name := filepath.Join(dir, files[i])
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		mode := os.FileMode(0o644)
		if strings.HasPrefix(files[i+1], "#!") {
			mode = 0o755
		}
		must(t, os.WriteFile(name, []byte(files[i+1]), mode))
	}
	return dir
}

// try fetches in an empty workspace, and requires that nothing is left behind.
func try(t *testing.T, spec string, o Options) (*Fetched, error) {
	t.Helper()
	temp, workspace, before := t.TempDir(), t.TempDir(), os.TempDir()
	if o.Dir == "" {
		o.Dir = workspace
	}
	t.Setenv("TMPDIR", temp)
	defer t.Setenv("TMPDIR", before)
	fetched, err := Fetch(t.Context(), spec, o)
	for _, dir := range []string{temp, workspace} {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s left %v", spec, left)
		}
	}
	return fetched, err
}

func fetch(t *testing.T, spec string, o Options) *Fetched {
	t.Helper()
	fetched, err := try(t, spec, o)
	must(t, err)
	return fetched
}

// refused returns all that the finding says.
func refused(t *testing.T, spec string, o Options, code, says string) string {
	t.Helper()
	_, err := try(t, spec, o)
	found := finding.From(err)
	if len(found) != 1 || found[0].Code != code || !strings.Contains(found[0].Error()+found[0].Next, says) {
		t.Errorf("%s: got %#v, want %s with %q", spec, found, code, says)
		return ""
	}
	return found[0].Error() + found[0].Next
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func digestOf(t *testing.T, path string) filetree.Digest {
	t.Helper()
	tree, err := filetree.ReadCheckout(path)
	must(t, err)
	return tree.Digest()
}

func TestFolderAndFile(t *testing.T) {
	root := write(t, t.TempDir(), "my skills/pdf tools/SKILL.md", skill, "my skills/pdf tools/.git/HEAD", "", "ws/sub/deploy.md", "Deploy.")
	o := Options{Dir: root + "/ws/sub", Workspace: root + "/ws"}
	for _, spec := range []string{"../../my skills/pdf tools/", root + "/my skills/pdf tools"} {
		got := fetch(t, spec, o)
		want(t, "origin", got.Name+" "+got.Source, "pdf-tools ../my skills/pdf tools")
		want(t, "files", len(got.Tree.Files), 1)
		want(t, "revision", got.Revision, string(got.Tree.Digest()))
	}
	got := fetch(t, "deploy.md", o)
	want(t, "origin", got.Name+" "+got.Source, "deploy ./sub/deploy.md")
	want(t, "single", got.Tree.Single, true)
	refused(t, "./gone", o, "asset-missing", "no such asset")
}

func TestSpellings(t *testing.T) {
	dir := write(t, t.TempDir(), "here/SKILL.md", skill, "r.test/pdf:1/SKILL.md", skill)
	for spec, wanted := range map[string]kind{
		"here": fromFolder, "./r.test/pdf:1": fromFolder, "/a": fromFolder, "npm:a@1.0.0": fromNpm,
		"https://g.test/a": fromGit, "git+ssh://git@g.test/a": fromGit, "GIT+HTTPS://g.test/a#v1:x": fromGit, "file:///a": fromGit,
		"git@g.test:a/b": fromGit, "git@g.test:5000/b#v1:x": fromGit, "alias:a/b.git#main": fromGit,
		"oci://r.test/pdf": fromOCI, "r.test/pdf:2": fromOCI, "localhost:5000/a/pdf@sha256:00": fromOCI,
	} {
		if got, _, err := classify(spec, dir); err != nil || got != wanted {
			t.Errorf("%s: got %v, %v, want %v", spec, got, err, wanted)
		}
	}
	for _, spec := range []string{"owner/repo", "g.test/owner/repo", "@scope/name@1.0.0", "pdf:1", "r.test:5000/pdf", "r.test/pdf:1", "ext::sh -c x.git", "me:hunter2@g.test/a.git"} {
		if said := refused(t, spec, Options{Dir: dir}, "source-ambiguous", syntaxAdvice); strings.Contains(said, "hunter2") {
			t.Error(said)
		}
	}
	for _, spec := range []string{"", "--upload-pack=x", "a\nb", "ftp://g.test/a", "ext::a://b"} {
		refused(t, spec, Options{Dir: dir}, "source-invalid", syntaxAdvice)
	}
}

func TestAnOptionIsNeverIgnored(t *testing.T) {
	dir := write(t, t.TempDir(), "SKILL.md", skill)
	fetch(t, dir, Options{})
	refused(t, dir, Options{Revision: "v1"}, "source-invalid", "file:///")
	refused(t, dir, Options{Subdir: "a"}, "source-invalid", "sub-folder")
	refused(t, dir, Options{Args: []string{"."}}, "source-invalid", "arguments")
	refused(t, dir, Options{Keys: []*signing.Key{nil}}, "source-invalid", "signature")
}

func TestOCI(t *testing.T) {
	server := httptest.NewServer(ggcr.New(ggcr.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := strings.TrimPrefix(server.URL, "http://") + "/skills/pdf"
	tree, err := filetree.Read(write(t, t.TempDir(), "SKILL.md", skill))
	must(t, err)
	publisher, _, err := signing.LoadOrCreate(t.TempDir() + "/key")
	must(t, err)
	other, _, err := signing.LoadOrCreate(t.TempDir() + "/key")
	must(t, err)
	pushed, err := registry.Push(t.Context(), repository+":1", "pdf", "skill", tree, registry.Options{Signer: publisher})
	must(t, err)
	for _, spec := range []string{"oci://" + repository + ":1", repository + ":1", pushed} {
		got := fetch(t, spec, Options{Keys: []*signing.Key{publisher.Public()}})
		want(t, "origin", got.Name+" "+got.Source+"@"+got.Revision, "pdf oci://"+pushed)
		want(t, "digest", got.Tree.Digest(), tree.Digest())
		want(t, "signer", strings.Join(got.SignedBy, " "), publisher.Public().ID())
	}
	if _, err := try(t, pushed, Options{Keys: []*signing.Key{other.Public()}}); err == nil || !strings.Contains(err.Error(), "sign") {
		t.Errorf("another key: got %v", err)
	}
}

func FuzzSpec(f *testing.F) {
	for _, spec := range []string{"https://me:pw@g.test/a.git#v1:x/y", "git@g.test:a#:b", "npm:@a/b@1.0.0", "r.test:1/a:b", "ssh://a:b@c/d"} {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		switch kind, address, _ := classify(spec, "/nonexistent"); kind {
		case fromGit:
			r, err := Options{}.repository(address)
			if err == nil && (strings.HasPrefix(r.url, "-") || !filepath.IsLocal(r.subdir)) {
				t.Errorf("%q gives %+v", spec, r)
			}
		case fromNpm:
			if name, version, err := parsePackage(address); err == nil && (name+"@"+version != address || !filepath.IsLocal(name)) {
				t.Errorf("%q gives %q at %q", spec, name, version)
			}
		}
	})
}
