package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"agentflow/internal/base/ui"
	"agentflow/internal/testkit/testenv"
)

func TestAnUnusedWorktreeLeavesNothing(t *testing.T) {
	p := newProject(t, "a", "committed", "dir/b", "")
	write(t, p.top, "agentflow.yaml", "as init leaves it")
	tree := p.open()
	equal(t, tree.Tree.Base, p.git("rev-parse", "HEAD"))
	equal(t, testenv.Git(t, tree.Tree.Dir, "branch", "--show-current"), "agentflow/t-1")
	equal(t, tree.Reused || tree.CheckoutDirty, false)
	equal(t, tree.Tree.Tracked("dir") && tree.Tree.Tracked("dir/b") && tree.Tree.Tracked(".") && !tree.Tree.Tracked("di"), true)
	equal(t, status(t, tree), "")
	_, err := p.try("t-1")
	wantCode(t, err, "task-taken")
	same(t, commitAll(t, tree))
	check(t, tree.Close(t.Context()))
	same(t, p.traces())

	write(t, p.top, "a", "edited")
	tree = p.open()
	equal(t, read(tree.Tree.Dir, "a"), "committed")
	equal(t, tree.CheckoutDirty, true)
}

func TestRacingOpens(t *testing.T) {
	p := newProject(t, "a", "")
	var wg sync.WaitGroup
	var errs [16]error
	for n := range errs {
		wg.Go(func() {
			task := fmt.Sprint("t-", max(n, 7))
			var tree *Task
			tree, errs[n] = p.try(task)
			if errs[n] == nil && task != "t-7" {
				errs[n] = tree.Close(t.Context())
			}
		})
	}
	wg.Wait()
	losers := 0
	for _, err := range errs {
		if err != nil {
			wantCode(t, err, "task-taken")
			losers++
		}
	}
	equal(t, losers, 7)
}

func TestRefusalsLeaveNothing(t *testing.T) {
	p := newProject(t)
	refused := func(task, code string) {
		t.Helper()
		_, err := p.try(task)
		wantCode(t, err, code)
		same(t, p.traces())
	}
	refused("t-1", "git-no-commit")
	p.commit("a", "")
	for _, id := range []string{"", "..", "../x", "a/b", ".a", "a.lock", "a b", "a\n", "a:b", "a@{1}", "\xff", strings.Repeat("a", 201)} {
		refused(id, "task-id-unusable")
	}
	p.workspace = p.top + "/new"
	write(t, p.workspace, "b", "")
	refused("t-1", "workspace-not-committed")

	p.workspace = p.top
	for _, id := range []string{"-t,1.2", "é", strings.Repeat("a", 200)} {
		tree, err := p.try(id)
		check(t, err)
		check(t, tree.Close(t.Context()))
	}
	t.Setenv("PATH", pathWithGit(t, `unset GIT_CONFIG_COUNT`))
	refused("t-1", "git-too-old")
	t.Setenv("PATH", "")
	_, err := p.try("t-1")
	wantCode(t, err, "git-missing")
}

// pathWithGit returns a PATH on which git runs script, and then the real git.
func pathWithGit(t *testing.T, script string) string {
	dir := t.TempDir()
	content := "#!/bin/sh\n" + script + "\nexec " + ui.Word(testenv.Tool(t, "git")) + ` "$@"`
	check(t, os.WriteFile(dir+"/git", []byte(content), 0o755))
	return dir + ":" + os.Getenv("PATH")
}

func TestABranchWithNoRecord(t *testing.T) {
	p := newProject(t, "a", "1")
	first := p.git("rev-parse", "HEAD")
	p.git("switch", "--create", "agentflow/t-1")
	_, err := p.try("t-1")
	wantCode(t, err, "branch-checked-out")

	theirs := p.commit("a", "2")
	p.git("switch", "main")
	_, err = p.try("t-1")
	wantCode(t, err, "branch-exists")
	equal(t, p.git("rev-parse", "agentflow/t-1"), theirs)

	p.git("branch", "--force", "agentflow/t-1", first)
	head := p.commit("a", "3")
	tree := p.open()
	equal(t, tree.Tree.Base, head)
	check(t, tree.Close(t.Context()))
	equal(t, p.git("rev-parse", "agentflow/t-1"), first)
}

