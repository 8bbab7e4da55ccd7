package verify

import (
	"os"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/receipt"
	"agentflow/internal/testkit/receipttest"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
)

func TestAReceiptVerifiesInAnyClone(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"sha1", "sha256"} {
		c := newClone(t, "--object-format="+format)
		c.Commit("by a person", "b", "0")
		c.Prove("b", "1")
		for _, other := range []clone{c, c.cloned(), c.cloned("--bare")} {
			other.want("work", "proved")
			other.want("work~2..work", "proved receipt-missing")
		}
	}
}

func TestARangeMustProveSomething(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.Prove("b", "1")
	c.Commit("nothing")
	c.want("main..", "empty proved")
	c.want("HEAD", "empty proved")
	c.want("HEAD~..", "empty range-empty")
	c.want("work..main", "range-empty")
	for _, name := range []string{"gone", "--all", "^main", "HEAD^{tree}", "main..gone"} {
		_, err := c.run(name)
		testenv.Refused(t, err, "revision-unknown", "no commit")
	}
	c.Git("update-ref", "refs/remotes/origin/agentflow/t-1", "HEAD")
	for name, next := range map[string]string{
		"main...work":         "agentflow verify main..work",
		"main..agentflow/t-1": "with its remote: origin/agentflow/t-1",
		"t-1":                 "fetch it",
	} {
		if _, err := c.run(name); !finding.Has(err, "revision-unknown") || !strings.Contains(finding.From(err)[0].Next, next) {
			t.Errorf("%s: got %#v, want the advice %q", name, err, next)
		}
	}
	c.Git("tag", "work", "main")
	_, err := c.run("work")
	testenv.Refused(t, err, "revision-ambiguous", "refs/tags/work")
}

func TestARewriteThatKeepsTheTreeVerifies(t *testing.T) {
	t.Parallel()
	for name, rewrite := range map[string]func(c clone){
		"a squash": func(c clone) { c.onMain(); c.Git("merge", "--squash", "work"); c.Git("commit", "-q", "--no-edit") },
		"a rebase": func(c clone) { c.onMain(); c.Git("rebase", "main", "work") },
		"a squash after main took a part": func(c clone) {
			c.onMain("a", edited("1", "one"))
			c.Git("merge", "--squash", "work")
			c.Git("commit", "-q", "--no-edit")
		},
		"a new first commit": func(c clone) {
			c.Git("switch", "-qc", "new", c.Git("commit-tree", "-m", "reworded", "main~^{tree}"))
			c.Git("rebase", "--onto", "new", "main~", "work")
		},
		"a squash with a person's commit": func(c clone) { c.Git("reset", "--soft", "main~"); c.Git("commit", "-qC", "ORIG_HEAD") },
	} {
		t.Run(name, func(t *testing.T) {
			c := newClone(t)
			c.Prove("b", "1")
			proved := c.Prove("a", edited("1", "one", "9", "nine"))
			if rewrite(c); c.Git("rev-parse", "HEAD") == proved {
				t.Fatal("nothing was rewritten")
			}
			c.cloned().want("HEAD", "proved")
		})
	}
}

func TestAReceiptIsFoundByTree(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	signed := c.Sign(nil, "b", "1")
	c.Commit(signed.Line())
	c.Git("switch", "-q", "main")
	c.Commit("squashed, with a new message", "b", "1")
	c.want("main", "proved")
	c.Git("branch", "-D", "work")
	c.want("main", "receipt-missing")
	repo, err := repository(c.Dir)
	testenv.Check(t, err)
	g, err := repo.Runner(t.Context())
	testenv.Check(t, err)
	testenv.Check(t, signed.Keep(t.Context(), g))
	c.want("main", "proved")
}

func TestAChangedTreeFails(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(c clone){
		"an edit":         func(c clone) { treetest.Tree{"b": "2"}.Write(t, c.Dir); c.Git("commit", "-qa", "--amend", "--no-edit") },
		"a mode":          func(c clone) { c.Git("update-index", "--chmod=+x", "b"); c.Git("commit", "-q", "--amend", "--no-edit") },
		"a rebase":        func(c clone) { c.onMain("c", "1"); c.Git("rebase", "main", "work") },
		"a copied line":   func(c clone) { c.Commit(c.Git("log", "-1", "--format=%B"), "c", "1") },
		"an empty commit": func(c clone) { c.Prove("c", "1"); c.Commit(c.Git("log", "-1", "--format=%B", "HEAD~")) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newClone(t)
			c.Prove("b", "1")
			c.want("HEAD~..", "proved")
			change(c)
			c.want("HEAD~..", "receipt-mismatch")
		})
	}
}

