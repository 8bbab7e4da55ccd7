package fetch

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/filetree"
	"agentflow/internal/git"
	"agentflow/internal/testkit/testenv"
)

// commit writes files in dir, which becomes a repository, and returns the commit.
func commit(t *testing.T, dir string, files ...string) string {
	t.Helper()
	write(t, dir, files...)
	testenv.Git(t, dir, "init", "-q", "-b", "main")
	testenv.Git(t, dir, "add", "-A")
	testenv.Git(t, dir, "commit", "-q", "--allow-empty", "-m", "change")
	return testenv.Git(t, dir, "rev-parse", "HEAD")
}

func userConfig(t *testing.T, config string) {
	t.Setenv("HOME", write(t, t.TempDir(), ".gitconfig", config))
}

func TestGitRevisions(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		repo := write(t, t.TempDir()+"/skills.git", "skills/pdf/run.sh", "#!/bin/sh\n", "skills/pdf/.DS_Store", "x", "skills/pdf2/a", "")
		testenv.Git(t, repo, "init", "-q", "-b", "main", "--object-format="+format)
		must(t, os.Symlink("SKILL.md", repo+"/skills/pdf/README.md"))
		first := commit(t, repo, "skills/pdf/SKILL.md", skill)
		digest, url := digestOf(t, repo+"/skills/pdf"), "file://"+repo
		testenv.Git(t, repo, "tag", "-a", "-m", "one", "v1")
		testenv.Git(t, repo, "branch", "release/1")
		second := commit(t, repo, "skills/pdf/SKILL.md", skill+"More.\n")
		testenv.Git(t, repo, "branch", first)
		for _, revision := range []string{"v1", "refs/tags/v1", "release/1", first, strings.ToUpper(first), first[:10]} {
			got := fetch(t, url+"#"+revision+":skills/pdf/", Options{})
			want(t, revision, got.Name+" "+got.Source+" "+got.Revision, "pdf "+url+"#:skills/pdf "+first)
			want(t, revision, got.Tree.Digest(), digest)
		}
		want(t, "options", fetch(t, "git+"+url, Options{Revision: "v1", Subdir: "./skills/pdf"}).Tree.Digest(), digest)
		want(t, "by its path", fetch(t, repo, Options{Revision: "v1", Subdir: "skills/pdf"}).Tree.Digest(), digest)
		whole := fetch(t, url, Options{})
		want(t, "whole", whole.Name+" "+whole.Revision, "skills "+second)
		want(t, "whole", whole.Tree.Digest(), digestOf(t, repo))
		one := fetch(t, url+"#:skills/pdf/run.sh", Options{})
		want(t, "one file", fmt.Sprint(one.Name, one.Tree.Single, one.Tree.Digest()), fmt.Sprint("run", true, digestOf(t, repo+"/skills/pdf/run.sh")))

		testenv.Git(t, repo, "branch", "v1")
		refused(t, url+"#v1", Options{}, "revision-ambiguous", "refs/heads/v1 or refs/tags/v1")
		for _, revision := range []string{"v9", "--all", "main~1", strings.Repeat("1", len(first))} {
			refused(t, url+"#"+revision, Options{}, "revision-unknown", revision)
		}
		refused(t, url+"#main", Options{Revision: "main"}, "source-invalid", "twice")
		refused(t, url+"#main:../x", Options{}, "source-invalid", "not inside")
		refused(t, url+"#main:skills/pd*", Options{}, "asset-missing", "has nothing at")
		refused(t, url+"#main:skills/pdf/README.md", Options{}, "source-invalid", "symbolic link")
		refused(t, url+"/gone", Options{}, "source-unreachable", "gone")
	}
}

