package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

const branchPrefix = "agentflow/"

// A slot is the place of one worktree in the state folder, whether or not the worktree exists.
// The worktree is DIR/NAME. Its side files, such as the record and the lock, are DIR/.NAME.*.
type slot struct {
	repo *git.Repo
	// name is the id of the series' first task, or the name of a view.
	name string
	// top is the worktree's folder.
	top string
	// record is empty until load, and stays empty if none is stored.
	record record
	// held is the slot's lock, while this process has it.
	held *flock.Flock
	// signingErr is why a commit could not be signed. Later commits are then not signed either.
	signingErr error
}

func newSlot(repo *git.Repo, dir, name string) *slot {
	return &slot{repo: repo, name: name, top: filepath.Join(dir, name)}
}

func (s *slot) dir() string    { return filepath.Dir(s.top) }
func (s *slot) branch() string { return branchPrefix + s.name }
func (s *slot) ref() string    { return "refs/heads/" + s.branch() }

// sideFile returns the path of a side file. It cannot be a worktree, as no task id starts with a dot.
func (s *slot) sideFile(suffix string) string { return filepath.Join(s.dir(), "."+s.name+suffix) }

// backupPath returns a new path, NAME~TIME, for files that are moved out of the worktree.
func (s *slot) backupPath() string {
	return s.top + "~" + time.Now().UTC().Format("20060102T150405.000")
}

// lock takes the slot's lock, or fails at once if another launch has it.
func (s *slot) lock() error {
	for {
		lock := flock.New(s.sideFile(".lock"))
		ok, err := lock.TryLock()
		if err != nil {
			return err
		}
		if !ok {
			return finding.Finding{
				Code:    finding.TaskTaken,
				Problem: fmt.Sprintf("another launch is working on %s", s.name),
				Next:    "wait for it to end, or launch another task",
			}
		}
		held, err := lock.Stat()
		if err != nil {
			return errors.Join(err, lock.Close())
		}
		// The last holder removes the file, and a lock on a removed file is void.
		if named, err := os.Stat(lock.Path()); err == nil && os.SameFile(held, named) {
			s.held = lock
			return nil
		}
		_ = lock.Close()
	}
}

func (s *slot) unlock() error {
	lock := s.held
	s.held = nil
	return errors.Join(os.Remove(lock.Path()), lock.Close())
}

// withRepoLock calls change while no other launch adds, lists or removes the repository's
// worktrees. Git fails when it meets a worktree that is half made.
func (s *slot) withRepoLock(ctx context.Context, change func() error) error {
	lock := flock.New(s.dir(), flock.SetFlag(os.O_RDONLY))
	waiting, cancel := context.WithTimeout(ctx, git.Timeout)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, 5*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for the other launches in this repository: %w", err)
	}
	defer lock.Close()
	return change()
}

// release removes the slot's temporary files and unlocks it.
func (s *slot) release() error {
	return errors.Join(fsutil.RemoveAll(s.sideFile(".tmp")), s.unlock())
}

// inUse reports whether a launch holds the slot's lock. It does not take the lock, as that could
// make a launch fail.
func (s *slot) inUse() bool {
	held, err := fsutil.Locked(s.sideFile(".lock"))
	return held || err != nil
}

// registered reports whether the slot's folder is a complete linked worktree of the repository.
func (s *slot) registered() bool {
	r, err := git.CheckoutAt(s.top)
	return err == nil && r.CommonDir == s.repo.CommonDir && r.GitDir != r.CommonDir
}

// checkNotCheckedOut fails if another checkout is on the slot's branch. A commit would leave that
// checkout's files out of date.
func (s *slot) checkNotCheckedOut(ctx context.Context, g git.Runner) error {
	out, err := g.Output(ctx, nil, "worktree", "list", "--porcelain")
	if err != nil {
		return err
	}
	for block := range strings.SplitSeq(out, "\n\n") {
		top, rest, _ := strings.Cut(strings.TrimPrefix(block, "worktree "), "\nHEAD ")
		if top != s.top && strings.Contains(rest+"\n", "\nbranch "+s.ref()+"\n") {
			return finding.Finding{
				Code:    finding.BranchCheckedOut,
				Problem: fmt.Sprintf("the branch %s is checked out in %s", s.branch(), top),
				Next:    "switch that checkout to another branch, or run `git worktree prune` if it is gone",
			}
		}
	}
	return nil
}

// registrations returns the Git folders that name the slot's folder as their worktree.
func (s *slot) registrations() (gitDirs []string, err error) {
	dir := filepath.Join(s.repo.CommonDir, "worktrees")
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if gitDir := filepath.Join(dir, e.Name()); git.WorktreeOf(gitDir) == s.top {
			gitDirs = append(gitDirs, gitDir)
		}
	}
	return gitDirs, nil
}

// unregister makes the repository forget the worktree. It avoids `git worktree prune`, which would
// also forget the user's worktrees, such as one on a drive that is not mounted.
func (s *slot) unregister() error {
	gitDirs, err := s.registrations()
	for _, gitDir := range gitDirs {
		err = errors.Join(err, os.RemoveAll(gitDir))
	}
	return err
}

// clear makes way for a new worktree. A folder that a worker may have used is renamed and kept,
// since it could hold work that no branch has.
func (s *slot) clear(ctx context.Context) error {
	if unfinished := s.record.Busy && !s.record.Ready; !unfinished && fsutil.Exists(s.top) {
		if err := fsutil.Unlock(s.top, 0o700, func() error { return os.Rename(s.top, s.backupPath()) }); err != nil {
			return err
		}
	}
	return errors.Join(s.withRepoLock(ctx, s.unregister), fsutil.RemoveAll(s.top))
}

// erase removes the folder. It also removes the record, unless the earlier step failed.
func (s *slot) erase(earlier error) error {
	if err := errors.Join(earlier, fsutil.RemoveAll(s.top)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.sideFile(".new")), os.RemoveAll(s.sideFile(".json")))
}