func TestLaterAttempts(t *testing.T) {
	p := newProject(t, "a", "base", "b", "base")
	first := p.attempt("a", "one")
	p.commit("c", "newer")
	again := func() *Task {
		t.Helper()
		tree := p.open()
		equal(t, tree.Reused && tree.Tree.Changed("a") && !tree.Tree.Changed("b"), true)
		equal(t, read(tree.Tree.Dir, "a"), "one")
		equal(t, status(t, tree), "")
		same(t, commitAll(t, tree), "a")
		check(t, tree.Close(t.Context()))
		return tree
	}
	equal(t, again().Tree.Base, first.Tree.Base)
	check(t, os.RemoveAll(first.Tree.Top))
	equal(t, again().Tree.Base, first.Tree.Base)
	equal(t, p.git("rev-list", "--count", "agentflow/t-1"), "2")

	// A person's rebase brings in a commit that is not the task's.
	testenv.Git(t, first.Tree.Top, "rebase", "main")
	equal(t, again().Tree.Base, p.git("rev-parse", "main"))

	p.workspace = first.Tree.Top
	_, err := p.try("t-1")
	wantCode(t, err, "worktree-is-workspace")
	p.workspace = p.top

	testenv.Git(t, first.Tree.Top, "switch", "--detach")
	_, err = p.try("t-1")
	wantCode(t, err, "worktree-diverged")

	p.git("branch", "--delete", "--force", "agentflow/t-1")
	tree := p.open()
	equal(t, tree.Reused, false)
	equal(t, read(tree.Tree.Dir, "a"), "base")
	if kept, _ := filepath.Glob(tree.Tree.Top + "~*/a"); len(kept) != 1 {
		t.Errorf("the old files were kept as %q", kept)
	}
}

func TestABranchMovedFromOutside(t *testing.T) {
	p := newProject(t, "a", "base", "b", "base")
	first := p.attempt("a", "one")
	moveTo := func(pairs ...string) {
		p.git("switch", "--detach", "agentflow/t-1")
		p.git("update-ref", "refs/heads/agentflow/t-1", p.commit(pairs...))
		p.git("switch", "main")
	}
	moveTo("b", "theirs")
	p.attempt()
	equal(t, p.git("show", "agentflow/t-1:b"), "theirs")

	write(t, first.Tree.Dir, "b", "not committed")
	moveTo("b", "theirs again")
	_, err := p.try("t-1")
	wantCode(t, err, "worktree-diverged")
	equal(t, read(first.Tree.Dir, "b"), "not committed")
}

func TestRecordsThatCannotBeTrusted(t *testing.T) {
	p := newProject(t, "a", "")
	tree := p.attempt("a", "work")
	good := read("/", tree.slot.sideFile(".json"))
	for content, code := range map[string]string{
		`{"version":2,"base":[]}`: "worktree-record-newer",
		``:                        "worktree-record-invalid",
		`{"version":1}`:           "worktree-record-invalid",
		strings.Replace(good, "{", `{"lent":["\"../x\""],`, 1): "worktree-record-invalid",
	} {
		write(t, "/", tree.slot.sideFile(".json"), content)
		_, err := p.try("t-1")
		wantCode(t, err, code)
	}
	equal(t, read(tree.Tree.Dir, "a"), "work")
}

func TestFromASubFolderOfALinkedWorktree(t *testing.T) {
	p := newProject(t, "app/a", "main", "other", "")
	linked := t.TempDir()
	p.git("worktree", "add", "-b", "feature", linked)
	p.top, p.workspace = linked, linked+"/app"
	p.git("sparse-checkout", "set", "app")
	head := p.commit("app/a", "feature")
	write(t, linked, "other", "dirty, outside the workspace")

	tree := p.open()
	equal(t, tree.Tree.Base, head)
	equal(t, tree.Tree.Dir, tree.Tree.Top+"/app")
	equal(t, tree.Tree.Tracked("a") && !tree.Tree.Tracked("other") && !tree.CheckoutDirty, true)
	inject(t, tree, "lent", "lent", "")
	write(t, tree.Tree.Dir, "b", "")
	same(t, commitAll(t, tree), "b")
	equal(t, p.git("diff", "--name-only", "HEAD", tree.Branch), "app/b")
}

func TestSHA256(t *testing.T) {
	p := &project{t: t, top: t.TempDir(), state: t.TempDir()}
	p.workspace = p.top
	p.git("init", "--object-format=sha256")
	p.commit("a", "", "b", "", ".gitattributes", "b filter=x")
	p.attempt("a", "work")
	same(t, commitAll(t, p.open()), "a")
}

