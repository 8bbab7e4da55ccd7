package inplace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/testkit/treetest"
	"agentflow/internal/workspace"
)

// stored returns the number of bytes that have been copied into the workspace's store.
func (r *testRun) stored() (bytes int64) {
	listing, err := os.ReadDir(storeDir(r.state, r.root))
	check(r.t, err)
	for _, d := range listing {
		if info, err := d.Info(); err == nil && d.Name() != indexName {
			bytes += info.Size()
		}
	}
	return bytes
}

const commitAll = "git init -q; git add -A; git commit -qm work; "

func TestAnUnchangedFileIsCopiedOnce(t *testing.T) {
	r := begin(t, roomy, "mkdir w/d other; echo 123 > w/small; echo 4567 > w/d/f; echo 8 > other/f; head -c 70000 /dev/zero > w/large")
	equal(t, r.stored(), "70009")
	for _, step := range []struct{ script, write, want string }{
		{"true", "w", "70009"}, {"touch w/small; mv w/large w/d/moved", "w", "70009"},
		{"true", "other", "70011"}, {"true", "w/d", "70011"}, {"true", ".", "70011"}, {"echo 9 > w/small", "w", "70013"},
	} {
		r.sh(step.script)
		r.boundary.Write = []string{step.write}
		r.again()
		equal(t, r.stored(), step.want)
	}
	before := tree(t, r.root)
	r.work("rm -r w/*")
	check(t, os.RemoveAll(storeDir(r.state, r.root)))
	equal(t, r.restore(), "[]")
	equal(t, tree(t, r.root), before)
}

// A snapshot also holds a link that stands where a folder above a write path should be.
func TestAnEntryAboveTheWritePathsIsReplaced(t *testing.T) {
	r := begin(t, roomy, "ln -s a above")
	r.boundary.Write = []string{"above/w"}
	r.again()
	r.sh("rm above; ln -s longer above")
	r.again()
	c := r.index.first()
	equal(t, c.ref, "longer")
	c.next()
	equal(t, c.valid, "false")
}

func TestCommittedFilesComeFromGitAndOutliveIt(t *testing.T) {
	for _, workspace := range []string{"", "/sub"} {
		r := begin(t, BackupLimit{}, "mkdir -p sub/w; echo committed | tee w/a sub/w/a; seq 30000 | tee w/large sub/w/large; "+commitAll)
		top := r.root
		r.root += workspace
		r.boundary.Root = r.root
		r.again()
		equal(t, fmt.Sprint(r.NotCopied, r.stored()), "[] 0")
		before := tree(t, r.root+"/w")
		equal(t, r.work("rm w/a; echo new > w/large"), "[]")
		check(t, os.RemoveAll(top+"/.git"))
		equal(t, r.restore(), "[]")
		equal(t, tree(t, r.root+"/w"), before)
	}
}

func TestAFileThatGitOnlyCallsCleanIsCopied(t *testing.T) {
	for name, script := range map[string]string{
		"line endings":     `echo '* text eol=crlf' > .gitattributes; printf 'one\r\n' > w/a; ` + commitAll,
		"a filter":         `git init -q; git config filter.f.clean 'tr a-z A-Z'; echo 'a filter=f' > .gitattributes; echo one > w/a; ` + commitAll,
		"assume-unchanged": "echo one > w/a; " + commitAll + "git update-index --assume-unchanged w/a; echo two > w/a",
		"equal times":      "echo one > w/a; touch -t 202001010000 w/a; " + commitAll + "git config core.trustctime false; echo two > w/a; touch -t 202001010000 w/a",
	} {
		t.Run(name, func(t *testing.T) {
			r := begin(t, roomy, script)
			r.sh(`test -z "$(git status --porcelain)"`)
			before := tree(t, r.root+"/w")
			equal(t, r.work("rm w/a"), "[]")
			equal(t, r.restore(), "[]")
			equal(t, tree(t, r.root+"/w"), before)
		})
	}
}

const forget = "git rm -q --cached w/a; git commit -q --amend -m work; git reflog expire --expire=now --all; git gc -q --prune=now"

func TestAFileThatLeavesGitIsCopiedAtTheNextLaunch(t *testing.T) {
	for _, script := range []string{forget, strings.Split(forget, "; git reflog")[0], "rm -rf .git", "rm -rf .git; git init -q"} {
		r := begin(t, roomy, "echo one > w/a; echo three > w/b; "+commitAll)
		r.sh(script)
		r.again()
		r.sh("rm -rf .git")
		equal(t, r.stored() >= 4, "true")
	}
}

