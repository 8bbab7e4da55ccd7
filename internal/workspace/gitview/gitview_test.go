package gitview

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/git"
	"agentflow/internal/testkit/testenv"
)

func TestNoRouteLeadsToHiddenContent(t *testing.T) {
	t.Parallel()
	for name, plant := range map[string]func(r *repo){
		"committed":  func(r *repo) { r.commit("dir/.env", secret) },
		"by content": func(r *repo) { r.commit("key.pem", "PRIVATE "+secret); r.commit("key.pem", "certificate") },
		"deleted":    func(r *repo) { r.commit(".env", secret); r.git("rm", "-q", ".env"); r.commit() },
		"staged":     func(r *repo) { r.write(".env", secret); r.git("add", ".env") },
		"stashed":    func(r *repo) { r.write("notes", secret); r.git("stash", "-q", "-u") },
		"unreachable": func(r *repo) {
			r.commit("notes", secret)
			r.git("reset", "-q", "--hard", "HEAD~")
			r.git("repack", "-adkq")
		},
		"amended after a launch": func(r *repo) {
			r.commit("notes", secret)
			r.uncheckedView()
			r.write("notes", "clean")
			r.git("commit", "-qa", "--amend", "--no-edit")
		},
		"unstaged after a launch": func(r *repo) {
			r.write("notes", secret)
			r.git("add", "notes")
			r.uncheckedView()
			r.git("rm", "-qf", "notes")
		},
		"a tool's own ref": func(r *repo) {
			r.commit("notes", secret)
			r.git("update-ref", "refs/checkpoints/1", "HEAD")
			r.git("reset", "-q", "--hard", "HEAD~")
		},
		"another worktree's HEAD": func(r *repo) {
			other := &repo{t: r.t, top: tempDir(r.t)}
			r.git("worktree", "add", "-q", "--detach", other.top)
			other.commit("notes", secret)
		},
		"a tag of a blob": func(r *repo) { r.write("k", secret); r.git("tag", "-am", "k", "k", r.git("hash-object", "-w", "k")) },
		"a note":          func(r *repo) { r.commit(".env", secret); r.git("notes", "add", "-C", "HEAD:.env") },
		"added by a merge": func(r *repo) {
			r.git("switch", "-qc", "side")
			r.commit("b", "b")
			r.git("switch", "-q", "main")
			r.git("merge", "-q", "--no-ff", "--no-commit", "side")
			r.commit(".env", secret)
		},
		"renamed to a hidden name after a launch": func(r *repo) {
			r.commit("notes", secret)
			r.uncheckedView()
			r.git("mv", "notes", ".env")
		},
		"moved to an untracked hidden file": func(r *repo) {
			r.commit("notes", secret)
			r.uncheckedView()
			testenv.Check(r.t, os.Rename(r.top+"/notes", r.top+"/.env"))
			r.change = hiding(".env")
		},
		"an earlier version of a file that got a hidden name": func(r *repo) {
			r.commit("notes", secret)
			r.commit("notes", secret+" and more")
			r.git("mv", "notes", ".env")
			r.commit()
		},
		"renamed to a hidden name and edited in one commit": func(r *repo) {
			r.commit("notes", "KEY="+secret)
			r.commit("notes", "KEY="+secret+" PORT=80")
			r.uncheckedView()
			r.git("mv", "notes", ".env")
			r.commit(".env", "export KEY='"+secret+"'\n"+strings.Repeat("OTHER=setting\n", 20))
		},
		"moved and given new content that is hidden": func(r *repo) {
			r.commit("old/key.pem", secret)
			r.git("mv", "old", "new")
			r.commit("new/key.pem", "PRIVATE")
		},
		"copied from a hidden name": func(r *repo) { r.commit(".env", secret, "copy", secret); r.write("copy", "clean") },
		"a copy that was cleaned after a launch": func(r *repo) {
			r.commit(".env", secret, "copy", secret)
			r.uncheckedView()
			r.write("copy", "clean")
		},
		"hidden by the sandbox after a launch": func(r *repo) {
			r.commit("Private/a", secret+"1")
			r.commit("Private/a", secret+"2")
			r.uncheckedView()
			r.change = hiding("private")
		},
		"beside a sub-folder": func(r *repo) { r.commit("app/a", "a", "apple/pay", secret); r.change = within("app") },
		"moved out of a sub-folder": func(r *repo) {
			r.commit("app/a", "a", "app/pay", secret)
			r.git("mv", "app/pay", "pay")
			r.commit()
			r.change = within("app")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRepo(t)
			r.commit("a", "plain")
			plant(r)
			r.wantInRepo()
			v := r.view()
			v.git("log", "-p", "--all", "--stat")
			v.agrees("log --format=%H --branches")
		})
	}
}