func TestAWebPageIsRespelled(t *testing.T) {
	for address, next := range map[string]string{
		"https://github.com/o/r/tree/main/skills/pdf": "https://github.com/o/r#main:skills/pdf",
		"https://g.test/a/b/c/-/tree/v1/pdf":          "https://g.test/a/b/c#v1:pdf",
		"https://github.com/o/tree/":                  "",
	} {
		_, err := Options{}.repository(address)
		if got := fmt.Sprintf("%#v", err); next == "" && err != nil || !strings.Contains(got, next) {
			t.Errorf("%s: got %s, want %q", address, got, next)
		}
	}
}

func TestGitGivesStoredBytesAndRunsNothing(t *testing.T) {
	repo, tools := t.TempDir(), t.TempDir()
	commit(t, repo, "SKILL.md", skill+"$Id$ $Format:%H$\n", "extra.md", "x\n",
		".gitattributes", "* text eol=crlf ident filter=mark export-subst\nextra.md export-ignore\n")
	mark := "#!/bin/sh\ntouch " + tools + "/ran\ncat\n"
	write(t, tools, "mark", mark, "hooks/reference-transaction", mark)
	userConfig(t, fmt.Sprintf("[core]\nautocrlf=true\nhooksPath=%[1]s/hooks\n[filter \"mark\"]\nsmudge=%[1]s/mark\n[init]\ntemplateDir=%[1]s\n", tools))
	// The workspace's own settings would send the fetch elsewhere.
	workspace := t.TempDir()
	testenv.Git(t, workspace, "init", "-q")
	testenv.Git(t, workspace, "config", "url.file:///nonexistent.insteadOf", "file://")
	t.Chdir(workspace)
	t.Setenv("GIT_DIR", workspace+"/.git")
	t.Setenv("GIT_OBJECT_DIRECTORY", workspace+"/.git/objects")
	want(t, "digest", fetch(t, "file://"+repo, Options{Dir: workspace}).Tree.Digest(), digestOf(t, repo))
	want(t, "objects in the workspace", testenv.Git(t, workspace, "count-objects"), "0 objects, 0 kilobytes")
	_, err := os.Stat(tools + "/ran")
	want(t, "nothing ran", os.IsNotExist(err), true)

	clone := t.TempDir()
	testenv.Git(t, clone, "clone", "-q", repo, ".")
	_, err = os.Stat(tools + "/ran")
	want(t, "a clone runs and converts", err == nil && digestOf(t, clone) != digestOf(t, repo), true)
}

func TestGitRefusesWhatAnAssetCannotHold(t *testing.T) {
	repo := t.TempDir()
	id := commit(t, repo, "good/SKILL.md", skill, "pdf/SKILL.md", skill, "out/SKILL.md", skill)
	blob := testenv.Git(t, repo, "hash-object", "-w", write(t, t.TempDir(), "target", "../good")+"/target")
	for _, entry := range []string{"160000," + id + ",pdf/vendor", "120000," + blob + ",out/link"} {
		testenv.Git(t, repo, "update-index", "--add", "--cacheinfo", entry)
	}
	for i := range 101 {
		testenv.Git(t, repo, "update-index", "--add", "--cacheinfo", fmt.Sprintf("100644,%s,few/%d", blob, i))
	}
	few := testenv.Git(t, repo, "write-tree", "--prefix=few/")
	for i := range 100 {
		testenv.Git(t, repo, "read-tree", fmt.Sprintf("--prefix=many/%d/", i), few)
	}
	testenv.Git(t, repo, "commit", "-q", "-m", "more")
	url := "file://" + repo + "#main:"
	fetch(t, url+"good", Options{})
	fetch(t, url+"many/1", Options{})
	refused(t, url+"many", Options{}, "asset-too-large", "10,000")
	refused(t, url+"pdf", Options{}, "source-submodule", id)
	refused(t, url+"pdf/vendor/inner", Options{}, "source-submodule", "pdf/vendor is a submodule")
	refused(t, url+"out", Options{}, "asset-invalid", "lead out")
}

