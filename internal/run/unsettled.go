package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
)

// adoptTimeout is how long Adopt waits for the marker's lock. It is longer than one call of bd can
// take.
const adoptTimeout = 2 * time.Minute

func markersIn(stateDir string) string { return filepath.Join(stateDir, state.UnsettledDir) }

// Unsettled returns the ids of the runs that are live or need recovery, oldest
// first. It reads one small folder, and no journal.
func Unsettled(stateDir string) ([]string, error) { return idsIn(markersIn(stateDir)) }

// UnsettledOf is Unsettled for the runs of one task whose workspace is near dir. The latest run
// comes first.
func UnsettledOf(stateDir, dir, task string) (ids []string, err error) {
	all, err := Unsettled(stateDir)
	for _, r := range Heads(stateDir, all) {
		if r.Task == task && r.Near(dir) {
			ids = append(ids, r.ID)
		}
	}
	return ids, err
}

// Settled reports whether the run has ended and needs no recovery.
func Settled(stateDir, id string) bool {
	_, err := os.Lstat(filepath.Join(markersIn(stateDir), id))
	return errors.Is(err, fs.ErrNotExist)
}

// Settle records that the run needs no recovery, by removing its marker file.
func (r *Journal) Settle() error {
	return errors.Join(os.RemoveAll(filepath.Join(r.Dir, FingerprintsName)), os.RemoveAll(filepath.Join(markersIn(r.stateDir), r.ID)))
}

// Share returns a context whose helper processes inherit the lock on the run's marker. Recovery
// then waits until those processes have ended.
func (r *Journal) Share(ctx context.Context) context.Context { return fsutil.ShareLock(ctx, r.marker) }

// Stamped returns the change time (ctime) of the run's marker file. If the launcher has died, the
// sandbox updates that time when its last process has exited.
func (r *Journal) Stamped() time.Time {
	info, err := r.marker.Stat()
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, fsutil.StampOf(info).Changed)
}

// Adopt opens the journal of a run that needs recovery. It first waits until the processes of the
// run's launcher, and of any other recovery, have ended. It calls waiting if that takes over a
// second. It returns a nil Journal if the run is live or settled.
func Adopt(ctx context.Context, stateDir, id string, waiting func()) (*Journal, *Record, error) {
	if live, err := Live(stateDir, id); err != nil || live {
		return nil, nil, err
	}
	marker, err := os.Open(filepath.Join(markersIn(stateDir), id))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	r := &Journal{ID: id, Dir: Dir(stateDir, id), stateDir: stateDir, marker: marker}
	record, err := r.adopt(ctx, waiting)
	if record == nil || err != nil {
		_ = r.Close()
		return nil, nil, err
	}
	return r, record, nil
}

func (r *Journal) adopt(ctx context.Context, waiting func()) (*Record, error) {
	name := filepath.Join(r.Dir, journalName)
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		return nil, r.Settle() // The user deleted the record, which means: do not recover it.
	}
	if err := r.awaitMarker(ctx, waiting); err != nil || Settled(r.stateDir, r.ID) {
		return nil, err
	}
	record, err := read(r.stateDir, r.ID, false)
	if err != nil {
		return nil, err
	}
	if r.journal, err = os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return nil, err
	}
	_ = os.Remove(filepath.Join(r.Dir, stopName))
	r.size = record.validBytes
	if record.Torn > 0 {
		if err := r.journal.Truncate(r.size); err != nil {
			return nil, err
		}
		_ = r.Note(Torn.With(tornLine{record.Torn})) // The disk may still be full.
	}
	return record, nil
}

func (r *Journal) awaitMarker(ctx context.Context, waiting func()) error {
	notice, limit := time.After(time.Second), time.After(adoptTimeout)
	for {
		if err := syscall.Flock(int(r.marker.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-notice:
			waiting()
		case <-limit:
			return finding.Finding{
				Code: finding.RunBusy, Path: r.marker.Name(), Next: "see with lsof which process has this file open, end it, and run: agentflow runs recover",
				Problem: fmt.Sprintf("a process of run %s, or another recovery of it, is still at work after %s", r.ID, adoptTimeout),
			}
		case <-time.After(10 * time.Millisecond):
		}
	}
}