// TestOneLaunch is also the process that TestKilledAtEveryStep kills.
func TestOneLaunch(t *testing.T) {
	p := &project{t: t, workspace: os.Getenv("TEST_WORKSPACE"), state: os.Getenv("TEST_STATE")}
	if p.workspace == "" {
		p = newProject(t, "a", "base", "manifest", "base", "key", "base")
	}
	check(t, p.open().Close(t.Context()))
	tree := p.open()
	equal(t, read(tree.Tree.Dir, "manifest"), "base")
	inject(t, tree, "manifest", "manifest", "lent")
	write(t, tree.Tree.Dir, "a", "work")
	same(t, commitAll(t, tree), "a")
	check(t, tree.Close(t.Context()))
}

func TestKilledAtEveryStep(t *testing.T) {
	// Git kills its parent before the write whose number is in the file, and
	// leaves the lock that it would have held.
	counter := filepath.Join(t.TempDir(), "counter")
	path := pathWithGit(t, `case $1 in update-*|read-tree|checkout-index|worktree)
		read n <`+ui.Word(counter)+`; echo $((n-1)) >`+ui.Word(counter)+`
		if [ "$n" = 0 ]; then case $GIT_DIR in */worktrees/*) : >"$GIT_DIR/index.lock";; esac; kill -9 $PPID; exit 1; fi;; esac`)
	for step := 0; ; step++ {
		p := newProject(t, "a", "base", "manifest", "base", "key", "base")
		write(t, "/", counter, fmt.Sprintln(step))
		cmd := exec.Command(os.Args[0], "-test.run=^TestOneLaunch$")
		cmd.Env = append(os.Environ(), "PATH="+path, "TEST_WORKSPACE="+p.top, "TEST_STATE="+p.state)
		out, err := cmd.CombinedOutput()
		if err == nil && step > 10 {
			return
		}
		if cmd.ProcessState.ExitCode() != -1 {
			t.Fatalf("step %d: %v\n%s", step, err, out)
		}
		tree := p.open()
		equal(t, read(tree.Tree.Dir, "manifest"), "base")
		write(t, tree.Tree.Dir, "a", "work")
		same(t, commitAll(t, tree), "a")
		equal(t, status(t, tree), "")
		equal(t, testenv.Git(t, tree.Tree.Top, "ls-files", "-v"), "H a\nH key\nH manifest")
	}
}

func addSubmodule(super, sub *project, path string) {
	super.git("-c", "protocol.file.allow=always", "submodule", "add", sub.top, path)
	super.git("-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
	super.commit()
}

func TestSubmodulesComeFromLocalObjects(t *testing.T) {
	p, lib, deep := newProject(t, "a", ""), newProject(t, "file", "lib"), newProject(t, "file", "deep")
	addSubmodule(lib, deep, "deep")
	addSubmodule(p, lib, "vendor/lib")
	addSubmodule(p, deep, "unused")
	p.git("submodule", "deinit", "--all")
	check(t, os.RemoveAll(p.top+"/.git/modules/unused"))
	check(t, os.RemoveAll(lib.top))
	check(t, os.RemoveAll(deep.top))

	tree := p.open()
	same(t, tree.Tree.Submodules, "unused", "vendor/lib")
	same(t, files(t, tree.Tree.Dir), ".gitmodules", "a", "vendor/lib/.gitmodules", "vendor/lib/deep/file", "vendor/lib/file")
	equal(t, status(t, tree), "")
	inject(t, tree, "vendor/lib/file", "vendor/lib/file", "lent")
	write(t, tree.Tree.Dir, "a", "work", "vendor/lib/new", "")
	same(t, commitAll(t, tree), "a")
	check(t, tree.Close(t.Context()))
	equal(t, read(tree.Tree.Dir, "vendor/lib/file"), "lib")

	p.git("update-index", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",vendor/lib")
	p.git("commit", "--message=a commit that was never fetched")
	before := p.traces()
	_, err := p.try("t-2")
	wantCode(t, err, "submodule-missing")
	equal(t, fmt.Sprint(p.traces()), fmt.Sprint(before))
}

func TestAMergedBranchStartsAgainFromHead(t *testing.T) {
	p := newProject(t, "a", "old")
	first := p.attempt("a", "new")
	unmerged := p.open()
	same(t, commitAll(t, unmerged), "a")
	check(t, unmerged.Close(t.Context()))

	p.git("merge", first.Branch)
	head := p.commit("b", "later")
	write(t, first.Tree.Dir, "notes", "uncommitted")
	tree := p.open()
	equal(t, tree.Tree.Base, head)
	equal(t, read(tree.Tree.Dir, "b"), "later")
	same(t, commitAll(t, tree))
	kept, _ := filepath.Glob(tree.Tree.Top + "~*/notes")
	equal(t, len(kept), 1)
}
