package worktree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/testkit/testenv"
)

// text is twelve numbered lines, with pairs of a line and its replacement.
func text(pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace("one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\nten\neleven\ntwelve\n")
}

// retire requires a dry run to change nothing, and to agree with the real one.
func (p *project) retire(task string) (Retired, error) {
	p.t.Helper()
	r := p.store()
	before := p.traces()
	_, dryErr := r.Retire(p.t.Context(), task, RetireOptions{DryRun: true})
	if after := p.traces(); !slices.Equal(after, before) {
		p.t.Errorf("the dry run turned %q into %q", before, after)
	}
	done, err := r.Retire(p.t.Context(), task, RetireOptions{})
	if fmt.Sprint(err) != fmt.Sprint(dryErr) {
		p.t.Errorf("the dry run said %v, and the real one %v", dryErr, err)
	}
	return done, err
}

func wantProblem(t *testing.T, err error, code, part string) {
	t.Helper()
	wantCode(t, err, code)
	if !strings.Contains(err.Error(), part) {
		t.Errorf("%q does not name %q", err, part)
	}
}

func TestRetireRecognisesMerges(t *testing.T) {
	t.Parallel()
	squash := func(p *project) { p.git("merge", "--squash", "agentflow/t-1"); p.git("commit", "-m", "squashed") }
	moveOn := func(p *project) { p.commit("f", strings.Replace(read(p.top, "f"), "twelve", "twelve!", 1)) }
	rewrite := func(p *project) { p.commit("f", "rewritten\n", "new", "rewritten\n") }
	pick := func(commits string) func(*project) {
		return func(p *project) { p.git("cherry-pick", commits) }
	}
	for name, c := range map[string]struct {
		steps  []func(*project)
		merged bool
	}{
		"merge":                  {[]func(*project){moveOn, func(p *project) { p.git("merge", "agentflow/t-1") }}, true},
		"squash":                 {[]func(*project){squash}, true},
		"squash amid other work": {[]func(*project){moveOn, squash, rewrite}, true},
		"rebase amid other work": {[]func(*project){moveOn, pick("main..agentflow/t-1"), rewrite}, true},
		"nothing":                {[]func(*project){moveOn}, false},
		"only the first commit":  {[]func(*project){moveOn, pick("agentflow/t-1~")}, false},
		"same lines elsewhere":   {[]func(*project){func(p *project) { p.commit("f", text("one\n", "1\n", "nine\n", "nine\nadded\n"), "new", "x") }}, false},
		"a detached checkout":    {[]func(*project){func(p *project) { p.git("switch", "--detach", "agentflow/t-1") }}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "f", text())
			p.attempt("f", text("one\n", "1\n"), "new", "x")
			tree := p.attempt("f", text("one\n", "1\n", "four\n", "four\nadded\n"))
			for _, step := range c.steps {
				step(p)
			}
			_, err := p.retire("t-1")
			equal(t, fsutil.Exists(tree.Tree.Top), !c.merged)
			if !c.merged {
				wantCode(t, err, "worktree-unmerged")
				return
			}
			check(t, err)
			same(t, p.traces(), tree.slot.sideFile(".json"))
			equal(t, p.open().Tree.Base, p.git("rev-parse", "HEAD"))
		})
	}
}

