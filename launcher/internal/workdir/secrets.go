package workdir

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
	"agentflow/internal/workspace/hiding"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/session"
)

func secretInWork(held *worktree.SecretsError, dir string) finding.Finding {
	return finding.Finding{
		Code: finding.SecretInWork, Problem: "nothing was committed, because " + held.Error(),
		Next: "take the secret out of the work in " + dir + ", or tell the worker to; if the value is no secret, commit the work there yourself",
	}
}

// recallSecrets gives the session the secrets of every worker whose files are still uncommitted.
func recallSecrets(s *session.Session, branch *worktree.Task) error {
	if err := s.Recall(branch.Fingerprints()); err != nil {
		return finding.Finding{
			Code: finding.SecretInWork, Problem: fmt.Sprintf("the uncommitted work may hold a secret that cannot be recognised any more (%v)", err),
			Next: "look at the work in " + branch.Tree.Dir + ", and commit or remove it yourself",
		}
	}
	return nil
}

// forgetSecrets removes the worktree's fingerprints after a commit. They stay while an earlier attempt's
// files remain, which this attempt could not write.
func forgetSecrets(ctx context.Context, branch *worktree.Task) error {
	if len(branch.Fingerprints()) > 1 {
		if left, err := branch.Uncommitted(ctx); err != nil || len(left) > 0 {
			return err
		}
	}
	return branch.SetFingerprints(nil)
}

// takeOverSecrets prepares a worktree in which an earlier attempt may have left secrets. If a file that
// holds one would be hidden, as a new .env would, this attempt could not mend it. Such a file is moved
// to the run's record.
func (w *onBranch) takeOverSecrets(ctx context.Context) error {
	if len(w.branch.Fingerprints()) == 0 {
		return nil
	}
	left, err := w.branch.Uncommitted(ctx)
	if err != nil {
		return err
	}
	if err := recallSecrets(w.s, w.branch); err != nil && len(left) > 0 {
		return err
	} else if err != nil {
		return w.branch.SetFingerprints(nil)
	}
	var hidden []string
	for _, rel := range left {
		secrets := w.s.Secrets.Known
		switch name := secrets.Redact(rel); {
		case !filepath.IsLocal(rel), name == rel && !w.branch.HoldsSecret(rel, secrets):
		case w.wouldHide(rel):
			hidden = append(hidden, rel)
		default:
			w.layout.WithSecrets = append(w.layout.WithSecrets, name)
		}
	}
	if len(hidden) == 0 {
		return nil
	}
	moved, err := w.branch.Discard(hidden, filepath.Join(w.s.Journal.Dir, "withheld"))
	if err != nil {
		return err
	}
	w.s.Say("an earlier attempt left a secret in files that workers cannot see: " + ui.Summarize(hidden) + "; they were moved to " + moved.Kept + ", without the secret")
	maskIfPrivate(w.s, moved.Kept)
	return nil
}

// wouldHide reports whether rel is a new regular file that the next sandbox would hide.
func (w *onBranch) wouldHide(rel string) bool {
	path := filepath.Join(w.branch.Tree.Dir, rel)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || w.branch.Tree.Committed(rel) {
		return false
	}
	return w.request.Job.Judge().HidesFile(rel, hiding.Untracked, func() ([]byte, error) { return os.ReadFile(path) })
}
