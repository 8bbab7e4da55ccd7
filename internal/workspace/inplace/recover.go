package inplace

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"agentflow/internal/workspace"
)

// A killed launcher cannot record what its worker left. Recovery then tells the worker's changes
// from a person's by comparing each file's change time with the time of the launcher's death. No
// process can set a change time back.

const (
	aliveName         = "alive"
	heartbeatInterval = time.Second
)

// startHeartbeat touches a file in dir regularly, to record when this process was last alive.
// Recover relies on that time when the sandbox could not record the death, as in a power cut.
func startHeartbeat(dir string) (stop func(), err error) {
	alive := filepath.Join(dir, aliveName)
	if err := os.WriteFile(alive, nil, 0o600); err != nil {
		return nil, err
	}
	mark := func() { _ = os.Chtimes(alive, time.Time{}, time.Now()) } // After a failure, a restore only skips more files.
	ticker, done := time.NewTicker(heartbeatInterval), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				mark()
			}
		}
	}()
	return sync.OnceFunc(func() {
		ticker.Stop()
		close(done)
		mark()
	}), nil
}

// Recover seals the backup of a run whose launcher died. ended is when the run's last process
// exited, or zero if that is unknown. Recover calls tidy even if there is no backup. Changes that
// tidy makes count as the run's. Recover runs no other program, so TakeCopies must follow.
func Recover(runDir string, ended time.Time, tidy func() error) (tidyErr, err error) {
	dir := backupDir(runDir)
	l, err := load(dir)
	if l == nil && err == nil {
		// No worker was started. Any other file in the folder may be an only copy, and stays.
		for _, name := range []string{indexName, packName, ledgerName + ".new", ""} {
			_ = os.Remove(filepath.Join(dir, name))
		}
	}
	if l == nil || l.Sealed {
		return tidy(), err
	}
	died := l.Began
	if info, err := os.Stat(filepath.Join(dir, aliveName)); err == nil {
		died = info.ModTime().UnixNano()
	}
	if !ended.IsZero() {
		died = max(died, ended.UnixNano())
	}
	found, _ := l.boundary().Snapshot() // tidy unlocks or reports whatever cannot be read now.
	l.Later = l.changedAfter(died, found)
	if err := tidy(); err != nil {
		return err, nil
	}
	if l.Version == indexedVersion {
		x, err := loadIndex(dir)
		if err != nil {
			return nil, err
		}
		l.describe(x)
	}
	after, err := l.boundary().Snapshot()
	if err := l.seal(dir, l.differences(after), after); err != nil {
		return nil, err
	}
	if l.Version == version && len(l.After) > 0 {
		err = errors.Join(err, l.removeUnneeded(dir))
	}
	return nil, err
}

func states(s *workspace.Snapshot) map[string]state {
	all := make(map[string]state, s.Len())
	for rel, stamp := range s.Entries() {
		all[rel] = state{Stamp: stamp}
	}
	return all
}

// differences is Snapshot.Differences for a ledger whose Before holds every entry.
func (l *ledger) differences(after *workspace.Snapshot) map[string]workspace.Difference {
	now, all := states(after), map[string]workspace.Difference{}
	for _, side := range []map[string]state{l.Before, now} {
		for rel := range side {
			if d := (workspace.Difference{Before: l.Before[rel].Stamp, After: now[rel].Stamp}); d.Before != d.After {
				all[rel] = d
			}
		}
	}
	return all
}

// changedAfter returns the paths in found that were changed after the time died.
func (l *ledger) changedAfter(died int64, found *workspace.Snapshot) map[string]bool {
	now, later := states(found), map[string]bool{}
	for rel, s := range now {
		if s.Stamp == l.Before[rel].Stamp {
			continue
		}
		changed := s.Stamp.Changed
		// A file that was moved in with its folder keeps its old change time, so use the folder's.
		for dir := path.Dir(rel); dir != "." && now[dir].Stamp.Inode != l.Before[dir].Stamp.Inode &&
			s.Stamp.Changed < l.Began-int64(heartbeatInterval); dir = path.Dir(dir) {
			changed = max(changed, now[dir].Stamp.Changed)
		}
		if changed > died {
			later[rel] = true
		}
	}
	return later
}