func TestRetireNamesLooseWork(t *testing.T) {
	t.Parallel()
	git := func(t *testing.T, tree *Task, args ...string) { testenv.Git(t, tree.Tree.Top, args...) }
	for name, c := range map[string]struct {
		do         func(*testing.T, *Task)
		code, part string
	}{
		"edited":    {func(t *testing.T, w *Task) { write(t, w.Tree.Top, "f", "edited") }, "worktree-dirty", "uncommitted changes: f"},
		"deleted":   {func(t *testing.T, w *Task) { check(t, os.Remove(w.Tree.Top+"/f")) }, "worktree-dirty", "uncommitted changes: f"},
		"untracked": {func(t *testing.T, w *Task) { write(t, w.Tree.Top, "d/new", "x") }, "worktree-dirty", "untracked files: d/new"},
		"hidden by the worker's rules": {
			func(t *testing.T, w *Task) { write(t, w.Tree.Top, "d/.gitignore", "*", "d/new", "x") }, "worktree-dirty", "d/new",
		},
		"masked": {func(t *testing.T, w *Task) {
			git(t, w, "update-index", "--assume-unchanged", "f")
			write(t, w.Tree.Top, "f", "edited")
		}, "worktree-dirty", "uncommitted changes: f"},
		"only staged": {func(t *testing.T, w *Task) {
			write(t, w.Tree.Top, "f", "staged")
			git(t, w, "add", "f")
			write(t, w.Tree.Top, "f", "work")
		}, "worktree-dirty", "uncommitted changes: f"},
		"a pipe": {func(t *testing.T, w *Task) { check(t, syscall.Mkfifo(w.Tree.Top+"/.gitattributes", 0o600)) }, "worktree-dirty", ".gitattributes"},
		"detached": {func(t *testing.T, w *Task) {
			git(t, w, "switch", "--detach")
			git(t, w, "commit", "--allow-empty", "-m", "stray")
		}, "worktree-unmerged", " stray"},
		"detached, and the folder gone": {func(t *testing.T, w *Task) {
			git(t, w, "switch", "--detach")
			git(t, w, "commit", "--allow-empty", "-m", "stray")
			check(t, os.RemoveAll(w.Tree.Top))
		}, "worktree-unmerged", " stray"},
		"locked": {func(t *testing.T, w *Task) { git(t, w, "worktree", "lock", w.Tree.Top) }, "worktree-in-use", "locked"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "f", "old")
			tree := p.attempt("f", "work")
			p.git("merge", "agentflow/t-1")
			c.do(t, tree)
			before := p.traces()
			_, err := p.retire("t-1")
			wantProblem(t, err, c.code, c.part)
			same(t, slices.Sorted(slices.Values(p.traces())), before...)
		})
	}
}

func TestRetireWaitsForALiveLaunch(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	tree := p.open()
	_, err := p.retire("t-1")
	wantCode(t, err, "worktree-in-use")
	crash(t, tree.slot)
	_, err = p.retire("t-1")
	check(t, err)
	same(t, p.traces())
}

func TestRetireKeepsIgnoredFilesAndAcceptsConvertedOnes(t *testing.T) {
	t.Parallel()
	p := newProject(t, ".gitignore", "*.local\n*.o\n", ".gitattributes", "*.bat text eol=crlf\n", "a.bat", "line\n")
	sub := newProject(t, "inner", "x")
	p.git("-c", "protocol.file.allow=always", "submodule", "add", sub.top, "sub")
	p.commit()
	tree := p.attempt("f", "work")
	equal(t, read(tree.Tree.Top, "a.bat"), "line\r\n")
	p.git("merge", "agentflow/t-1")
	write(t, tree.Tree.Top, "notes.local", "mine", "f.o", "", "sub/inner", "edited")
	_, err := p.retire("t-1")
	wantProblem(t, err, "worktree-dirty", "changes: sub/inner")
	write(t, tree.Tree.Top, "sub/inner", "x")
	done, err := p.retire("t-1")
	check(t, err)
	equal(t, done.Ignored.String(), "notes.local, *.o (1 generated)")
	equal(t, read(done.Ignored.Kept, "notes.local"), "mine")
	equal(t, fsutil.Exists(done.Ignored.Kept+"/(generated)/f.o"), true)
}

func TestListRunsNothingOfTheWorkers(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	tree, ran := p.attempt("f", "work"), filepath.Join(t.TempDir(), "ran")
	p.git("config", "filter.x.clean", "sh ./program")
	p.git("config", "core.fsmonitor", "sh ./program")
	write(t, tree.Tree.Top, "program", "touch "+ran, ".gitattributes", "f filter=x", "f", "edit")
	all, err := p.store().List(t.Context())
	check(t, err)
	equal(t, fmt.Sprint(all[0].Dirty, all[0].Uncommitted, all[0].Untracked, all[0].Merge), "true [f] [.gitattributes program]unmerged")
	equal(t, fsutil.Exists(ran), false)
	status(t, tree)
	equal(t, fsutil.Exists(ran), true)
}

