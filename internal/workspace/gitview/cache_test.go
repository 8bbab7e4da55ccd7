package gitview

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/testkit/testenv"
)

// importCommits makes a branch of n commits, one second apart. Each writes a file, and the secret to .env.
func (r *repo) importCommits(branch string, n int) {
	r.t.Helper()
	var stream strings.Builder
	for i := range n {
		fmt.Fprintf(&stream, "commit refs/heads/%s\ncommitter a <a@example.test> %d +0000\ndata 0\n", branch, 1_000_000_000+i)
		fmt.Fprintf(&stream, "M 644 inline file%d\ndata <<END\n%d\nEND\nM 644 inline .env\ndata <<END\n%s %d\nEND\n", i%10, i, secret, i)
	}
	r.write(".git/import", stream.String())
	r.git("-c", "alias.import=!git fast-import --quiet <.git/import", "import")
}

// interceptGit puts a script before git on PATH. The script ends by running git.
func interceptGit(t *testing.T, script string) {
	t.Helper()
	bin := t.TempDir()
	testenv.Check(t, os.WriteFile(bin+"/git", []byte("#!/bin/sh\n"+script+"\nexec "+ui.Word(testenv.Tool(t, "git"))+` "$@"`+"\n"), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
}

func TestGitRunsOnlyAfterAChange(t *testing.T) {
	r := newRepo(t)
	r.commit("a", "1", ".env", secret)
	r.git("config", "include.path", "../extra.conf")
	log := filepath.Join(t.TempDir(), "log")
	interceptGit(t, `echo "$1" >>`+ui.Word(log))
	runsGit := func() bool {
		testenv.Check(t, os.WriteFile(log, nil, 0o600))
		r.uncheckedView()
		return readText(log) != ""
	}
	for _, step := range []struct {
		name   string
		change func()
		runs   bool
	}{
		{"at first", func() {}, true},
		{"with no change", func() {}, false},
		{"after an edit", func() { r.write("a", "2") }, false},
		{"after git status has noted new times", func() { r.write(".env", secret); r.git("update-index", "-q", "--force-write-index", "--refresh") }, false},
		{"after git add", func() { r.git("add", "a") }, true},
		{"after a commit", func() { r.commit() }, true},
		{"after a branch in a new folder", func() { r.git("branch", "x/y/z") }, true},
		{"after a branch in that folder", func() { r.git("branch", "x/y/w") }, true},
		{"after an included file is made", func() { r.write("extra.conf", "[core]\nautocrlf=input\n") }, true},
		{"after new ignore rules", func() { r.write(".git/info/exclude", "extra.conf\n") }, true},
		{"after a stash is dropped", func() { r.git("stash", "clear") }, false},
	} {
		step.change()
		if runsGit() != step.runs {
			t.Errorf("%s: git ran: %t", step.name, !step.runs)
		}
	}
	r.view().agrees("status", "for-each-ref", "config core.autocrlf")
}

func (v view) packs() []string {
	packs, _ := filepath.Glob(v.Objects + "/pack/*.pack")
	for i := range packs {
		packs[i] = filepath.Base(packs[i])
	}
	return packs
}

func TestOldHistoryIsPackedOnce(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.importCommits("main", 5*recentCommits)
	r.git("reset", "-q", "--hard")
	r.view()
	c := cache{filepath.Join(r.cache, digest(format, r.top+"/.git", ".", ""))}
	h, err := c.loadHistory()
	testenv.Check(t, err)
	oldest := h.Layers[0].Pack + ".pack"
	r.git("commit", "-q", "--amend", "-m", "amended")
	for i := range 2 * maxLayers {
		packs := r.uncheckedView().packs()
		if cached, _ := filepath.Glob(c.packs() + "/*.pack"); !slices.Contains(packs, oldest) || len(cached) > maxLayers+1 {
			t.Fatalf("round %d: the view has %q and the cache %q; the oldest was %s", i, packs, cached, oldest)
		}
		r.commit("new", fmt.Sprint(i))
	}
	r.view().agrees("log --format=%H", "log -p -- new file3")
}

func TestADamagedCacheIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "line", ".env", secret)
	for _, pattern := range []string{"history.json", "snapshots/*/snapshot.json", "snapshots/*/index", "snapshots/*/config", "pack/*.pack", "pack/*.idx", "pack/*.list", "pack", "blanks"} {
		r.view()
		files, _ := filepath.Glob(r.cache + "/*/" + pattern)
		if len(files) == 0 {
			t.Fatalf("the cache has no %s", pattern)
		}
		for _, file := range files {
			testenv.Check(t, os.RemoveAll(file))
			if filepath.Base(file) != "pack" && filepath.Base(file) != "blanks" {
				testenv.Check(t, os.WriteFile(file, nil, 0o600)) // As after a power cut.
			}
		}
		v := r.view()
		v.agrees("status", "log -p -- a")
		v.git("log", "-p")
	}
}

