// Package receipttest makes commits with receipts in a real repository, without running a worker.
package receipttest

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/signing"
	"agentflow/internal/receipt"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/testkit/treetest"
	"agentflow/internal/workspace/worktree"
)

// A Repo is a checkout, and the key with which its receipts are signed.
type Repo struct {
	TB  testing.TB
	Dir string
	Key *signing.Signer
}

// NewKey returns the receipt key of a configuration folder.
func NewKey(tb testing.TB, config string) *signing.Signer {
	tb.Helper()
	key, err := receipt.OwnKey(config)
	testenv.Check(tb, err)
	return key
}

// Git runs git in the checkout.
func (r Repo) Git(args ...string) string {
	r.TB.Helper()
	return testenv.Git(r.TB, r.Dir, args...)
}

// Commit writes the files, which are pairs of a name and a text, and commits all changes. It returns
// the commit's id.
func (r Repo) Commit(message string, files ...string) string {
	r.TB.Helper()
	r.stage(files)
	file := r.TB.TempDir()
	treetest.Tree{"message": message}.Write(r.TB, file)
	r.Git("commit", "-q", "--allow-empty", "--cleanup=verbatim", "-F", file+"/message")
	return r.Git("rev-parse", "HEAD")
}

func (r Repo) stage(files []string) {
	r.TB.Helper()
	for ; len(files) > 0; files = files[2:] {
		treetest.Tree{files[0]: files[1]}.Write(r.TB, r.Dir)
	}
	r.Git("add", "-A")
}

// RunMessage is the message of a commit that the launcher made, before any receipt.
const RunMessage = "app-1: Work\n\n" + worktree.RunTrailer + "run\n"

// Prove commits the files as a proved task on HEAD would, and returns the commit's id.
func (r Repo) Prove(files ...string) string {
	r.TB.Helper()
	return r.Commit(RunMessage + r.Sign(nil, files...).Line())
}

// Review adds a review's empty commit to HEAD.
func (r Repo) Review(verdict receipt.Verdict) string {
	r.TB.Helper()
	return r.Commit("Review\n\n" + r.Sign(func(p *receipt.Predicate) { p.Verdict, p.Task, p.Actor = verdict, "app-2", "reviewer" }).Line())
}

// Sign stages the files, and returns a writer's receipt for the staged tree, with HEAD as its base.
// edit, which may be nil, changes the predicate first.
func (r Repo) Sign(edit func(*receipt.Predicate), files ...string) *receipt.Receipt {
	r.TB.Helper()
	r.stage(files)
	tree := r.Git("write-tree")
	content, err := exec.Command(testenv.Tool(r.TB, "git"), "-C", r.Dir, "cat-file", "tree", tree).Output()
	testenv.Check(r.TB, err)
	history := strings.Fields(r.Git("log", "--first-parent", "--format=%H %T"))
	p := receipt.Predicate{
		Verdict: receipt.Proved, Repository: history[len(history)-1], Base: history[0], BaseTree: history[1],
		Task: "app-1", Run: "run", Actor: "writer", Time: time.Now().UTC().Truncate(time.Second),
		Agent: receipt.Agent{Name: "command"}, Sandbox: receipt.Sandbox{Backend: "linux", Probe: "blocked"},
		Checks: []receipt.Check{{Command: "make test", Passed: true}},
	}
	if edit != nil {
		edit(&p)
	}
	signed, err := receipt.Sign(r.Key, receipt.TreeOf(tree, content), p)
	testenv.Check(r.TB, err)
	return signed
}