func TestDiscardMovesEveryFileAndReplacesNone(t *testing.T) {
	t.Parallel()
	tree, keep := newProject(t, "f", "old").open(), t.TempDir()
	write(t, tree.Tree.Dir, "out/big", "", "small", "x", "a.o", "")
	write(t, keep, "small", "earlier")
	check(t, os.Truncate(tree.Tree.Dir+"/out/big", 1<<34))
	ignored := []string{"a.o", "out/big", "small"}
	_, err := tree.Discard(ignored, tree.Tree.Dir+"/f/no-folder")
	equal(t, err != nil && fsutil.Exists(tree.Tree.Dir+"/small"), true)
	_, err = tree.Discard(ignored, keep)
	check(t, err)
	for _, name := range []string{"(generated)/a.o", "out/big", "small~1"} {
		equal(t, fsutil.Exists(keep+"/"+name), true)
	}
	equal(t, read(keep, "small"), "earlier")
	equal(t, fsutil.Exists(tree.Tree.Dir+"/out"), false)
	same(t, files(t, tree.Tree.Dir), "f")
}

func TestRetireMovesAnIgnoredTreeBeyondPathMax(t *testing.T) {
	t.Parallel()
	p := newProject(t, ".gitignore", "out/\n")
	root, err := os.OpenRoot(p.attempt("f", "work").Tree.Top)
	check(t, err)
	defer root.Close()
	bottom := "out" + strings.Repeat("/"+strings.Repeat("d", 199), 30)
	check(t, errors.Join(root.MkdirAll(bottom, 0o755), root.WriteFile(bottom+"/result", []byte("mine"), 0o644)))
	p.git("merge", "agentflow/t-1")
	done, err := p.retire("t-1")
	check(t, err)
	kept, err := os.OpenRoot(done.Ignored.Kept)
	check(t, err)
	defer kept.Close()
	result, err := kept.ReadFile(bottom + "/result")
	check(t, err)
	equal(t, string(result), "mine")
}

// after is a whole launch of a task with dependencies.
func (p *project) after(task string, dependsOn []string, pairs ...string) (*Task, error) {
	tree, err := p.try(task, dependsOn...)
	if err != nil {
		return nil, err
	}
	if err = tree.CheckDependencies(p.t.Context()); err == nil {
		write(p.t, tree.Tree.Dir, pairs...)
		commitAll(p.t, tree)
	}
	check(p.t, tree.Close(p.t.Context()))
	return tree, err
}

func TestAStackThatWasSquashedAsAWhole(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	p.attempt("f", "first")
	second, err := p.after("t-2", []string{"t-1"}, "f", "second")
	check(t, err)
	equal(t, second.Tree.Base, p.git("rev-parse", "agentflow/t-1"))
	p.git("merge", "--squash", "agentflow/t-2")
	head := p.commit()
	_, err = p.retire("t-2")
	check(t, err)
	third, err := p.after("t-3", []string{"t-1", "t-2"})
	check(t, err)
	equal(t, third.Tree.Base, head)
	_, err = p.retire("t-1")
	check(t, err)
}

func TestUnmergedWorkMustHoldRetiredWorkToo(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	p.attempt("f", "first")
	_, err := p.after("t-2", nil, "g", "second")
	check(t, err)
	p.git("merge", "agentflow/t-2")
	_, err = p.retire("t-2")
	check(t, err)
	only, err := p.after("t-3", []string{"t-1"})
	check(t, err)
	equal(t, only.Tree.Changed("f"), true) // So the checkout's version is not lent over it.
	both, err := p.after("t-3", []string{"t-1", "t-2"})
	check(t, err)
	equal(t, p.git("log", "-1", "--format=%P", both.Tree.Base), p.git("rev-parse", "HEAD")+" "+p.git("rev-parse", "agentflow/t-1"))
}

func TestADependencyThatWasAddedAfterAnAttempt(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	p.attempt("f", "first")
	tree, err := p.after("t-2", nil, "g", "second")
	check(t, err)
	_, err = p.after("t-2", []string{"t-1"})
	wantCode(t, err, "dependencies-diverge")
	equal(t, finding.From(err)[0].Next, "run: git -C "+tree.Tree.Top+" merge agentflow/t-1; then launch again")
	testenv.Git(t, tree.Tree.Top, "merge", "agentflow/t-1")
	tree, err = p.after("t-2", []string{"t-1"})
	check(t, err)
	same(t, tree.Tree.folder.tip.files.Differences(tree.Tree.base.files), "g")
}
