package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/redact"
	"agentflow/internal/base/ui"
	"agentflow/internal/testkit/testenv"
)

func oddNames() []string {
	names := []string{"a b", "new\nline", "-rf", ":(top)x", ":!y", "*", `back\slash`, `"quoted"`, "tab\t", "é"}
	if runtime.GOOS == "linux" { // APFS refuses such a name.
		names = append(names, "\xff\xfe")
	}
	return names
}

func TestCommitStoresEveryKindOfChange(t *testing.T) {
	p := newProject(t, "edit", "1", "gone", "", "same", "1", "mode", "", "file", "", "dir/x", "", "link", "-> a", ".gitignore", "*.log")
	tree := p.open()
	check(t, os.Remove(tree.Tree.Dir+"/gone"))
	check(t, os.Remove(tree.Tree.Dir+"/file"))
	check(t, os.Chmod(tree.Tree.Dir+"/mode", 0o755))
	write(t, tree.Tree.Dir, "edit", "2", "same", "1", "file/x", "", "dir", "-> /etc", "link", "-> b")
	for _, name := range oddNames() {
		write(t, tree.Tree.Dir, name, name, name+".log", "")
	}
	commit, changed, err := tree.Commit(t.Context(), everywhere, files(t, tree.Tree.Dir), "--amend\x00\n\nbody", redact.Secrets{})
	check(t, err)
	same(t, changed, append(oddNames(), "edit", "gone", "mode", "file", "file/x", "dir", "dir/x", "link")...)
	equal(t, p.git("log", "-1", "--format=%H %P %an %s", tree.Branch), commit+" "+tree.Tree.Base+" agentflow --amend\uFFFD")
	equal(t, status(t, tree), "")
	equal(t, p.git("status", "--porcelain"), "")
	p.git("fsck", "--strict")

	p.git("config", "user.name", "configured")
	check(t, tree.Close(t.Context()))
	p.attempt("edit", "3")
	equal(t, p.git("log", "-1", "--format=%an", tree.Branch), "configured")
}

func TestCommitStaysWithinTheWritablePaths(t *testing.T) {
	tree := newProject(t, "src/a", "", "src/b", "", "docs/a", "").open()
	check(t, os.Remove(tree.Tree.Dir+"/src/b"))
	write(t, tree.Tree.Dir, "stray", "")
	_, changed, err := tree.Commit(t.Context(), func(rel string) bool { return strings.HasPrefix(rel, "src/") }, []string{"src/a", "stray"}, "work", redact.Secrets{})
	check(t, err)
	same(t, changed, "src/b")
	same(t, commitAll(t, tree), "src/b", "stray")
}

func TestCommitTrustsNoFileTimes(t *testing.T) {
	p := newProject(t, "a", "1")
	tree := p.open()
	testenv.Git(t, tree.Tree.Top, "update-index", "--assume-unchanged", "a")
	write(t, tree.Tree.Dir, "a", "2")
	equal(t, status(t, tree), "")
	same(t, commitAll(t, tree), "a")
}

func TestLineEndingsAreNoChange(t *testing.T) {
	p := newProject(t, "unnormalised.txt", "a\r\n")
	write(t, p.top, ".gitattributes", "*.bat eol=crlf\n*.txt text\n", "run.bat", "a\n")
	p.git("add", ".gitattributes", "run.bat")
	p.git("commit", "--message=attributes")
	tree := p.open()
	equal(t, read(tree.Tree.Dir, "run.bat"), "a\r\n")
	same(t, commitAll(t, tree))
	write(t, tree.Tree.Dir, "run.bat", "b\r\n")
	same(t, commitAll(t, tree), "run.bat")
	equal(t, p.git("show", tree.Branch+":run.bat"), "b")
}

func TestTheIgnoreRulesAreTheBases(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	write(t, os.Getenv("HOME"), ".config/git/ignore", "*.global")
	p := newProject(t, ".gitignore", "*.log\nbuild/\n", "sub/.gitignore", "!keep.log\n/here", "tracked.log", "")
	write(t, p.top, ".git/info/exclude", "*.local")
	work := []string{
		".gitignore", "hidden", "hidden", "", "tracked.log", "x", "a.log", "", "build/x/y", "", "a.global", "", "a.local", "",
		"sub/keep.log", "", "sub/here", "", "here", "",
	}
	want := []string{".gitignore", "hidden", "tracked.log", "sub/keep.log", "here"}
	tree := p.open()
	write(t, tree.Tree.Dir, work...)
	equal(t, testenv.Git(t, tree.Tree.Dir, "check-ignore", "hidden", "a.log"), "hidden")
	same(t, commitAll(t, tree), want...)
	check(t, tree.Close(t.Context()))
	same(t, commitAll(t, p.open()), want...)
}

