package worktree

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workspace/hiding"
)

const nineLines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

// branch makes a task's branch from HEAD. Each step is "git ARGS", or a file's name and its text after "=".
func (p *project) branch(id string, steps ...string) {
	p.t.Helper()
	p.git("switch", "--create", branchPrefix+id)
	for _, step := range steps {
		if args, isGit := strings.CutPrefix(step, "git "); isGit {
			p.git(strings.Fields(args)...)
		} else {
			name, text, _ := strings.Cut(step, "=")
			write(p.t, p.top, name, text)
		}
	}
	p.commit()
	p.git("switch", "main")
}

// joined opens the task j, which depends on the others.
func (p *project) joined(dependsOn ...string) *Task {
	p.t.Helper()
	tree, err := p.try("j", dependsOn...)
	check(p.t, err)
	p.t.Cleanup(func() { check(p.t, tree.Close(p.t.Context())) })
	return tree
}

func unresolved(t *testing.T, tree *Task) []string {
	t.Helper()
	commitAll(t, tree)
	rels, err := tree.Unresolved(t.Context())
	check(t, err)
	return rels
}

func TestAJoinMergesOnlyTheLatestWork(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	all := []string{"top", "left", "right", "alone"}
	for i, dependsOn := range [][]string{nil, {"top"}, {"top"}, nil} {
		_, err := p.after(all[i], dependsOn, all[i], "x")
		check(t, err)
	}
	one := p.joined("top", "left")
	equal(t, one.From, "agentflow/left")
	check(t, one.Close(t.Context()))

	tree := p.joined(all...)
	same(t, tree.slot.record.Join.names(), "agentflow/alone", "agentflow/left", "agentflow/right")
	same(t, files(t, tree.Tree.Dir), append(all, "f")...)
	equal(t, tree.Tree.Changed("right"), true)
	write(t, tree.Tree.Dir, "own", "x")
	same(t, commitAll(t, tree), "own")
	check(t, tree.Close(t.Context()))

	// A squash of the join holds all of them, even after they are retired one by one.
	p.git("merge", "--squash", "agentflow/j")
	p.commit()
	for _, id := range append([]string{"j"}, all...) {
		_, err := p.retire(id)
		check(t, err)
	}
}

func TestAJoinIsTheSameCommitWhenItIsMadeAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	p.branch("a", "f=a\n")
	p.branch("b", "f=b\n")
	first, err := p.try("j", "a", "b")
	check(t, err)
	crash(t, first.slot)
	check(t, os.RemoveAll(first.Tree.Top))
	again := p.joined("b", "a")
	equal(t, again.Tree.Base, first.Tree.Base)
	// The commit does not have the time at which it was made.
	equal(t, p.git("log", "-1", "--format=%at %ct", again.Tree.Base), p.git("log", "-1", "--format=%ct %ct", "agentflow/b"))
	write(t, again.Tree.Dir, "other", "x")
	commitAll(t, again)
	crash(t, again.slot)
	// Recovery knows no dependencies.
	same(t, unresolved(t, p.joined()), "f")
}

func TestAJoinTakesInACorrection(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	_, err := p.after("a", nil, "a", "first")
	check(t, err)
	_, err = p.after("b", []string{"a"}, "b", "x")
	check(t, err)
	fix, err := p.request(Request{Task: "fix", Series: task.Series{ID: "a"}})
	check(t, err)
	write(t, fix.Tree.Dir, "a", "corrected")
	commitAll(t, fix)
	check(t, fix.Close(t.Context()))
	tree := p.joined("a", "b")
	equal(t, read(tree.Tree.Dir, "a")+read(tree.Tree.Dir, "b"), "correctedx")
}

func TestWorkThatIsMergedIntoAJoinLaterIsNotTheTasks(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	p.branch("a", "f=a\n")
	p.branch("b", "f=b\n", "b=b")
	first, err := p.after("j", []string{"a", "b"}, "f", "both\n")
	check(t, err)
	p.git("switch", "agentflow/a")
	p.commit("fix", "x")
	p.git("switch", "main")
	_, err = p.after("j", []string{"a", "b"})
	wantCode(t, err, "dependencies-diverge")
	testenv.Git(t, first.Tree.Top, "merge", "agentflow/a")

	tree := p.joined("a", "b")
	check(t, tree.CheckDependencies(t.Context()))
	same(t, commitAll(t, tree), "f")
	same(t, unresolved(t, tree))
	equal(t, status(t, tree), "")
	tip := p.git("rev-parse", "agentflow/j")
	check(t, tree.Close(t.Context()))
	equal(t, p.joined("a", "b").Tree.Base, tree.Tree.Base)
	equal(t, p.git("rev-parse", "agentflow/j"), tip)
}

