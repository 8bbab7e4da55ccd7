package run

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// OwnerMark is the name of an empty file in a run's folder. It marks a run that has been handed
// over to a named cleanup owner.
const OwnerMark = "handed-over"

// HandOver marks the run as left to its cleanup owner, which gives it an entry in `agentflow
// status`. The owner's name is in the journal.
func (r *Journal) HandOver() error { return os.WriteFile(filepath.Join(r.Dir, OwnerMark), nil, 0o600) }

// The limits on stored runs. Runs that hold saved files, such as the backups for `runs restore`,
// have a quota of their own, so that other runs can never push them out.
const (
	maxRuns       = 500
	maxPlainBytes = 1 << 30
	maxSavedBytes = 2 << 30
	// Old runs are pruned once in every pruneEvery runs. A run counts once more for each heavyBytes
	// in its folder.
	pruneEvery = 50
	heavyBytes = 16 << 20
)

// A quota is how many more runs, and how many more bytes, may be kept.
type quota struct {
	runs  int
	bytes int64
}

func (r *quota) take(size int64) bool {
	fits := r.runs > 0 && size <= r.bytes
	if fits {
		r.runs, r.bytes = r.runs-1, r.bytes-size
	}
	return fits
}

// Count counts a run that is about to end. Once in every pruneEvery runs, it also deletes the old
// runs that exceed the limits. If a deleted run held saved files, the error includes the finding
// "record-pruned", which names them.
func (r *Journal) Count() error {
	// The count is stored as the file's length, so appending to it needs no lock.
	tally, err := os.OpenFile(filepath.Join(runsIn(r.stateDir), ".count"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer tally.Close()
	// If the write fails, the disk is probably full, so prune now.
	if _, err := tally.WriteString(strings.Repeat(".", int(min(1+sizeOf(r.Dir)/heavyBytes, pruneEvery)))); err == nil {
		if count, err := tally.Seek(0, io.SeekCurrent); err != nil || count < pruneEvery {
			return err
		}
	}
	return errors.Join(tally.Truncate(0), prune(r.stateDir, quota{maxRuns, maxPlainBytes}, quota{maxRuns, maxSavedBytes}))
}

// prune goes through the runs from the latest to the oldest, and deletes each that does not fit
// into its quota. saving is the quota of the runs with saved files, and plain is that of the
// others.
func prune(stateDir string, plain, saving quota) error {
	ids, err := List(stateDir)
	var dropped []string
	for _, id := range slices.Backward(ids) {
		dir := Dir(stateDir, id)
		saved, listErr := savedFilesIn(dir)
		left := &plain
		if len(saved) > 0 {
			left = &saving
		}
		if listErr != nil || whyNeverPruned(stateDir, id, saved) != "" || left.take(sizeOf(dir)) {
			continue
		}
		// Keep a live run, and a run that cannot be read, such as one from a newer version.
		live, liveErr := Live(stateDir, id)
		if _, readErr := read(stateDir, id, false); liveErr != nil || readErr != nil || live {
			continue
		}
		err = errors.Join(err, fsutil.RemoveAll(dir))
		if len(saved) > 0 {
			dropped = append(dropped, fmt.Sprintf("%s (%s)", id, strings.Join(saved, ", ")))
		}
	}
	if len(dropped) == 0 {
		return err
	}
	return errors.Join(err, finding.Finding{
		Code:    finding.RecordPruned,
		Problem: fmt.Sprintf("at most %d runs with saved files are kept, within %d GiB, so these were removed: %s", maxRuns, maxSavedBytes>>30, strings.Join(dropped, ", ")),
		Next:    "see which others hold files, and copy what you need, with: agentflow runs list --all",
	})
}

// savedFilesIn lists the entries of a run's folder other than its journal, logs and stop pipe.
func savedFilesIn(dir string) (saved []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains([]string{journalName, logName, logName + olderSuffix, stopName}, entry.Name()) {
			saved = append(saved, entry.Name())
		}
	}
	return saved, err
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

// whyNeverPruned returns why a run is exempt from the limits, or "" if it is not.
func whyNeverPruned(stateDir, id string, saved []string) string {
	switch {
	case !Settled(stateDir, id):
		return "it needs recovery"
	case slices.Contains(saved, OwnerMark):
		return "a cleanup owner has inherited it"
	}
	return ""
}

// Kept returns why a finished run is kept for longer than ordinary runs, or "" if it is not.
func (r *Record) Kept(stateDir string) string {
	saved, err := savedFilesIn(r.Dir)
	switch why := whyNeverPruned(stateDir, r.ID, saved); {
	case why != "":
		return why
	case err != nil:
		return err.Error()
	case len(saved) > 0:
		return "its folder holds " + strings.Join(saved, ", ")
	}
	return ""
}