func TestABlobThatIsPrunedDuringTheRunIsReportedAsLost(t *testing.T) {
	r := begin(t, roomy, "echo one > w/a; echo two > w/b; "+commitAll)
	equal(t, r.work(forget+"; rm w/a w/b"), "[w/a]")
	equal(t, r.restore(), "[w/a: no copy of it could be kept]")
	r.sh("grep -x two w/b")
}

func TestADamagedStoreIsFilledAgain(t *testing.T) {
	for _, damage := range []string{"rm pack-*", "for f in pack-*; do : > $f; done", "echo >> index", "rm index"} {
		r := begin(t, roomy, "echo old > w/a")
		r.sh("cd " + storeDir(r.state, r.root) + "; " + damage)
		r.again()
		r.work("rm w/a")
		equal(t, r.restore(), "[]")
	}
}

func TestNewWorkComesBeforeStoredDependencies(t *testing.T) {
	r := begin(t, BackupLimit{Files: 1, Bytes: 100}, "mkdir w/vendor; echo 1 > w/vendor/a")
	r.sh("echo 22 > w/mine; echo 3 > w/vendor/b")
	r.again()
	equal(t, r.NotCopied, "[w/vendor/b]")
}

func TestAReplacedCopyIsKeptForFourteenDays(t *testing.T) {
	r := begin(t, roomy, "echo 1 > w/a")
	edit := func(text string, days int) int64 {
		marks, err := filepath.Glob(storeDir(r.state, r.root) + "/*" + unusedSuffix)
		check(t, err)
		for _, mark := range marks {
			check(t, os.Chtimes(mark, time.Time{}, time.Now().AddDate(0, 0, -days)))
		}
		treetest.Tree{"w/a": text}.Write(t, r.root)
		r.again()
		return r.stored()
	}
	equal(t, []int64{edit("222", 0), edit("3333", 13), edit("44444", 15)}, "[5 9 9]")
}

// The user edits between the runs, and every run is undone.
func TestRandomEditsAreUndone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	edits := func() string {
		script := "cd w"
		for range 4 {
			names := []string{"a", "b", "a/b", "a.b/c", "a/b/c", "d/-", "d-/e"}
			from, to := names[random.IntN(len(names))], names[random.IntN(len(names))]
			script += "; { " + []string{
				fmt.Sprintf("mkdir -p %s && seq %d > %s", filepath.Dir(to), random.IntN(3)*9000, to),
				fmt.Sprintf("mkdir -p %s && echo %d > %s", filepath.Dir(to), random.IntN(5), to),
				"rm -r " + to, "mv " + from + " " + to, "chmod 700 " + to,
			}[random.IntN(5)] + "; } 2>/dev/null || true"
		}
		return script
	}
	r := begin(t, roomy, "git init -q")
	for round := range 30 {
		r.sh(edits())
		if round%4 == 0 {
			r.sh("git add -A; git commit -q --allow-empty -m work")
		}
		r.again()
		before := tree(t, r.root+"/w")
		equal(t, r.work(edits()+"; echo > made"), "[]")
		equal(t, r.restore(), "[]")
		equal(t, tree(t, r.root+"/w"), before)
	}
}

func FuzzIndex(f *testing.F) {
	w := newIndexWriter("", 0)
	w.add(&entry{rel: "a/b", ref: "target", source: inIndex, offset: 7, sum: [32]byte{1}})
	f.Add(string(w[len(indexHeader)+1:]))
	f.Fuzz(func(t *testing.T, entries string) {
		w := newIndexWriter("tree", 0)
		for c := (index{entries: entries}).first(); c.valid; c.next() {
			w.add(&c.entry)
		}
		data := w.finish()
		if x, ok := parseIndex(data); !ok || x.tree != "tree" || !strings.HasPrefix(entries, x.entries) {
			t.Errorf("%q came back as %+v", entries, x)
		}
		if _, ok := parseIndex(slices.Delete(data, 0, 1)); ok {
			t.Error("a damaged index was accepted")
		}
	})
}

func BenchmarkBackupOf50000UnchangedFiles(b *testing.B) {
	files := treetest.Tree{}
	for i := range 50000 {
		files[fmt.Sprintf("src/pkg%d/file%d.txt", i/20, i)] = fmt.Sprint(i)
	}
	r := BackupRequest{StateDir: b.TempDir(), RunDir: b.TempDir(), Limit: DefaultLimit}
	r.Boundary = workspace.Boundary{Survey: &workspace.Survey{Root: treetest.New(b, files)}, Write: []string{"."}}
	var err error
	r.Before, err = r.Boundary.Snapshot()
	treetest.Must(b, err)
	launch := func() {
		backup, err := NewBackup(b.Context(), r)
		treetest.Must(b, err)
		_, _, err = backup.Seal(b.Context(), r.Before)
		treetest.Must(b, err)
	}
	launch()
	for b.Loop() {
		launch()
	}
}
