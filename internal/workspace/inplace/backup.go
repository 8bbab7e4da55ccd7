package inplace

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"agentflow/internal/git"
	"agentflow/internal/workspace"
)

// A Backup knows where to find the earlier content of the files that a worker may change.
type Backup struct {
	// NotCopied lists the files that are over the limit, or could not be copied.
	NotCopied []string

	dir    string
	ledger *ledger
	before *workspace.Snapshot
	index  index
	stop   func()
}

// A BackupRequest says what to back up, and where.
type BackupRequest struct {
	StateDir, RunDir string
	Boundary         workspace.Boundary
	// Before is the boundary's snapshot from before the worker starts.
	Before *workspace.Snapshot
	// Repo is nil outside a Git repository.
	Repo  *git.Repo
	Limit BackupLimit
}

// NewBackup makes sure that the content of each file in the snapshot is in Git or in the
// workspace's store, up to the limit. It reads only the files that have changed since the last
// backup.
func NewBackup(ctx context.Context, r BackupRequest) (*Backup, error) {
	b := r.Boundary
	c := &Backup{dir: backupDir(r.RunDir), before: r.Before, ledger: &ledger{
		Version: indexedVersion, Root: b.Root, Write: b.Write, Skipped: slices.Concat(b.Hidden, b.Scratch), Protected: b.Protected,
		Began: time.Now().UnixNano(),
	}}
	err := os.Mkdir(c.dir, 0o700)
	if err == nil {
		var encoding sync.WaitGroup
		encoding.Go(func() { c.ledger.Stamps = encodeStamps(r.Before) })
		err = c.updateStore(ctx, r)
		encoding.Wait()
	}
	if err == nil {
		err = c.ledger.save(c.dir)
	}
	if err == nil {
		c.stop, err = startHeartbeat(c.dir)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.dir))
	}
	return c, nil
}

func (c *Backup) updateStore(ctx context.Context, r BackupRequest) (err error) {
	var blobs *git.Blobs
	if r.Repo != nil {
		if blobs, err = r.Repo.Blobs(c.ledger.Root); err != nil {
			return err
		}
		c.ledger.Checkout = r.Repo.Top
	}
	s, err := openStore(r.StateDir, c.ledger.Root)
	if err != nil {
		return err
	}
	defer s.lock.Close()
	if c.NotCopied, err = s.update(ctx, r.Boundary, r.Before, blobs, r.Limit); err != nil {
		return err
	}
	c.index = s.index
	c.ledger.Store, err = filepath.Rel(c.dir, s.dir)
	return cmp.Or(err, s.share(c.dir))
}

// Seal records what the run changed, and puts the earlier content of those files into the run's
// folder. Call it after the run's processes have ended and its files have been swept. It reports
// whether anything changed, and lists the changed files that have no copy.
//
// If it fails, as on a full disk, Restore does what is left.
func (c *Backup) Seal(ctx context.Context, after *workspace.Snapshot) (changed bool, lost []string, err error) {
	c.stop()
	l := c.ledger
	l.Before, l.Stamps = map[string]state{}, nil
	differences := after.Differences(c.before)
	for rel, d := range differences {
		l.Before[rel] = state{Stamp: d.Before}
	}
	l.describe(c.index)
	if err = l.seal(c.dir, differences, after); err == nil && len(l.After) > 0 {
		err = l.takeCopies(ctx, c.dir)
	}
	for rel, s := range l.Before {
		if !s.Kept && !s.Stamp.Mode.IsDir() {
			lost = append(lost, rel)
		}
	}
	slices.Sort(lost)
	return len(l.After) > 0, lost, err
}

// Close stops the heartbeat. A backup that is not sealed is left for Recover.
func (c *Backup) Close() { c.stop() }

// Drop removes the backup of a run whose worker never started.
func (c *Backup) Drop() error {
	c.stop()
	// Remove the ledger first, so that a ledger is never found without its index.
	return errors.Join(os.RemoveAll(filepath.Join(c.dir, ledgerName)), os.RemoveAll(c.dir))
}
