package worktree

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/git"
)

// A Store is the worktrees of one repository, as seen from one workspace.
type Store struct {
	Repo *git.Repo
	// StateDir is agentflow's state folder, below which the worktrees are kept.
	StateDir string
	// Workspace is the project's folder, at or below Repo.Top. List, Retire and Span do not use it.
	Workspace string
}

// dir creates and returns the folder of the repository's worktrees. All checkouts of a repository
// share the folder, as they share the branches.
func (s Store) dir() (string, error) { return s.findDir(false) }

// findDir is dir. With keep, the repository remembers the folder, and so finds it after a move.
func (s Store) findDir(keep bool) (string, error) {
	root := filepath.Join(s.StateDir, state.WorktreesDir)
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	root, err := fsutil.Real(root)
	if err != nil {
		return "", err
	}
	key, err := home{repo: s.Repo, root: root, stateDir: s.StateDir}.find(keep)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, key)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return fsutil.Real(dir)
}

// FollowMove reconnects a repository that was moved with its worktrees and its runs. It runs no git.
// Every other method of Store does this too.
func (s Store) FollowMove() error {
	if key, err := claimedKey(s.Repo.CommonDir); key == "" {
		return err
	}
	_, err := s.dir()
	return err
}

// slot returns the slot of the task's worktree. It is not locked, and its record is not loaded.
func (s Store) slot(task string) (*slot, error) {
	if !validTask(task) {
		return nil, finding.Finding{
			Code:    finding.TaskIDUnusable,
			Problem: fmt.Sprintf("the task id %q cannot name a branch and a folder", task),
			Next:    "give the task a plainer id with `bd rename`, or launch with --in-place",
		}
	}
	dir, err := s.dir()
	if err != nil {
		return nil, err
	}
	found := newSlot(s.Repo, dir, task)
	if found.top == s.Repo.Top {
		return nil, finding.Finding{
			Code:    finding.WorktreeIsWorkspace,
			Problem: fmt.Sprintf("this folder is the worktree that agentflow keeps for %s", task),
			Next:    "run this from your own checkout",
		}
	}
	return found, nil
}

// validTask reports whether id can name a branch and a folder. It applies git-check-ref-format's
// rules for one part of a ref, and leaves room in a file name for the suffixes of the slot's side
// files.
func validTask(id string) bool {
	return id != "" && id != "@" && len(id) <= 200 && utf8.ValidString(id) &&
		!strings.ContainsAny(id, ` /\~^:?*[`) && !strings.ContainsFunc(id, unicode.IsControl) &&
		!strings.Contains(id, "..") && !strings.Contains(id, "@{") &&
		!strings.HasPrefix(id, ".") && !strings.HasSuffix(id, ".") && !strings.HasSuffix(id, ".lock")
}

// KeepEdits is for recovery after a launcher died. It marks the injected files rels as edited by
// the worker, so that the next Open does not replace them with the branch's version.
func (s Store) KeepEdits(series string, rels []string) error {
	prefix, err := s.Repo.Prefix(s.Workspace)
	if err != nil {
		return err
	}
	names := make([]string, len(rels))
	for i, rel := range rels {
		names[i] = path.Join(prefix, rel)
	}
	return s.updateRecord(series, func(slot *slot) error { return slot.keepEdits(names) })
}

// AcceptAt is for recovery after a launcher died. It records that the task was closed on commit.
func (s Store) AcceptAt(series, commit string) error {
	return s.updateRecord(series, func(slot *slot) error { return slot.accept(commit) })
}

// updateRecord calls change with the slot locked and its record loaded. It runs no git, and does
// nothing for a series that has no record.
func (s Store) updateRecord(series string, change func(*slot) error) error {
	slot, err := s.slot(series)
	if err != nil {
		return err
	}
	if err := slot.lock(); err != nil {
		return err
	}
	err = slot.load()
	if err == nil && slot.record.Version != 0 {
		err = change(slot)
	}
	return errors.Join(err, slot.unlock())
}