func TestHarmlessContentIsShown(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("app/.env", "PORT=80", "app/.env.example", "PORT=80", "app/ca.pem", "certificate", "app/LICENSE", "free", "LICENSE", "free",
		"lib/moved", "moved in", ".gitattributes", "*.bin binary")
	r.git("mv", "lib/moved", "app/moved")
	r.commit("app/LICENSE", "changed")
	r.change = func(s *Source) { s.Prefix, s.Hidden = "app", []string{"app/.env"} }
	r.view().agrees("show HEAD:app/.env.example", "show HEAD:app/ca.pem", "show HEAD~:app/LICENSE", "show HEAD:app/moved", "show HEAD:.gitattributes")
}

func TestAFileRemovedBesideAHiddenOneIsShown(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("main.py", "import os\nprint(os.environ['KEY'])\n", "empty", "", "example", "KEY=\n")
	r.git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",lib")
	r.git("commit", "-qm", "a submodule")
	r.git("rm", "-q", "main.py", "empty")
	r.git("mv", "example", "sample")
	r.commit(".env", "KEY="+secret)
	r.view().agrees("log -p -- main.py empty example sample")
}

func TestAnEmptyHiddenFileHidesNothingElse(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit(".env", "", "a", "")
	r.write("a", "changed")
	r.view().agrees("diff")
}

// everyday are the commands that must answer as they do outside.
var everyday = []string{
	"status", "diff", "diff --cached", "log --all --decorate --format=fuller", "log -p -- a", "blame HEAD -- a", "grep -n line",
	"for-each-ref", "describe --always",
}

func TestEveryKindOfRepository(t *testing.T) {
	t.Parallel()
	clone := func(flags ...string) func(r *repo) {
		return func(r *repo) {
			r.git("config", "uploadpack.allowFilter", "true")
			from, to := r.top, tempDir(r.t)
			if !slices.Contains(flags, "--shared") {
				from = "file://" + from
			}
			r.git(slices.Concat([]string{"clone", "-q"}, flags, []string{from, to})...)
			r.top = to
		}
	}
	for name, c := range map[string]struct {
		init   []string
		become func(r *repo)
		// partial is set if the repository lacks old files, which only git outside can fetch.
		partial bool
	}{
		"plain":           {},
		"SHA-256":         {init: []string{"--object-format=sha256"}},
		"packed":          {become: func(r *repo) { r.git("gc", "-q", "--aggressive") }},
		"detached":        {become: func(r *repo) { r.git("switch", "-q", "--detach") }},
		"split index":     {become: func(r *repo) { r.git("config", "core.splitIndex", "true"); r.git("update-index", "--split-index") }},
		"index version 4": {become: func(r *repo) { r.git("update-index", "--index-version", "4") }},
		"shallow":         {become: clone("--depth=1")},
		"alternates":      {become: clone("--shared")},
		"partial":         {become: clone("--filter=blob:none"), partial: true},
		"linked worktree": {become: func(r *repo) { to := tempDir(r.t); r.git("worktree", "add", "-qb", "linked", to); r.top = to }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRepo(t, c.init...)
			r.commit("a", "line 1\n", ".env", strings.Repeat("A=b\n", 50)+secret, "dir/b", "b")
			r.commit(".env", strings.Repeat("A=b\n", 50)+secret+"2")
			r.git("tag", "-am", "first", "v1")
			r.commit("a", "line 1\nline 2\n")
			r.git("notes", "add", "-m", "a note")
			if c.become != nil {
				c.become(r)
			}
			r.write("staged", "line", "untracked", "")
			r.git("add", "staged")
			r.write("a", "line 1\nline 2\nline 3\n")
			r.change = hiding(".env")
			v := r.view()
			v.agrees(slices.DeleteFunc(slices.Clone(everyday), func(command string) bool { return c.partial && strings.HasSuffix(command, "-- a") })...)

			before := r.git("for-each-ref")
			for _, command := range []string{"stash -q", "stash pop -q", "switch -qc side", "mv dir moved", "add -A", "commit -qm side", "checkout -q -", "merge -q --no-ff -m merge side"} {
				v.git(strings.Fields(command)...)
			}
			if readText(r.top+"/moved/b") != "b" || !strings.HasSuffix(readText(r.top+"/.env"), secret+"2") || r.git("for-each-ref") != before {
				t.Error("the worker's commands changed the wrong things")
			}
		})
	}
}