func TestEveryKindOfConflictStaysUntilItIsResolved(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		a, b, c []string
		want    string
	}{
		"text":                    {a: []string{"d/f=a"}, b: []string{"d/f=b"}, want: "d/f"},
		"both add":                {a: []string{"n=a"}, b: []string{"n=b"}, want: "n"},
		"binary":                  {a: []string{"d/f=a\x00"}, b: []string{"d/f=b\x00"}, want: "d/f"},
		"link":                    {a: []string{"n=-> a"}, b: []string{"n=-> b"}, want: "n"},
		"change and delete":       {a: []string{"d/f=a"}, b: []string{"git rm d/f"}, want: "d/f"},
		"rename and delete":       {a: []string{"git mv d/f n"}, b: []string{"git rm d/f"}, want: "n"},
		"two renames":             {a: []string{"git mv d/f n"}, b: []string{"git mv d/f o"}, want: "n o"},
		"add to a renamed folder": {a: []string{"git mv d e"}, b: []string{"d/n=b"}, want: "e/n"},
		"three sides":             {a: []string{"d/f=a"}, b: []string{"d/f=b"}, c: []string{"d/f=c"}, want: "d/f"},
		"renamed by a third":      {a: []string{"d/f=a\x00"}, b: []string{"git rm d/f"}, c: []string{"git mv d/f n"}, want: "n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "d/f", nineLines, "manual", "<<<<<<< HEAD\n=======\n>>>>>>> topic\n")
			p.branch("a", c.a...)
			p.branch("b", c.b...)
			if c.c != nil {
				p.branch("c", c.c...)
			}
			tree, want := p.joined("a", "b", "c"), strings.Fields(c.want)
			same(t, unresolved(t, tree), want...)
			dir, err := tree.WriteSide(t.Context(), tree.Sides()[0], t.TempDir())
			check(t, err)
			if name, text, writes := strings.Cut(c.a[0], "="); writes {
				equal(t, read(dir, name), text)
			}
			for _, rel := range want {
				write(t, tree.Tree.Dir, rel, "resolved", "manual", "<<<<<<< HEAD\n=======\n>>>>>>> other\n")
			}
			same(t, unresolved(t, tree))
		})
	}
}

func TestMarkersThatWereMovedOrHalfRemovedStillCount(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "Title\n=======\n"+nineLines)
	p.branch("a", "f=Title\n=======\na\n")
	p.branch("b", "f=Title\nb\n")
	tree := p.joined("a", "b")
	check(t, os.Rename(filepath.Join(tree.Tree.Dir, "f"), filepath.Join(tree.Tree.Dir, "g")))
	same(t, unresolved(t, tree), "g")
	write(t, tree.Tree.Dir, "g", "", "f", "Title\n=======\na\n=======\nb\n")
	same(t, unresolved(t, tree), "f")
	write(t, tree.Tree.Dir, "f", "Title\n=======\na\nb\n")
	same(t, unresolved(t, tree))
}

func TestWhatIsLeftOfANoteStillCounts(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	p.branch("a", "f=Title\n=======\n")
	p.branch("b", "git rm f")
	tree := p.joined("a", "b")
	for line := range strings.Lines(read(tree.Tree.Dir, "f")) {
		write(t, tree.Tree.Dir, "f", line)
		same(t, unresolved(t, tree), "f")
	}
	write(t, tree.Tree.Dir, "f", "Title\n=======\n")
	same(t, unresolved(t, tree))
}

func TestAnUnderlineDoesNotExcuseADivider(t *testing.T) {
	t.Parallel()
	const title, usage = "Title\n=======\n" + nineLines, "Usage\n=======\n"
	for name, c := range map[string]struct{ old, a, b, resolved string }{
		"both keep it":    {title, title + "a\n", title + "b\n", title + "a\nb\n"},
		"both add it":     {"", title + "a\n", title + "b\n", title + "a\nb\n"},
		"each adds one":   {nineLines, title + "a\n", nineLines + usage, title + "a\n" + usage},
		"one has lost it": {title, title + "a\n", nineLines + "b\n", nineLines + "a\nb\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "f", c.old)
			p.branch("a", "f="+c.a)
			p.branch("b", "f="+c.b)
			tree := p.joined("a", "b")
			write(t, tree.Tree.Dir, "f", strings.Replace(c.resolved, "a\n", "a\n=======\n", 1))
			same(t, unresolved(t, tree), "f")
			write(t, tree.Tree.Dir, "f", c.resolved)
			same(t, unresolved(t, tree))
		})
	}
}