func TestAFailureAtAnyStepLeavesAUsableCache(t *testing.T) {
	r := newRepo(t)
	counter := filepath.Join(t.TempDir(), "counter")
	interceptGit(t, `if [ -n "$GIT_DIR" ] && read n <`+ui.Word(counter)+`; then echo $((n-1)) >`+ui.Word(counter)+`; [ $n != 0 ] || { [ $1 != pack-objects ] || : >"$GIT_OBJECT_DIRECTORY/pack/tmp_pack"; kill -9 $$; }; fi`)
	for step := 0; ; step++ {
		r.commit("a", fmt.Sprint(step), ".env", fmt.Sprint(secret, step))
		testenv.Check(t, os.WriteFile(counter, fmt.Appendln(nil, step), 0o600))
		_, _ = Make(t.Context(), r.cache, r.source(), newTarget(t))
		if left, _ := filepath.Glob(r.cache + "/*/pack/tmp_*"); left != nil {
			t.Errorf("step %d left %q", step, left)
		}
		reached := strings.HasPrefix(readText(counter), "-")
		testenv.Check(t, os.WriteFile(counter, nil, 0o600))
		r.view().agrees("status", "log -p -- a")
		if !reached {
			if step < 8 {
				t.Fatalf("git ran only %d times", step)
			}
			return
		}
	}
}

func TestConcurrentViews(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "line", ".env", secret, "b", "b")
	views := make([]view, 4)
	var all sync.WaitGroup
	for i := range views {
		src := r.source()
		if i%2 == 0 {
			src.Hidden = []string{"b"} // This replaces the packs that the others use.
		}
		views[i] = view{Target: newTarget(t), of: r}
		all.Go(func() {
			if _, err := Make(t.Context(), r.cache, src, views[i].Target); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	for i, v := range views {
		if got := v.git("cat-file", "blob", "HEAD:b"); (got == "") != (i%2 == 0) || v.holds(secret) {
			t.Errorf("view %d has b as %q, or the secret", i, got)
		}
	}
}

func TestPruning(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	r.commit("a", "")
	linked := &repo{t: t, top: tempDir(t), cache: r.cache}
	r.git("worktree", "add", "-q", linked.top)
	linked.view()
	r.git("worktree", "remove", linked.top)
	for name, age := range map[string]time.Duration{"idle": maxIdle + time.Hour, "used": maxIdle - time.Hour} {
		testenv.Check(t, os.Mkdir(r.cache+"/"+name, 0o700))
		testenv.Check(t, os.Chtimes(r.cache+"/"+name, time.Time{}, time.Now().Add(-age)))
	}
	r.view()
	caches, _ := filepath.Glob(r.cache + "/*")
	snapshots, _ := filepath.Glob(r.cache + "/*/snapshots/*")
	if len(caches) != 2 || !slices.Contains(caches, r.cache+"/used") || len(snapshots) != 1 {
		t.Errorf("left: %q and %q", caches, snapshots)
	}
}

// TestRandomHistories checks after each random step that the cache holds all of the shown history and no more.
func TestRandomHistories(t *testing.T) {
	t.Parallel()
	r, random := newRepo(t), rand.New(rand.NewPCG(15, 1))
	r.commit("a", "0")
	for step := range 25 {
		text := fmt.Sprint(step)
		switch random.IntN(7) {
		case 0:
			r.git("switch", "-qC", fmt.Sprint("b", random.IntN(3)))
		case 1:
			r.write("a", text, "dir/.env", secret+text)
			r.git("add", "-A")
			r.git("commit", "-q", "--amend", "-m", text)
		case 2:
			r.git("merge", "-q", "-X", "ours", "--allow-unrelated-histories", "-m", text, "main")
		case 3:
			r.git("switch", "-q", "main")
			r.git("update-ref", "-d", fmt.Sprint("refs/heads/b", random.IntN(3)))
			r.git("-c", "gc.reflogExpire=now", "-c", "gc.reflogExpireUnreachable=now", "gc", "-q", "--prune=now")
		default:
			r.commit(fmt.Sprint("f", random.IntN(3)), text, ".env", secret+text)
		}
		v := r.view()
		v.agrees("log --branches -p -- :!*.env")
		stored := strings.Count(v.git("cat-file", "--batch-all-objects", "--batch-check=%(objecttype)"), "commit")
		if reachable := r.git("rev-list", "--count", "--branches"); fmt.Sprint(stored) != reachable {
			t.Fatalf("step %d: the view has %d commits, and the branches %s", step, stored, reachable)
		}
	}
}