func TestInjectedFiles(t *testing.T) {
	outside := t.TempDir()
	write(t, outside, "skill/file", "outside")
	p := newProject(t, "manifest", "base", "input", "base", "dropped", "base", "skills/a/old", "base", "linked", "-> "+outside)
	tree := p.open()
	inject(t, tree, "manifest", "manifest", "lent")
	inject(t, tree, "input", "input", "lent")
	inject(t, tree, "dropped", "dropped", "lent")
	inject(t, tree, "skills/a", "skills/a/new", "lent")
	inject(t, tree, "linked/skill", "linked/skill/file", "lent")
	inject(t, tree, "new/deep/node_modules", "new/deep/node_modules", "-> "+outside)
	for _, name := range oddNames() {
		inject(t, tree, name, name, "lent")
	}
	equal(t, read(tree.Tree.Dir, "skills/a/old"), "missing")
	same(t, commitAll(t, tree))
	for _, rel := range []string{".", "..", "/x", ".git", "a/../../x"} {
		if err := tree.Tree.Inject(t.Context(), rel, nil); err == nil {
			t.Errorf("%q was lent", rel)
		}
	}

	write(t, tree.Tree.Dir, "input", "edited", "skills/a/new", "edited")
	check(t, os.Remove(tree.Tree.Dir+"/dropped"))
	same(t, commitAll(t, tree), "dropped", "input")
	crash(t, tree.slot)
	tree = p.open()
	inject(t, tree, "skills/a", "skills/a/new", "lent")
	check(t, tree.Close(t.Context()))

	same(t, files(t, tree.Tree.Dir), "input", "linked", "manifest", "skills/a/old")
	equal(t, read(tree.Tree.Dir, "input"), "edited")
	equal(t, fsutil.Exists(tree.Tree.Dir+"/new"), false)
	equal(t, status(t, tree), "")
	equal(t, read(outside, "skill/file"), "outside")
}

func TestAnInjectedFileIsNotRemovedThroughALink(t *testing.T) {
	tree := newProject(t, "dir/input", "", "other/input", "kept").open()
	inject(t, tree, "dir/input", "dir/input", "lent")
	write(t, tree.Tree.Dir, "dir", "-> other")
	same(t, commitAll(t, tree), "dir", "dir/input")
	check(t, tree.Close(t.Context()))
	equal(t, read(tree.Tree.Dir, "other/input"), "kept")
}

func TestNoConfiguredProgramRuns(t *testing.T) {
	p := newProject(t, "a", "1", "x.bin", "1", "y.lfs", "1", "z.late", "1",
		".gitattributes", "*.bin filter=a=b.c\n*.lfs filter=long\n*.late filter=late")
	ran := t.TempDir()
	program := func(path string) string {
		script := "#!/bin/sh\n: >" + ui.Word(filepath.Join(ran, filepath.Base(path))) + "\n"
		check(t, os.WriteFile(path, []byte(script), 0o755))
		return path
	}
	check(t, os.MkdirAll(p.top+"/.git/hooks", 0o755))
	want := []string{"post-checkout", "reference-transaction", "post-index-change"}
	for _, hook := range want {
		program(p.top + "/.git/hooks/" + hook)
	}
	bin := t.TempDir()
	for _, key := range []string{"core.fsmonitor", "filter.a=b.c.smudge", "filter.a=b.c.clean", "filter.long.process", "gpg.program"} {
		p.git("config", key, ui.Word(program(filepath.Join(bin, strings.ReplaceAll(key, "=", "")))))
		want = append(want, strings.ReplaceAll(key, "=", ""))
	}
	p.git("config", "filter.a=b.c.required", "true")
	// This filter exists only in the task's worktree.
	p.git("config", "--file", bin+"/included", "filter.late.smudge", program(bin+"/late"))
	p.git("config", "includeIf.onbranch:agentflow/**.path", bin+"/included")
	write(t, p.top, "x.bin", "2")

	p.attempt()
	tree := p.open()
	inject(t, tree, "x.bin", "x.bin", "lent")
	write(t, tree.Tree.Dir, "a", "2")
	same(t, commitAll(t, tree), "a")
	check(t, tree.Close(t.Context()))
	_, err := tree.slot.repo.Ignorer(t.Context(), p.top, []string{"."})
	check(t, err)
	same(t, files(t, ran))

	// The programs give no useful answer, so most of these commands fail.
	for _, args := range []string{
		"hook run post-checkout", "branch other", "commit-tree -S -m x HEAD^{tree}", "cat-file --filters HEAD:x.bin",
		"cat-file --filters HEAD:y.lfs", "cat-file --filters HEAD:z.late", "hash-object x.bin", "read-tree HEAD", "status",
	} {
		cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.test"}, strings.Fields(args)...)...)
		cmd.Dir = tree.Tree.Top
		_ = cmd.Run()
	}
	same(t, files(t, ran), append(want, "late")...)
}

