package run

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/base/ui"
	"agentflow/internal/run/runid"
)

// OwnerMark is the name of an empty file in a run's folder. It marks a run that has been handed
// over to a named cleanup owner.
const OwnerMark = "handed-over"

// HandOver marks the run as left to its cleanup owner, which gives it an entry in `agentflow
// status`. The owner's name is in the journal.
func (r *Journal) HandOver() error { return os.WriteFile(filepath.Join(r.Dir, OwnerMark), nil, 0o600) }

// The limits on the stored runs of one workspace. Runs that hold saved files, such as the copies for
// `runs restore`, have a quota of their own, so that other runs can never push them out.
const (
	maxRuns       = 500
	maxPlainBytes = 1 << 30
	maxSavedBytes = 2 << 30
	// keepSaved is how long saved files are kept whatever the quota, since they may be only copies.
	keepSaved = 14 * 24 * time.Hour
	// maxAge is how long a run is kept within the quota.
	maxAge = 180 * 24 * time.Hour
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
	return errors.Join(tally.Truncate(0), prune(r.stateDir, time.Now(), quota{maxRuns, maxPlainBytes}, quota{maxRuns, maxSavedBytes}), pruneCopies(r.stateDir))
}

// A quotaKey says which quota a run counts against. The workspaces that no longer exist share the
// workspace "".
type quotaKey struct {
	workspace string
	saving    bool
}

// prune goes through the runs from the latest to the oldest, and deletes each that is too old or
// does not fit into its workspace's quota. saving is the quota of the runs with saved files, and
// plain is that of the others.
func prune(stateDir string, now time.Time, plain, saving quota) error {
	ids, err := List(stateDir)
	left := map[quotaKey]*quota{}
	var dropped []string
	for _, id := range slices.Backward(ids) {
		dir := Dir(stateDir, id)
		saved, listErr := savedFilesIn(dir)
		age := now.Sub(lastChange(dir, saved))
		if listErr != nil || len(saved) > 0 && age < keepSaved || whyNeverPruned(stateDir, id, saved) != "" {
			continue
		}
		key, full := quotaKey{saving: len(saved) > 0}, plain
		if key.saving {
			full = saving
		}
		if head, err := read(stateDir, id, true); err == nil && fsutil.Exists(head.Workspace) {
			key.workspace = head.Workspace
		}
		left[key] = cmp.Or(left[key], &full)
		if age < maxAge && left[key].take(sizeOf(dir)) {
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
		Code: finding.RecordPruned,
		Problem: fmt.Sprintf("a run's saved files are kept for %d days, and after that only within the limits on old runs, so these were removed: %s",
			keepSaved/(24*time.Hour), ui.Summarize(dropped)),
		Next: "see which others hold files, and copy what you need, with: agentflow runs list --all",
	})
}

// lastChange returns when a run's folder, or one of the named entries in it, was last modified.
// That is later than the run's end if the run was recovered or undone afterwards.
func lastChange(dir string, names []string) (last time.Time) {
	for _, name := range append([]string{"."}, names...) {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last
}

// CopiesIn returns the folder that holds, for each workspace, the copies that its runs share.
func CopiesIn(stateDir string) string { return filepath.Join(stateDir, state.CopiesDir) }

// CopiesNeededSince returns a time such that the shared copies which were last used before it may
// be removed. A run that is live or needs recovery still needs the copies from its start.
func CopiesNeededSince(stateDir string) time.Time {
	since := time.Now().Add(-keepSaved)
	ids, err := Unsettled(stateDir)
	if err != nil {
		return time.Time{}
	}
	if len(ids) > 0 && runid.Time(ids[0]).Before(since) {
		return runid.Time(ids[0])
	}
	return since
}

// pruneCopies removes the shared copies of each workspace in which no run has needed them lately.
func pruneCopies(stateDir string) (err error) {
	top, since := CopiesIn(stateDir), CopiesNeededSince(stateDir)
	stores, _ := os.ReadDir(top) // The folder exists only after a run in place.
	for _, store := range stores {
		dir := filepath.Join(top, store.Name())
		if !lastChange(dir, nil).Before(since) {
			continue
		}
		// A launch updates the time under this lock.
		if lock, lockErr := fsutil.LockFolder(dir); lockErr == nil {
			if lastChange(dir, nil).Before(since) {
				err = errors.Join(err, os.RemoveAll(dir))
			}
			_ = lock.Close()
		}
	}
	return err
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
