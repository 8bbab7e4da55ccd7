package worktree

import (
	"context"
	"fmt"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/git"
)

// commit stores a commit, which is signed if the user's are. checkout runs git in the user's checkout.
// If signing fails, the commit is stored unsigned and s.signingErr says why.
func (s *slot) commit(ctx context.Context, checkout git.Runner, tree, message string, parents ...string) (id string, err error) {
	if s.signingErr == nil {
		var signer *git.Signer
		if signer, s.signingErr = checkout.Signer(ctx, s.repo, s.dir()); signer != nil {
			if id, s.signingErr = signer.Commit(ctx, tree, message, parents...); s.signingErr == nil {
				return id, nil
			}
		}
	}
	return checkout.Commit(ctx, tree, message, parents...)
}

// unsigned returns the finding for a failure to sign, or nil. The unsigned commits follow since.
func (s *slot) unsigned(since string) *finding.Finding {
	if s.signingErr == nil {
		return nil
	}
	// A hook of the user's could run the worker's files, which nobody has reviewed yet.
	const quietGit = "git -c core.hooksPath=/dev/null -c core.fsmonitor="
	// Git rebases a branch only in the checkout that has it.
	command := fmt.Sprintf(quietGit+" rebase --force-rebase --gpg-sign %.12s %s && git switch -", since, ui.Word(s.branch()))
	if s.registered() {
		command = fmt.Sprintf(quietGit+" -C %s rebase --force-rebase --gpg-sign %.12s", ui.Word(s.top), since)
	}
	return &finding.Finding{
		Code: finding.CommitUnsigned, Problem: fmt.Sprintf("the commit on %s is not signed, because signing failed: %v", s.branch(), s.signingErr),
		Next: "unlock your key, as with ssh-add or gpg-agent; to sign the branch, run: " + command,
	}
}

// checkJoinSigned fails if signing has failed. A join cannot be signed later, because conflict markers
// and receipts name its commits. No work depends on it yet, so the launch stops.
func (s *slot) checkJoinSigned() error {
	if s.signingErr == nil {
		return nil
	}
	return finding.Finding{
		Code: finding.SignerUnusable, Problem: fmt.Sprintf("the merge of the work that %s depends on cannot be signed: %v", s.name, s.signingErr),
		Next: "unlock your key, as with ssh-add or gpg-agent, and launch again; or stop signing in this repository with: git config commit.gpgSign false",
	}
}

// Unsigned returns a finding if a commit of this launch could not be signed, or else nil.
func (t *Task) Unsigned() *finding.Finding { return t.slot.unsigned(t.Tree.Base) }