func TestAPartialCloneFetchesNothing(t *testing.T) {
	origin := newProject(t, "a", "content")
	origin.git("config", "uploadpack.allowFilter", "true")
	p := &project{t: t, top: t.TempDir(), state: t.TempDir()}
	p.workspace = p.top
	p.git("clone", "--filter=blob:none", "--no-checkout", "file://"+origin.top, ".")
	_, err := p.try("t-1")
	wantCode(t, err, "git-objects-missing")
	same(t, p.traces())
	p.followAdvice(err, "git -C")
	p.open()
}

func TestInheritedVariablesRedirectNothing(t *testing.T) {
	p, other := newProject(t, "a", ""), newProject(t, "b", "")
	t.Setenv("GIT_DIR", other.top+"/.git")
	t.Setenv("GIT_INDEX_FILE", other.top+"/.git/index")
	t.Setenv("GIT_OBJECT_DIRECTORY", other.top+"/.git/objects")
	cmd := exec.Command("git", "-C", p.top, "ls-files")
	if out, err := cmd.Output(); string(out) != "b\n" {
		t.Fatalf("plain git was not redirected: %q, %v", out, err)
	}
	p.attempt("a", "work")
	equal(t, p.git("show", "agentflow/t-1:a"), "work")
	equal(t, other.git("ls-files"), "b")
}

func TestARefusedCommitKeepsTheWork(t *testing.T) {
	for name, c := range map[string]struct {
		work []string
		code string
	}{
		"a filtered file":     {[]string{"key.secret", "plain"}, "git-filter"},
		"a dropped filter":    {[]string{"key.secret", "plain", ".gitattributes", ""}, "git-filter"},
		"a new filter":        {[]string{"dir/x", "plain", "dir/.gitattributes", "x filter=new"}, "git-filter"},
		"a name Git refuses":  {[]string{"dir/.GIT/config", "plain"}, "git-path-refused"},
		"a name like its own": {[]string{"git~1", "plain"}, "git-path-refused"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "a", "", "key.secret", "encrypted", ".gitattributes", "*.secret filter=crypt")
			tree := p.open()
			inject(t, tree, "a", "a", "lent")
			write(t, tree.Tree.Dir, append(c.work, "a", "work")...)
			_, err := tryCommit(t, tree)
			wantCode(t, err, c.code)
			check(t, tree.Close(t.Context()))
			equal(t, p.git("rev-parse", tree.Branch), tree.Tree.Base)
			equal(t, read(tree.Tree.Dir, c.work[0]), "plain")
			equal(t, read(tree.Tree.Dir, "a"), "work")
		})
	}
}

func TestAPipeDoesNotStallGit(t *testing.T) {
	tree := newProject(t, "dir/a", "").open()
	check(t, syscall.Mkfifo(tree.Tree.Dir+"/dir/.gitattributes", 0o600))
	write(t, tree.Tree.Dir, "dir/a", "work")
	same(t, commitAll(t, tree), "dir/a")
}

func BenchmarkCommit(b *testing.B) {
	for _, n := range []int{2000, 20000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			tree := newProject(b, "a", "").open()
			for round := 0; b.Loop(); round++ {
				b.StopTimer()
				for i := range n {
					write(b, tree.Tree.Dir, fmt.Sprintf("%d/%d", i/100, i), fmt.Sprint(round, i))
				}
				b.StartTimer()
				commitAll(b, tree)
			}
		})
	}
}
