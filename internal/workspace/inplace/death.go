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

// A killed launcher cannot record what its worker left. What tells the worker's
// changes from a person's is then the time of its death: no process can set a
// file's change time back.

const (
	aliveName = "alive"
	beat      = time.Second
)

// markLife keeps a file's time at a moment at which this process is known to have
// lived. That serves when the sandbox cannot record the death, as in a power cut.
func markLife(dir string) (stop func(), err error) {
	alive := filepath.Join(dir, aliveName)
	if err := os.WriteFile(alive, nil, 0o600); err != nil {
		return nil, err
	}
	mark := func() { _ = os.Chtimes(alive, time.Time{}, time.Now()) } // An earlier time only leaves more alone.
	ticker, done := time.NewTicker(beat), make(chan struct{})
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

// Recover seals the copies of a run whose launcher died. ended is when its last
// process did, or zero if that is unknown. It calls tidy, whose changes count as
// the run's, in any case.
func Recover(runDir string, ended time.Time, tidy func() error) (tidyErr, err error) {
	dir := dirIn(runDir)
	l, err := load(dir)
	if l == nil && err == nil {
		err = os.RemoveAll(dir) // No worker was started.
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
	found, _ := l.boundary().Snapshot() // What cannot be read now, tidy opens up or reports.
	later := l.changedAfter(died, found)
	if err := tidy(); err != nil {
		return err, nil
	}
	after, err := l.boundary().Snapshot()
	return nil, errors.Join(err, l.seal(dir, after, later))
}

func (l *ledger) changedAfter(died int64, found *workspace.Snapshot) map[string]bool {
	now, later := states(found), map[string]bool{}
	for rel, s := range now {
		if s.Stamp == l.Before[rel].Stamp {
			continue
		}
		changed := s.Stamp.Changed
		// A file that came with its folder keeps its old time, and only the folder tells.
		for dir := path.Dir(rel); dir != "." && now[dir].Stamp.Inode != l.Before[dir].Stamp.Inode && s.Stamp.Changed < l.Began-int64(beat); dir = path.Dir(dir) {
			changed = max(changed, now[dir].Stamp.Changed)
		}
		if changed > died {
			later[rel] = true
		}
	}
	return later
}
