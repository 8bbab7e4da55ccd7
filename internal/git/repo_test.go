package git

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"agentflow/internal/testkit/testenv"
)

func wantRepo(t *testing.T, workspace string, want *Repo) {
	t.Helper()
	if got, err := Discover(workspace); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("in %s: got %+v, %v; want %+v", workspace, got, err, want)
	}
}

func TestDiscover(t *testing.T) {
	p := newProject(t, "sub/file", "")
	gitDir, other := p.top+"/.git", t.TempDir()
	p.git("worktree", "add", other+"/linked")
	p.git("-c", "protocol.file.allow=always", "submodule", "add", newProject(t, "file", "").top, `a "b" #c`)
	write(t, other, "alias", "-> "+p.top)
	check(t, os.Mkdir(p.top+"/sub/.git", 0o755))
	t.Setenv("PATH", "")

	wantRepo(t, other, nil)
	wantRepo(t, other+"/alias/sub", &Repo{Top: p.top, GitDir: gitDir, CommonDir: gitDir})
	module := gitDir + `/modules/a "b" #c`
	wantRepo(t, p.top+`/a "b" #c`, &Repo{Top: p.top + `/a "b" #c`, GitDir: module, CommonDir: module})
	linked := &Repo{Top: other + "/linked", GitDir: gitDir + "/worktrees/linked", CommonDir: gitDir}
	wantRepo(t, other+"/linked/sub", linked)

	write(t, other, "linked/.git", "gitdir: ../alias/.git/worktrees/linked\r\n")
	linked.Links = []string{other + "/alias"}
	wantRepo(t, other+"/linked", linked)

	for _, home := range []string{p.top, p.top + "/sub"} {
		t.Setenv("HOME", home)
		wantRepo(t, p.top+"/sub", nil)
	}
}

func TestOwnership(t *testing.T) {
	p := newProject(t, "sub/file", "")
	if !owned(p.top) {
		t.Fatal("the test does not own its own folder")
	}
	// Only root can give a folder away; anyone else has one of root's to hand.
	if os.Geteuid() != 0 {
		// In a user namespace every other owner appears as 65534.
		equal(t, owned("/") && os.Geteuid() != 65534, false)
		return
	}
	check(t, os.Chown(p.top+"/.git", 65534, 65534))
	wantRepo(t, p.top+"/sub", nil)
	wantRepo(t, p.top, &Repo{Top: p.top, GitDir: p.top + "/.git", CommonDir: p.top + "/.git"})
}

func TestAGitFolderElsewhereMustPointBack(t *testing.T) {
	p := newProject(t, "secret", "")
	gitDir := p.top + "/.git"
	p.git("worktree", "add", filepath.Join(t.TempDir(), "linked"))
	for name, pairs := range map[string][]string{
		"a repository":       {".git", "gitdir: " + gitDir},
		"a link":             {".git", "-> " + gitDir},
		"another's worktree": {".git", "gitdir: " + gitDir + "/worktrees/linked"},
		"its own back-link":  {".git", "gitdir: x", "x/HEAD", "ref: refs/heads/main", "x/gitdir", "../.git", "x/commondir", gitDir},
		"a common folder":    {".git/HEAD", "ref: refs/heads/main", ".git/commondir", gitDir},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, pairs...)
			equal(t, testenv.Git(t, dir, "ls-tree", "--name-only", "HEAD"), "secret")
			_, err := Discover(dir)
			wantCode(t, err, "git-dir-invalid")
		})
	}
	for _, content := range []string{"", "text", "gitdir: nowhere", "gitdir: /", "-> .git"} {
		dir := t.TempDir()
		write(t, dir, ".git", content)
		_, err := Discover(dir)
		wantCode(t, err, "git-dir-invalid")
	}
}

// Whatever git writes as core.worktree, coreWorktree reads.
func FuzzCoreWorktree(f *testing.F) {
	for _, seed := range []string{"../../sub", ` a "b" \n #c; `, "a\n[core]\n\tworktree = b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		coreWorktree(value)
		for _, c := range []byte(value) {
			if c < ' ' && c != '\n' && c != '\t' {
				return
			}
		}
		dir := t.TempDir()
		testenv.Git(t, dir, "config", "--file=config", "--", "core.worktree", value)
		testenv.Git(t, dir, "config", "--file=config", "other.worktree", "no")
		config, err := os.ReadFile(dir + "/config")
		check(t, err)
		equal(t, coreWorktree(string(config)), value)
	})
}
