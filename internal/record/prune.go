package record

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/fsutil"
)

// The bounds on kept runs, which are applied once in pruneEvery runs.
const (
	keptRuns   = 500
	keptBytes  = 1 << 30
	pruneEvery = 50
)

// Count counts one run that has ended, and now and then removes the oldest
// beyond the bounds. It spares a run that is live, or that Kept gives a reason for.
func Count(stateDir string) error {
	// The count is the file's length, which needs no lock.
	tally, err := os.OpenFile(filepath.Join(runsIn(stateDir), ".count"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer tally.Close()
	// On a full disk it is time to prune in any case.
	if _, err := tally.WriteString("."); err == nil {
		if count, err := tally.Seek(0, io.SeekCurrent); err != nil || count < pruneEvery {
			return err
		}
	}
	return errors.Join(tally.Truncate(0), prune(stateDir, keptRuns, keptBytes))
}

func prune(stateDir string, runs int, bytes int64) error {
	ids, err := List(stateDir)
	for _, id := range slices.Backward(ids) {
		dir := filepath.Join(runsIn(stateDir), id)
		runs--
		if bytes -= ownSize(dir); runs >= 0 && bytes >= 0 {
			continue
		}
		// What cannot be read, such as a newer version's record, stays.
		live, liveErr := Live(stateDir, id)
		if r, readErr := read(stateDir, id, false); liveErr == nil && readErr == nil && !live && r.Kept(stateDir) == "" {
			err = errors.Join(err, fsutil.RemoveAll(dir))
		}
	}
	return err
}

func ownFiles() []string { return []string{journalName, logName, logName + olderSuffix, stopName} }

func ownSize(dir string) (size int64) {
	for _, name := range ownFiles() {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			size += info.Size()
		}
	}
	return size
}

// Kept says why a run that has ended is never pruned, or returns "".
func (r *Record) Kept(stateDir string) string {
	if !Settled(stateDir, r.ID) {
		return "it needs recovery"
	}
	entries, err := os.ReadDir(r.Dir)
	if err != nil {
		return err.Error()
	}
	var extras []string
	for _, entry := range entries {
		if !slices.Contains(ownFiles(), entry.Name()) {
			extras = append(extras, entry.Name())
		}
	}
	if len(extras) > 0 {
		return "its folder holds " + strings.Join(extras, ", ")
	}
	return ""
}