func TestGoingBackToAProvedTreeFails(t *testing.T) {
	t.Parallel()
	work := edited("1", "one")
	for name, moveOn := range map[string]func(c clone){
		"after the merge":          func(c clone) { c.Git("branch", "-f", "main"); c.onMain("a", edited("1", "one", "9", "nine")) },
		"without a merge":          func(c clone) { c.onMain("fix", "1") },
		"in the same file":         func(c clone) { c.onMain("a", edited("9", "nine")) },
		"over a change of mode":    func(c clone) { testenv.Check(t, os.Chmod(c.Dir+"/readme", 0o755)); c.onMain() },
		"over more than one batch": func(c clone) { c.onMain("fix", "1"); repeat(20, func() { c.Commit("nothing") }) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newClone(t)
			proved := c.Prove("a", work)
			moveOn(c)
			c.copyOnto(proved)
			c.want("HEAD", "receipt-reused")
			c.Commit("nothing")
			c.want("HEAD", "empty receipt-reused")
			c.Git("reset", "--hard", "HEAD~2")
			c.Git("read-tree", "-u", "--reset", proved)
			c.Prove() // A task may be asked for that revert.
			c.want("HEAD", "proved")
		})
	}
}

func repeat(n int, do func()) {
	for range n {
		do()
	}
}

func TestAnOldReceiptWithAnUnknownBaseFails(t *testing.T) {
	t.Parallel()
	for age, want := range map[time.Duration]string{-time.Hour: "proved", time.Hour: "receipt-reused"} {
		c := newClone(t)
		c.Commit("by a person", "b", "0")
		proved := c.Commit(c.Sign(func(p *receipt.Predicate) { p.Time = p.Time.Add(-age) }, "b", "1").Line())
		c.Git("switch", "-q", "main")
		c.copyOnto(proved)
		c.want("HEAD", want)
	}
}

// proveAfterAttempts makes two failed attempts, with between's commits between them, and proves a third.
func (c clone) proveAfterAttempts(between func() (others []string)) {
	base, tree := c.Git("rev-parse", "main"), func(commit string) string { return c.Git("rev-parse", commit+"^{tree}") }
	first := tree(c.Commit(receipttest.RunMessage, "b", "1"))
	others := between()
	second := tree(c.Commit(receipttest.RunMessage, "b", "2"))
	c.Commit(c.Sign(func(p *receipt.Predicate) {
		p.Base, p.BaseTree, p.Attempts, p.Others = base, tree(base), []string{first, second}, others
	}, "b", "3").Line())
}

func TestAttemptsAreCoveredOnlyFromAbove(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.proveAfterAttempts(func() []string { return nil })
	c.want("main..", "proved attempt attempt")
	c.want("HEAD~", "receipt-missing")
	c.want("main..HEAD~", "receipt-missing receipt-missing")
	c.copyOnto("HEAD~")
	c.want("main..", "receipt-missing proved attempt attempt")
	// An attempt is no way round the check of the commit's place.
	c.onMain("fix", "1")
	c.copyOnto("work~2")
	c.copyOnto("work~")
	c.want("HEAD~2..", "receipt-reused receipt-missing")
}

func TestAPersonsCommitBetweenAttemptsIsNotCovered(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.proveAfterAttempts(func() []string {
		return []string{c.Git("rev-parse", c.Commit("by a person", "b", "mine")+"^{tree}")}
	})
	c.want("HEAD", "proved")
	c.want("main..", "proved attempt receipt-missing attempt")
}

func TestReviews(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.Commit("by a person", "b", "0")
	c.Review(receipt.Approved)
	c.want("HEAD", "empty receipt-missing")
	proved := c.Prove("b", "1")
	c.Review(receipt.Findings)
	c.Review(receipt.Approved)
	stranger := c
	stranger.Key = receipttest.NewKey(t, t.TempDir())
	stranger.Review(receipt.Approved)
	c.want("HEAD", "receipt-untrusted empty empty proved")
	reviews := c.want(proved, "proved").Commits[0].Reviews
	if len(reviews) != 2 || reviews[0].Verdict != receipt.Findings || reviews[1].Verdict != receipt.Approved {
		t.Errorf("got %+v", reviews)
	}
	if later := c.want(c.Prove("b", "2"), "proved").Commits[0].Reviews; len(later) > 0 {
		t.Errorf("a review of an earlier tree counts: %+v", later)
	}
}

