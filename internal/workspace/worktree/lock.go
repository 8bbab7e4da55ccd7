package worktree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"agentflow/internal/base/finding"
)

// lockTask takes the task's lock, or fails at once.
func (t *Tree) lockTask() error {
	for {
		lock := flock.New(t.beside(".lock"))
		ok, err := lock.TryLock()
		if err != nil {
			return err
		}
		if !ok {
			return finding.Finding{
				Code:    finding.TaskTaken,
				Problem: fmt.Sprintf("another launch is working on %s", filepath.Base(t.Top)),
				Next:    "wait for it to end, or launch another task",
			}
		}
		held, err := lock.Stat()
		if err != nil {
			return errors.Join(err, lock.Close())
		}
		// The last holder removes the file, and a lock on a removed file is void.
		if named, err := os.Stat(lock.Path()); err == nil && os.SameFile(held, named) {
			t.lock = lock
			return nil
		}
		_ = lock.Close()
	}
}

func (t *Tree) unlockTask() error {
	lock := t.lock
	t.lock = nil
	return errors.Join(os.Remove(lock.Path()), lock.Close())
}

// inTurn runs change while no other task adds, lists or removes worktrees: git
// fails when it meets one that is half made.
func (t *Tree) inTurn(ctx context.Context, change func() error) error {
	lock := flock.New(filepath.Dir(t.Top), flock.SetFlag(os.O_RDONLY))
	waiting, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, 5*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for the other launches in this repository: %w", err)
	}
	defer lock.Close()
	return change()
}
