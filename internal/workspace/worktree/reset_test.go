package worktree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"agentflow/internal/base/fsutil"
)

func reset(t testing.TB, tree *Task) []string {
	t.Helper()
	extra, err := tree.Tree.Reset(t.Context())
	check(t, err)
	return extra
}

func stamp(tree *Task, name string) fsutil.Stamp { return stampsOf(tree.Tree.Top, []string{name})[0] }

func TestResetRewritesOnlyWhatDiffers(t *testing.T) {
	p := newProject(t, "a", "a", "m", "m", "n", "n", "z", "z")
	tree := p.open()
	write(t, tree.Tree.Dir, "m", "work")
	check(t, os.Chmod(tree.Tree.Dir+"/n", 0o600))
	commitAll(t, tree)
	a, m, n, z := stamp(tree, "a"), stamp(tree, "m"), stamp(tree, "n"), stamp(tree, "z")
	same(t, reset(t, tree))
	equal(t, stamp(tree, "a"), a)
	equal(t, stamp(tree, "m").Inode, m.Inode)
	equal(t, stamp(tree, "z").Inode, z.Inode)
	equal(t, stamp(tree, "n").Inode == n.Inode, false)
	equal(t, stamp(tree, "n").Mode, a.Mode)
	equal(t, a.Modified < stamp(tree, "m").Modified && stamp(tree, "m").Modified < stamp(tree, "n").Modified, true)
	equal(t, stamp(tree, "n").Modified, stamp(tree, "z").Modified)
}

func TestResetRunsNoFilterOrHookAndReadsOnlyTheCommitsAttributes(t *testing.T) {
	p := newProject(t, ".gitattributes", "big filter=canary\n", ".gitignore", "/dir/.gitattributes\n", "big", "pointer", "dir/text", "text\n")
	canary := filepath.Join(t.TempDir(), "ran")
	p.git("config", "filter.canary.smudge", "touch "+canary+"; cat")
	check(t, os.MkdirAll(p.top+"/.git/hooks", 0o755))
	check(t, os.WriteFile(p.top+"/.git/hooks/post-index-change", []byte("#!/bin/sh\ntouch "+canary+"\n"), 0o755))
	tree := p.open()
	write(t, tree.Tree.Dir, "dir/.gitattributes", "text eol=crlf\n")
	check(t, os.Chmod(tree.Tree.Dir+"/big", 0o600))
	check(t, os.Chmod(tree.Tree.Dir+"/dir/text", 0o600))
	commitAll(t, tree)
	same(t, reset(t, tree), "dir/.gitattributes")
	equal(t, read(tree.Tree.Dir, "big")+read(tree.Tree.Dir, "dir/text"), "pointertext\n")
	equal(t, fsutil.Exists(canary), false)

	check(t, os.Remove(p.top+"/big"))
	p.git("checkout", "big")
	equal(t, fsutil.Exists(canary), true)
}

func TestResetKeepsAPersonsEditsInAReusedWorktree(t *testing.T) {
	p, lib := newProject(t, "a", "a", "dir/b", "b", "gone", "gone", "dos", "dos\n"), newProject(t, "file", "lib")
	addSubmodule(p, lib, "lib")
	p.git("config", "core.autocrlf", "true")
	dir, outside := p.attempt("a", "work").Tree.Dir, t.TempDir()
	write(t, outside, "b", "outside")
	write(t, dir, "lib/file", "edited", "lib/new", "new", "dir", "-> "+outside, "dos", "dos\r\n")
	check(t, os.Remove(dir+"/gone"))

	tree := p.open()
	same(t, reset(t, tree), "lib/new")
	for name, content := range map[string]string{"a": "work", "lib/file": "lib", "dir/b": "b", "gone": "gone", "dos": "dos\n"} {
		equal(t, read(dir, name), content)
	}
	same(t, files(t, tree.Tree.Rescued()), "dir", "lib/file")
	equal(t, read(tree.Tree.Rescued(), "lib/file")+read(outside, "b"), "editedoutside")
}

func TestWhatTheUsersGitCheckedOutIsNoWork(t *testing.T) {
	p := newProject(t, "a", "a", "link", "-> a", "dos.txt", "dos\n")
	dir := p.attempt("a", "work").Tree.Dir
	write(t, p.top, ".git/info/attributes", "*.txt text eol=crlf\n")
	p.git("config", "core.symlinks", "false")
	p.git("config", "core.splitIndex", "true")
	check(t, errors.Join(os.Remove(dir+"/link"), os.Remove(dir+"/dos.txt")))
	p.git("-C", dir, "checkout", "link", "dos.txt")
	equal(t, read(dir, "link")+read(dir, "dos.txt"), "ados\r\n")

	tree := p.open()
	same(t, commitAll(t, tree), "a")
	same(t, reset(t, tree))
	equal(t, read(dir, "link")+read(dir, "dos.txt")+tree.Tree.Rescued(), "-> ados\n")
	inject(t, tree, "dos.txt", "dos.txt", "lent")
	p.git("-C", dir, "update-index", "--split-index")
	check(t, tree.Close(t.Context()))
	equal(t, read(dir, "dos.txt"), "dos\n")
}

func TestResetInARepositoryWithSHA256(t *testing.T) {
	p := newProject(t)
	check(t, os.RemoveAll(p.top+"/.git"))
	p.git("init", "--initial-branch=main", "--object-format=sha256")
	p.commit(".gitattributes", "*.bat eol=crlf\n")
	tree := p.open()
	write(t, tree.Tree.Dir, "a.bat", "a\n")
	same(t, commitAll(t, tree), "a.bat")
	same(t, reset(t, tree))
	equal(t, read(tree.Tree.Dir, "a.bat"), "a\r\n")
	equal(t, status(t, tree), "")
}

// BenchmarkReset changes one of 20,000 files, which comes first or last in Git's order.
func BenchmarkReset(b *testing.B) {
	var pairs []string
	for i := range 20_000 {
		pairs = append(pairs, fmt.Sprintf("d%d/f%d", i/50, i), fmt.Sprintf("%04000d\n", i))
	}
	p := newProject(b, pairs...)
	for _, name := range []string{"a", "z"} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				b.StopTimer()
				tree, err := p.try(fmt.Sprint(name, "-", i))
				check(b, err)
				write(b, tree.Tree.Dir, name, "work")
				commitAll(b, tree)
				b.StartTimer()
				reset(b, tree)
			}
		})
	}
}
