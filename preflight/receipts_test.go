package preflight

import (
	"os"
	"testing"

	"agentflow/assets"
	"agentflow/internal/receipt"
	"agentflow/internal/testkit/receipttest"
	"agentflow/internal/testkit/treetest"
)

// pullRequest commits a manifest and a listed receipt key as main, and starts the branch work.
func pullRequest(t *testing.T, manifestLines string) receipttest.Repo {
	t.Helper()
	branch(t, with(manifestLines), nil)
	dir, err := os.Getwd()
	treetest.Must(t, err)
	r := receipttest.Repo{TB: t, Dir: dir, Key: receipttest.NewKey(t, t.TempDir())}
	treetest.Must(t, assets.ListReceiptKey(dir, "ann", r.Key.Public()))
	r.Commit("list a key", "a", "1\n2\n3\n4\n5\n")
	r.Git("switch", "-qc", "work")
	return r
}

func requiring(t *testing.T, commits string) []Finding {
	return inCI(t, CIRequest{Base: "main", RequireReceipts: commits})
}

func TestReceiptsAreRequiredOnlyOnRequest(t *testing.T) {
	r := pullRequest(t, "")
	wantCodes(t, requiring(t, "all"), "", "")
	r.Prove("b", "1")
	r.Review(receipt.Approved)
	wantCodes(t, requiring(t, "all"), "", "")
	person := r.Commit("by a person", "b", "2")
	wantCodes(t, requiring(t, "agents"), "", "")
	wantCodes(t, requiring(t, "all"), "receipt-missing", person[:12])
	// An earlier release made such commits.
	agent := r.Commit(receipttest.RunMessage, "b", "3")
	wantCodes(t, againstMain(t), "", "")
	wantCodes(t, requiring(t, "agents"), "receipt-missing", agent[:12])
	wantCodes(t, requiring(t, "agent"), "error", "must be")
}

func TestTheBaseDecidesWhetherReceiptsAreRequired(t *testing.T) {
	r := pullRequest(t, "require_receipts: all")
	r.Prove("b", "1")
	wantCodes(t, againstMain(t), "", "")
	r.Commit("by a person", "b", "2")
	wantCodes(t, requiring(t, "agents"), "receipt-missing", "")
	for _, weaker := range []string{"", "require_receipts: none", "require_receipts: agents"} {
		with(weaker).Write(t, "..")
		wantCodes(t, againstMain(t), "permission-widened receipt-missing", "require_receipts: accepts commits without a receipt")
	}
}

func TestTheBaseDecidesWhoseReceiptsCount(t *testing.T) {
	r := pullRequest(t, "require_receipts: agents")
	r.Key = receipttest.NewKey(t, open(t, Request{}).ConfigDir()) // Not even this machine's own key counts.
	r.Prove("b", "1")
	wantCodes(t, againstMain(t), "receipt-untrusted", "")
	treetest.Must(t, assets.ListReceiptKey(r.Dir, "bob", r.Key.Public()))
	wantCodes(t, againstMain(t), "key-new receipt-untrusted", `receipt key `+r.Key.Public().ID()+` for "bob"`)

	r.Git("switch", "-q", "main")
	r.Commit("list another key")
	r.Git("switch", "-q", "work")
	wantCodes(t, againstMain(t), "", "")

	r.Git("switch", "-q", "main")
	lock, err := os.ReadFile(assets.LockName)
	treetest.Must(t, err)
	r.Commit("revoke it", assets.LockName, string(lock)+"revoked: [{digest: "+r.Key.Public().ID()+"}]\n")
	r.Git("switch", "-q", "work")
	wantCodes(t, againstMain(t), "revocation-dropped receipt-revoked", "")
}

func TestReceiptsOnThePullRequestsMergeCommit(t *testing.T) {
	r := pullRequest(t, "require_receipts: all")
	r.Prove("a", "one\n2\n3\n4\n5\n")
	r.Git("switch", "-q", "main")
	r.Commit("by a person", "a", "1\n2\n3\n4\nfive\n")
	r.Git("switch", "-q", "--detach")
	r.Git("merge", "-qm", "Merge work into main", "work")
	wantCodes(t, againstMain(t), "", "")
	treetest.Tree{"b": "smuggled"}.Write(t, r.Dir)
	r.Git("add", "b")
	r.Git("commit", "-q", "--amend", "--no-edit")
	wantCodes(t, againstMain(t), "merge-unproved", "neither parent")
}

func TestAShallowCloneCannotHideAnAgentsCommit(t *testing.T) {
	r := pullRequest(t, "require_receipts: agents")
	r.Commit(receipttest.RunMessage, "b", "1")
	treetest.Tree{".git/shallow": r.Commit("by a person", "b", "2") + "\n"}.Write(t, r.Dir)
	wantCodes(t, againstMain(t), "clone-shallow", "")
}