func TestAConflictInNoFileIsRefusedBesideAnyOther(t *testing.T) {
	t.Parallel()
	p := newProject(t, "d/a", "a"+nineLines, "d/b", "b", "f", "old")
	p.branch("splits", "git rm -r d", "x/a=a"+nineLines, "y/b=b", "f=a")
	p.branch("edits", "f=b")
	p.branch("adds", "d/new=new")
	p.branch("both", "d/new=new", "f=b")
	for _, other := range []string{"adds", "both"} {
		_, err := p.try("j", "splits", other)
		wantProblem(t, err, "dependencies-diverge", "no file can show")
	}
	same(t, p.joined("splits", "edits").Conflicted(), "f")
}

func TestAJoinInASparseOrShallowClone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ flag, refusal string }{
		"sparse":               {"--sparse", ""},
		"shallow":              {"--depth=2", ""},
		"cut off at the sides": {"--depth=1", "shallow clone"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			origin := newProject(t, "d/text", "old", "d/binary", "old", "unused/f", "old")
			origin.commit("second", "x")
			origin.branch("a", "d/text=a", "d/binary=a\x00")
			origin.branch("b", "d/text=b", "d/binary=b\x00")
			p := &project{t: t, top: t.TempDir(), state: t.TempDir()}
			p.workspace = p.top
			p.git("clone", c.flag, "--no-single-branch", "file://"+origin.top, ".")
			p.git("branch", "agentflow/a", "origin/agentflow/a")
			p.git("branch", "agentflow/b", "origin/agentflow/b")
			if c.refusal != "" {
				_, err := p.try("j", "a", "b")
				wantProblem(t, err, "dependencies-diverge", c.refusal)
				equal(t, finding.From(err)[0].Next, "run: git fetch --unshallow; then launch again")
				p.git("fetch", "--unshallow")
			}
			tree := p.joined("a", "b")
			same(t, unresolved(t, tree), "d/binary", "d/text")
			dir, err := tree.WriteSide(t.Context(), tree.Sides()[1], t.TempDir())
			check(t, err)
			equal(t, read(dir, "d/text"), "b")
			write(t, tree.Tree.Dir, "d/text", "ab", "d/binary", "ab")
			same(t, unresolved(t, tree))
			same(t, commitAll(t, tree), "d/binary", "d/text")
		})
	}
}

func TestAJoinThatCannotBeSignedIsRefused(t *testing.T) {
	p, keys := newProject(t, "f", "old"), t.TempDir()
	p.branch("a", "a=a")
	p.branch("b", "b=b")
	script := "#!/bin/sh\nfor file; do :; done\ncp '" + keys + "/unlocked' \"$file.sig\"\n"
	check(t, os.WriteFile(filepath.Join(keys, "sign"), []byte(script), 0o755))
	p.git("config", "gpg.ssh.program", filepath.Join(keys, "sign"))
	p.git("config", "commit.gpgSign", "true")
	p.git("config", "gpg.format", "ssh")
	p.git("config", "user.signingKey", filepath.Join(keys, "key"))
	_, err := p.try("j", "a", "b")
	wantProblem(t, err, "signer-unusable", "cannot be signed")
	same(t, p.traces(), "refs/heads/agentflow/a", "refs/heads/agentflow/b")
	write(t, keys, "unlocked", "SSH SIGNATURE\n")
	equal(t, strings.Contains(p.git("cat-file", "commit", p.joined("a", "b").Tree.Base), "SSH SIGNATURE"), true)
}

