package verify

import (
	"testing"

	"agentflow/internal/receipt"
	"agentflow/internal/testkit/receipttest"
)

// join proves two tasks that conflict, commits their merge with its markers, and proves the resolution
// on the branch work. It returns the merge. With listed, the receipt lists that merge.
func (c clone) join(listed bool) (merge string) {
	c.Git("switch", "-qc", "left", "main")
	c.Prove("a", edited("1", "left"))
	c.Git("switch", "-qC", "work", "main")
	c.Prove("a", edited("1", "right"))
	sides := []string{c.Git("rev-parse", "work^{tree}"), c.Git("rev-parse", "left^{tree}")}
	c.Git("merge", "-q", "--no-commit", "--strategy=ours", "left")
	merge = c.Commit("Merge", "a", "<<<<<<<\nright\n=======\nleft\n>>>>>>>\n")
	c.Commit(receipttest.RunMessage + c.Sign(func(p *receipt.Predicate) {
		if listed {
			p.Merges, p.Joined = []string{merge}, sides
		}
	}, "a", edited("1", "both")).Line())
	return merge
}

func TestAMergeWithConflictsPassesOnlyBelowTheWorkThatListsIt(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	merge := c.join(true)
	c.want("main..work", "proved attempt proved proved")
	c.want("main.."+merge, "merge-unproved proved proved")

	// The receipt is in the range, but on a commit that does not descend from the merge.
	c.Git("switch", "-qc", "copy", "main")
	c.copyOnto("work")
	c.Git("reset", "-q", "--hard", c.Git("commit-tree", "-p", merge, "-p", "copy", "-m", "Merge", merge+"^{tree}"))
	report, err := c.run("main..copy")
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range report.Commits {
		if e.Commit == merge && e.Status != Unproved {
			t.Errorf("the merge is %s", e.Status)
		}
	}

	c = newClone(t)
	c.join(false)
	c.want("main..work", "proved merge-unproved proved proved")
}

func TestAReceiptOnAnEmptyCommitCoversTheMergesThatItLists(t *testing.T) {
	t.Parallel()
	for listed, want := range map[bool]string{true: "empty attempt", false: "empty merge-unproved"} {
		c := newClone(t)
		c.Git("switch", "-qc", "left", "main")
		c.Prove("a", edited("1", "left"))
		c.Git("switch", "-qC", "work", "main")
		c.Prove("a", edited("1", "right"))
		c.Git("merge", "-q", "--no-edit", "--strategy=ours", "left")
		merge := c.Git("rev-parse", "HEAD")
		c.Git("commit", "-q", "--allow-empty", "-m", receipttest.RunMessage+c.Sign(func(p *receipt.Predicate) {
			if listed {
				p.Merges = []string{merge}
			}
		}).Line())
		c.want("main..work", want+" proved proved")
	}
}

func TestAJoinDoesNotCoverAnotherMerge(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	merge := c.join(true)
	c.onMain("readme", "later")
	c.Git("merge", "-q", "--no-edit", "work")
	c.want("main~..main", "merge proved attempt proved proved")
	c.Git("reset", "-q", "--hard", "main~")
	c.Git("merge", "-q", "--no-commit", "work")
	c.Commit("Merge", "smuggled", "x")
	c.want("main~..main", "merge-unproved proved attempt proved proved")

	// The same parents and message with one more file, below a copy of the proved commit.
	c.Git("switch", "-qc", "forged", merge)
	c.Commit("more", "smuggled", "x")
	c.Git("reset", "-q", "--hard", c.Git("commit-tree", "-p", merge+"^1", "-p", merge+"^2", "-m", "Merge", "HEAD^{tree}"))
	c.copyOnto("work")
	c.want("main~2..forged", "receipt-reused merge-unproved proved proved")
}

func TestASquashedJoinMayNotUndoLaterWork(t *testing.T) {
	t.Parallel()
	c := newClone(t)
	c.onMain("readme", "earlier than the receipt")
	c.Git("branch", "ahead")
	c.Git("reset", "-q", "--hard", "HEAD~")
	c.join(true)
	c.Git("switch", "-q", "main")
	c.copyOnto("work")
	c.want("main~..main", "proved")
	c.Git("switch", "-q", "ahead")
	c.copyOnto("work")
	c.want("ahead~..ahead", "receipt-reused")
}