func TestGitOverHTTPWithCredentials(t *testing.T) {
	root := t.TempDir()
	id := commit(t, root+"/pdf", "SKILL.md", skill)
	commit(t, root+"/pdf", "SKILL.md", skill+"More.\n")
	backend := &cgi.Handler{Path: testenv.Tool(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); password != "hunter2" && user != "hunter2" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		// The first protocol hands out only what a ref names.
		r.Header.Del("Git-Protocol")
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	url := server.URL + "/pdf"
	as := func(user string) string { return strings.Replace(url, "//", "//"+user+"@", 1) }
	userConfig(t, "")
	refused(t, url, Options{}, "source-unreachable", "credential helper")
	for _, user := range []string{"me:hunter2", "hunter2:"} {
		var said string
		got := fetch(t, as(user)+"#"+id, Options{Progress: func(text string) { said += text }})
		want(t, "origin", got.Source+" "+got.Revision, url+" "+id)
		want(t, "progress", said, "fetching "+url)
	}
	for _, spec := range []string{as("me:hunter3"), as("hunter3"), as("me:hunter2") + "/gone"} {
		if said := refused(t, spec, Options{}, "source-unreachable", "cannot fetch"); strings.Contains(said, "hunter") {
			t.Error(said)
		}
	}
	if said := refused(t, as("me:hun/ter2"), Options{}, "source-invalid", "malformed"); strings.Contains(said, "hun") {
		t.Error(said)
	}
	userConfig(t, "[credential]\nhelper=\"!f() { echo username=me; echo password=hunter2; }; f\"\n")
	want(t, "with a helper", fetch(t, url, Options{}).Name, "pdf")
}

func TestGitUsesTheUsersSSH(t *testing.T) {
	root := t.TempDir()
	id := commit(t, root+"/pdf.git", "SKILL.md", skill)
	t.Setenv("GIT_SSH_VARIANT", "simple")
	t.Setenv("GIT_SSH_COMMAND", write(t, root, "ssh", "#!/bin/sh\ncd "+root+" && exec sh -c \"$2\"\n")+"/ssh")
	for _, url := range []string{"git@g.test:pdf.git", "ssh://git@g.test" + root + "/pdf.git"} {
		got := fetch(t, url, Options{})
		want(t, "origin", got.Name+" "+got.Source+" "+got.Revision, "pdf "+url+" "+id)
	}
}

func TestTemporaryFoldersAvoidTheWorkspace(t *testing.T) {
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Setenv("TMPDIR", workspace)
	_, err = Options{Workspace: workspace}.inTemporary(func(dir string) (*Fetched, error) {
		want(t, dir+" is inside", strings.HasPrefix(dir, workspace), false)
		return nil, nil
	})
	must(t, err)
}

func TestEarlier(t *testing.T) {
	top := t.TempDir()
	workspace := write(t, top+"/app", "pdf/SKILL.md", skill, ".mcp.json", "{}")
	testenv.Git(t, top, "init", "-q", "-b", "main")
	repo, err := git.Discover(workspace)
	must(t, err)
	found := func(rel string, digest filetree.Digest) bool {
		t.Helper()
		tree, err := Earlier(t.Context(), repo, workspace, rel, digest)
		must(t, err)
		return tree != nil && tree.Digest() == digest && tree.Single == (rel == ".mcp.json")
	}
	folder, file := digestOf(t, workspace+"/pdf"), digestOf(t, workspace+"/.mcp.json")
	want(t, "before any commit", found("pdf", folder), false)
	commit(t, top)
	must(t, os.Symlink("/etc", workspace+"/pdf/out"))
	commit(t, top)
	must(t, os.RemoveAll(workspace+"/pdf"))
	commit(t, top)
	commit(t, top, "app/pdf/SKILL.md", "new", "app/.mcp.json", "[]")
	want(t, "a folder", found("pdf", folder), true)
	want(t, "a file", found(".mcp.json", file), true)
	want(t, "other content", found("pdf", file), false)
	want(t, "another path", found("gone", folder), false)
	repo = nil
	want(t, "no repository", found("pdf", folder), false)
}