func TestAMergeMayAddNothing(t *testing.T) {
	t.Parallel()
	amend := func(files ...string) func(c clone) {
		return func(c clone) {
			c.Commit("more", files...)
			c.Git("reset", "--soft", "HEAD~")
			c.Git("commit", "-q", "--amend", "--no-edit")
		}
	}
	takeTree := func(of string) func(c clone) {
		return func(c clone) { c.Git("read-tree", "-u", "--reset", of); c.Git("commit", "-q", "--amend", "--no-edit") }
	}
	for name, smuggle := range map[string]func(c clone){
		"a new file":            amend("c", "1"),
		"a file of one side":    amend("b", "2"),
		"a file of both sides":  amend("a", edited("1", "one", "5", "five", "9", "nine")),
		"one side's lines lost": amend("a", edited("1", "one")),
		"the proved tree":       takeTree("work"),
		"main's tree":           takeTree("main~"),
		"a mode":                func(c clone) { testenv.Check(t, os.Chmod(c.Dir+"/a", 0o755)); amend()(c) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newClone(t)
			c.Prove("a", edited("1", "one"), "b", "1")
			c.onMain("a", edited("9", "nine"))
			c.Git("merge", "-qm", "merge", "work")
			c.want("HEAD~..", "merge proved")
			c.want("HEAD", "merge-unproved")
			smuggle(c)
			c.want("HEAD~..", "merge-unproved proved")
		})
	}
}

func TestOtherMerges(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.Prove("b", "1")
	c.Git("switch", "-q", "main")
	c.Git("merge", "-q", "--no-ff", "-m", "merge", "work")
	c.want("HEAD", "merge proved")
	bare := c.cloned("--bare")
	bare.Git("symbolic-ref", "HEAD", "refs/heads/unborn")
	bare.want("main", "merge proved")
	tree := c.Git("rev-parse", "HEAD^{tree}")
	c.want(c.Git("commit-tree", "-m", "three", "-p", "main", "-p", "work", "-p", "main~", tree), "merge-unproved merge proved")
	unrelated := c.Git("commit-tree", "-m", "first", "main~^{tree}")
	c.want(c.Git("commit-tree", "-m", "two", "-p", "work", "-p", unrelated, tree), "merge-unproved proved")
}

func TestAMergeMayFollowARenameButNotResolveAConflict(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.Prove("a", edited("1", "one"))
	c.Git("switch", "-q", "main")
	c.Git("mv", "a", "moved")
	c.Commit("by a person")
	c.Git("merge", "-qm", "merge", "work")
	c.want("HEAD~..", "merge proved")
	c.Git("reset", "--hard", "HEAD~2")
	c.Commit("by a person", "a", edited("1", "uno"))
	c.Git("merge", "-qm", "merge", "-Xours", "work")
	c.want("HEAD~..", "merge-unproved proved")
}

func TestRewrittenHistoryIsNotBelieved(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	hidden := c.Commit("by a person", "b", "0")
	proved := c.Prove("b", "1")
	treetest.Tree{".git/info/grafts": proved + " " + c.Git("rev-parse", "main") + "\n"}.Write(t, c.Dir)
	if got := c.Git("-c", "advice.graftFileDeprecated=false", "rev-list", "main..work"); got != proved {
		t.Fatalf("the graft hides nothing: %s", got)
	}
	c.want("main..work", "proved receipt-missing")
	testenv.Check(t, os.Remove(c.Dir+"/.git/info/grafts"))
	c.Git("replace", "--graft", proved, "main")
	c.Git("replace", hidden, proved)
	c.Git("config", "core.useReplaceRefs", "true")
	c.want("main..work", "proved receipt-missing")
	c.want(hidden, "receipt-missing")
}

func TestAShallowCloneSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.Commit(receipttest.RunMessage, "b", "0")
	c.Prove("b", "1")
	shallow := c.cloned("--depth=1")
	shallow.want("HEAD", "proved") // Its parent is the receipt's base.
	shallow.Git("fetch", "-q", "--depth=1", "origin", "main:main")
	shallow.want("main..work", "clone-shallow")
	c.Review(receipt.Approved)
	c.cloned("--depth=1").want("HEAD", "clone-shallow")
	c.onMain("fix", "1")
	c.copyOnto("work~")
	c.cloned("--depth=1").want("HEAD", "clone-shallow")
	c.cloned("--depth=2").want("HEAD", "clone-shallow")
}

func TestTheNumberOfGitCallsDoesNotGrow(t *testing.T) {
	c, bin := newClone(t), tempDir(t)
	testenv.Check(t, os.WriteFile(bin+"/git", []byte("#!/bin/sh\necho >>"+bin+"/calls\nexec "+testenv.Tool(t, "git")+` "$@"`), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	calls := func(commits int) int {
		repeat(commits, func() { c.Prove("b", c.Git("rev-parse", "HEAD")); c.Review(receipt.Approved) })
		testenv.Check(t, os.Remove(bin+"/calls"))
		c.want("work~"+strings.Repeat("~", 2*commits-1)+"..work", strings.TrimSpace(strings.Repeat("empty proved ", commits)))
		log, err := os.ReadFile(bin + "/calls")
		testenv.Check(t, err)
		return len(log)
	}
	if few, many := calls(1), calls(10); few != many {
		t.Errorf("%d calls for one task, and %d for ten", few, many)
	}
}
