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

// OwnerMark is an empty file in the folder of a run that a named owner inherits.
const OwnerMark = "handed-over"

// HandOver gives the run an entry in `agentflow status`. The journal names the owner.
func (r *Journal) HandOver() error { return os.WriteFile(filepath.Join(r.Dir, OwnerMark), nil, 0o600) }

// The bounds on kept runs. Those that hold saved files, such as copies for
// undoing, have room of their own, so that no number of other runs crowds them out.
const (
	keptRuns   = 500
	keptBytes  = 1 << 30
	savedBytes = 2 << 30
	// The bounds are applied once in pruneEvery runs. A run counts once more for
	// each heavyBytes in its folder.
	pruneEvery = 50
	heavyBytes = 16 << 20
)

// A room is what is left of a bound.
type room struct {
	runs  int
	bytes int64
}

func (r *room) take(size int64) bool {
	fits := r.runs > 0 && size <= r.bytes
	if fits {
		r.runs, r.bytes = r.runs-1, r.bytes-size
	}
	return fits
}

// Count counts a run that is about to end, and now and then removes others that
// are beyond the bounds. The finding "record-pruned" names those that held saved files.
func (r *Journal) Count() error {
	// The count is the file's length, which needs no lock.
	tally, err := os.OpenFile(filepath.Join(runsIn(r.stateDir), ".count"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer tally.Close()
	// On a full disk it is time to prune in any case.
	if _, err := tally.WriteString(strings.Repeat(".", int(min(1+sizeOf(r.Dir)/heavyBytes, pruneEvery)))); err == nil {
		if count, err := tally.Seek(0, io.SeekCurrent); err != nil || count < pruneEvery {
			return err
		}
	}
	return errors.Join(tally.Truncate(0), prune(r.stateDir, room{keptRuns, keptBytes}, room{keptRuns, savedBytes}))
}

// prune keeps, from the latest back, each run that still fits.
func prune(stateDir string, plain, saving room) error {
	ids, err := List(stateDir)
	var dropped []string
	for _, id := range slices.Backward(ids) {
		dir := Dir(stateDir, id)
		saved, listErr := savedIn(dir)
		left := &plain
		if len(saved) > 0 {
			left = &saving
		}
		if listErr != nil || needed(stateDir, id, saved) != "" || left.take(sizeOf(dir)) {
			continue
		}
		// What cannot be read, such as a newer version's record, stays.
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
		Problem: fmt.Sprintf("%d runs with saved files are kept, within %d GiB, so these were removed: %s", keptRuns, savedBytes>>30, strings.Join(dropped, ", ")),
		Next:    "see which others hold files, and copy what you need, with: agentflow runs list --all",
	})
}

// savedIn names what a run's folder holds besides its journal and logs.
func savedIn(dir string) (saved []string, err error) {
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

// needed says why no bound applies to a run, or returns "".
func needed(stateDir, id string, saved []string) string {
	switch {
	case !Settled(stateDir, id):
		return "it needs recovery"
	case slices.Contains(saved, OwnerMark):
		return "a cleanup owner has inherited it"
	}
	return ""
}

// Kept says why a run that has ended outlasts others, or returns "".
func (r *Record) Kept(stateDir string) string {
	saved, err := savedIn(r.Dir)
	switch why := needed(stateDir, r.ID, saved); {
	case why != "":
		return why
	case err != nil:
		return err.Error()
	case len(saved) > 0:
		return "its folder holds " + strings.Join(saved, ", ")
	}
	return ""
}
