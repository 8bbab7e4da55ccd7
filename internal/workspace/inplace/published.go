package inplace

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"agentflow/internal/base/publish"
)

// RecordPublished stores the changes that were published from a private copy as a sealed ledger, so
// that Restore can undo them. It takes the old files from the job. It may be repeated.
func RecordPublished(runDir string, job publish.Job, changes []publish.Change) error {
	if len(changes) == 0 {
		return nil
	}
	dir := backupDir(runDir)
	l := &ledger{Version: version, Root: job.Original, Write: job.Paths, Sealed: true, Before: map[string]state{}, After: map[string]state{}}
	for _, c := range changes {
		l.After[c.Path] = stateOf(c.After)
		if before := stateOf(c.Before); before.exists() {
			before.Kept = before.Sum != ""
			l.Before[c.Path] = before
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// The ledger is saved first, since copies without a ledger are taken for those of a run that never started.
	if err := l.save(dir); err != nil {
		return err
	}
	for rel, before := range l.Before {
		if !before.Stamp.Mode.IsRegular() || !before.Kept {
			continue
		}
		if err := os.Rename(job.OldFile(rel), filepath.Join(dir, before.Sum)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func stateOf(v publish.Version) state {
	s := state{Stamp: v.Stamp, Target: v.Target}
	if v.Sum != (publish.Version{}).Sum {
		s.Sum = hex.EncodeToString(v.Sum[:])
	}
	return s
}