func TestASparseIndex(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "line", "in/b", "b", "out/c", "c", "out/.env", secret)
	r.git("sparse-checkout", "set", "--sparse-index", "in")
	r.write("in/b", "changed")
	v := r.view()
	v.agrees("status --short", "diff", "show HEAD:out/c")
	v.git("commit", "-qam", "work")
	if got := v.git("show", "--name-only", "--format="); got != "in/b" {
		t.Errorf("the commit changed %q", got)
	}
}

func TestBeforeTheFirstCommit(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.view().agrees("status")
	r.write("a", "line", ".env", secret)
	r.git("add", "-A")
	v := r.view()
	v.agrees("status", "diff --cached -- a")
	v.git("commit", "-qm", "first")
}

func TestAnUnfinishedMerge(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "base")
	r.git("switch", "-qc", "side")
	r.commit("a", "side", ".env", secret)
	r.git("switch", "-q", "main")
	r.commit("a", "main", ".env", secret+"2")
	r.git("-c", "alias.try=!git merge side; true", "try")
	r.git("branch", "-D", "side")
	r.view().agrees("status", "diff -- a", "log --format=%H MERGE_HEAD")
}

func TestAnUnfinishedMergeKeepsItsMessage(t *testing.T) {
	t.Parallel()
	for flag, file := range map[string]string{"--no-ff": "MERGE_MSG", "--squash": "SQUASH_MSG"} {
		r := newRepo(t)
		r.commit("a", "base")
		r.git("switch", "-qc", "side")
		r.commit("a", "side")
		r.git("switch", "-q", "main")
		r.git("merge", "-q", "--no-commit", flag, "side")
		r.view()
		r.write(".git/"+file, "Merge 'side' of https://me:"+secret+"@example.test/app\n\nSee main.go:12.\n")
		v := r.view()
		v.git("commit", "-q", "--no-edit")
		if got := strings.TrimSpace(v.git("log", "-1", "--format=%s|%b")); got != "Merge 'side' of https://example.test/app|See main.go:12." {
			t.Errorf("%s: the message is %q", flag, got)
		}
	}
}

func TestCommitsThatNoRefLeadsTo(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "base")
	r.commit("a", "reviewed", ".env", secret)
	id := r.git("rev-parse", "HEAD")
	r.git("reset", "-q", "--hard", "HEAD~")
	r.change = func(s *Source) { s.Commits = []string{id, strings.Repeat("1", 40), "", "--all"} }
	r.view().agrees("show " + id + ":a")
}

func TestHiddenFilesAreLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("app/a", "a", "app/.env", secret, "other/b", "b")
	const odd = "app/[k]ey *\n"
	r.write("app/.env", "", odd, secret, "app/new", "", "beside", secret)
	testenv.Check(t, os.RemoveAll(r.top+"/other"))
	r.change = func(s *Source) { s.Prefix, s.Hidden = "app", []string{"app/.env", odd} }
	v := r.view()
	v.git("add", "-A")
	if got := v.git("status", "--short"); got != "A  app/new" {
		t.Errorf("the status is %q", got)
	}
}