func TestAJoinShowsNothingThatIsHidden(t *testing.T) {
	t.Parallel()
	const conflicts, renames = "conflicts in files that are hidden", "another name"
	for name, c := range map[string]struct {
		a, b []string
		want string
	}{
		"a clean merge":         {[]string{"w/d/a.key=a" + nineLines}, []string{"w/d/a.key=" + nineLines + "b"}, ""},
		"by name":               {[]string{"w/d/a.key=a"}, []string{"w/d/a.key=b"}, conflicts},
		"by one side's text":    {[]string{"w/f=a"}, []string{"w/f=PRIVATE"}, conflicts},
		"outside":               {[]string{"out=a"}, []string{"out=b"}, conflicts},
		"an edit and a rename":  {[]string{"w/d/a.key=" + nineLines + "secret"}, []string{"git mv w/d/a.key w/n"}, renames},
		"a folder in its way":   {[]string{"w/n.key=secret"}, []string{"w/n.key/f=b"}, renames},
		"moved in from outside": {[]string{"out=out\n" + nineLines + "secret"}, []string{"git mv out w/n"}, renames},
		"no longer recognised":  {[]string{"w/p=PRIVATE\n" + nineLines + "secret"}, []string{"w/p=" + nineLines}, "would show the content"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "w/d/a.key", nineLines, "w/f", "", "w/p", "PRIVATE\n"+nineLines, "out", "out\n"+nineLines)
			p.workspace = filepath.Join(p.top, "w")
			p.branch("a", c.a...)
			p.branch("b", c.b...)
			if c.want == "" {
				p.joined("a", "b")
				return
			}
			_, err := p.try("j", "a", "b")
			wantProblem(t, err, "dependencies-diverge", c.want)
			equal(t, strings.HasSuffix(finding.From(err)[0].Next, "git merge agentflow/a; git merge agentflow/b; then launch again"), true)
			same(t, p.traces(), "refs/heads/agentflow/a", "refs/heads/agentflow/b")
			p.git("merge", "agentflow/a")
			p.git("merge", "--strategy=ours", "agentflow/b")
			equal(t, p.joined("a", "b").Tree.Base, p.git("rev-parse", "HEAD"))
		})
	}
}

func TestAJoinRunsNoProgramAndLeavesTheCheckoutAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", nineLines, "g", nineLines, ".gitattributes", "f merge=mine\ng filter=mine\n")
	p.branch("a", "f=a"+nineLines, "g=a"+nineLines)
	p.branch("b", "f="+nineLines+"b", "g="+nineLines+"b")
	write(t, p.top, "staged", "x")
	p.git("add", "staged")
	log := t.TempDir()
	record := func(name string) string { return "touch " + filepath.Join(log, name) }
	p.git("config", "merge.mine.driver", record("driver"))
	p.git("config", "merge.renormalize", "true")
	p.git("config", "filter.mine.clean", record("filter")+"; cat")
	check(t, os.MkdirAll(filepath.Join(p.top, ".git/hooks"), 0o755))
	check(t, os.WriteFile(filepath.Join(p.top, ".git/hooks/reference-transaction"), []byte("#!/bin/sh\n"+record("hook")), 0o755))
	checkout := func() string {
		return read(p.top, ".git/index") + read(p.top, "f") + p.git("rev-parse", "main", "agentflow/a", "agentflow/b")
	}
	before := checkout()

	tree := p.joined("a", "b")
	same(t, tree.Conflicted(), "f")
	equal(t, read(tree.Tree.Dir, "g"), "a"+nineLines+"b")
	same(t, files(t, log))
	equal(t, checkout(), before)

	// The user's own merge runs them all.
	other := filepath.Join(t.TempDir(), "other")
	p.git("worktree", "add", "--detach", other, "agentflow/a")
	testenv.Git(t, other, "-c", "core.hooksPath="+filepath.Join(p.top, ".git/hooks"), "merge", "agentflow/b")
	same(t, files(t, log), "driver", "filter", "hook")
}

func TestAnOldGitLeavesTheMergeToAPerson(t *testing.T) {
	p := newProject(t, "f", "old")
	p.branch("a", "a=a")
	p.branch("b", "b=b")
	p.branch("deletes", "git rm f")
	p.branch("renames", "git mv f g")
	bin := t.TempDir()
	script := "#!/bin/sh\n[ \"$1\" != merge-tree ] || exit 129\nexec " + testenv.Tool(t, "git") + " \"$@\"\n"
	check(t, os.WriteFile(filepath.Join(bin, "git"), []byte(script), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	_, err := p.try("j", "a", "b")
	wantProblem(t, err, "dependencies-diverge", "too old")
	equal(t, strings.HasPrefix(finding.From(err)[0].Next, "install Git 2.39 or newer; or review"), true)
	// Only a merge can tell that the second does not contain the first.
	_, err = p.try("j", "deletes", "renames")
	wantProblem(t, err, "dependencies-diverge", "too old")
}

func TestAJoinsHideRulesLearnThatALargeFileGoesOn(t *testing.T) {
	t.Parallel()
	p := newProject(t, "f", "old")
	large := strings.Repeat("x\n", hiding.MaxContent)
	p.branch("a", "f=a\n"+large)
	p.branch("b", "f=b\n"+large)
	tree := p.joined("a", "b")
	tree.screen.hides = func(_ string, content func() ([]byte, error)) bool {
		data, err := content()
		check(t, err)
		return len(data) > hiding.MaxContent
	}
	equal(t, tree.screen.hidden(t.Context(), "f", tree.Tree.folder.tip.files), true)
}