func TestAVeryLargeHistoryIsShallow(t *testing.T) {
	limits := sizeLimits
	t.Cleanup(func() { sizeLimits = limits })
	sizeLimits.commits, sizeLimits.keptCommits = 5, 3
	r := newRepo(t)
	r.importCommits("main", 8)
	r.git("tag", "old", "main~6")
	r.git("reset", "-q", "--hard")
	for _, want := range []string{"3", "4"} {
		v := r.view()
		if got := v.git("rev-list", "--count", "--all"); got != want || v.Since.IsZero() {
			t.Errorf("the view has %s commits since %v, want %s", got, v.Since, want)
		}
		v.git("log", "-p")
		v.agrees("status", "show HEAD:file0")
		r.commit()
	}
	r.git("switch", "-q", "--detach", "old")
	r.view().agrees("status --short", "show HEAD:file0")
}

func TestBareRepositories(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "a")
	r.git("clone", "-q", "--bare", ".", ".git/plain")
	r.git("clone", "-q", "--bare", "-c", "http.extraHeader="+secret, ".", ".git/login")
	r.commit(".env", secret)
	r.git("clone", "-q", "--bare", ".", ".git/hidden")
	for name, harmless := range map[string]bool{"plain": true, "login": false, "hidden": false} {
		r.change = func(s *Source) { s.Repo = git.BareAt(r.top + "/.git/" + name) }
		if v := r.view(); v.git("show", "HEAD:a") != "a" || v.Harmless != harmless {
			t.Errorf("%s: got %+v", name, v.View)
		}
	}
}

func TestARepositoryCannotBorrowHiddenContent(t *testing.T) {
	t.Parallel()
	victim := newRepo(t)
	victim.commit(".env", secret)
	id := victim.git("rev-parse", "HEAD:.env")
	for name, borrow := range map[string]func(r *repo){
		"alternates": func(r *repo) { r.write(".git/objects/info/alternates", victim.top+"/.git/objects\n") },
		"a link": func(r *repo) {
			testenv.Check(t, os.Symlink(victim.top+"/.git/objects/"+id[:2], r.top+"/.git/objects/"+id[:2]))
		},
	} {
		r := newRepo(t)
		borrow(r)
		r.git("update-index", "--add", "--cacheinfo", "100644,"+id+",harmless")
		if !r.uncheckedView().holds(secret) {
			t.Errorf("%s: the control failed", name)
		}
		r.change = func(s *Source) { s.Untrusted = true }
		if _, err := Make(t.Context(), r.cache, r.source(), newTarget(t)); err == nil || !strings.Contains(err.Error(), "borrows") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAWorkersStashIsSaved(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "base")
	v := r.view()
	r.write("a", "popped")
	v.git("stash", "-q")
	v.git("stash", "pop", "-q")
	v.git("commit", "-qam", "on main")
	if work := ReadWork(v.GitDir); !work.Committed || work.Aside != nil {
		t.Fatalf("got %+v", work)
	}
	v.git("switch", "-qc", "side")
	r.write("a", "on a branch")
	v.git("commit", "-qam", "aside")
	v.git("switch", "-q", "main")
	r.write("a", "stashed")
	v.git("stash", "-q")

	work, kept := ReadWork(v.GitDir), tempDir(t)
	testenv.Check(t, os.Symlink(r.top+"/a", v.GitDir+"/objects/link.pack"))
	testenv.Check(t, SaveObjects(v.GitDir, kept))
	if other, _ := filepath.Glob(kept + "/???*"); other != nil {
		t.Errorf("more than objects were kept: %q", other)
	}
	r.write(".git/objects/info/alternates", kept+"\n")
	var found []string
	for _, id := range work.Aside {
		found = append(found, r.git("show", id+":a"))
	}
	if !slices.Equal(found, []string{"stashed", "on a branch"}) {
		t.Errorf("found %q", found)
	}
}
