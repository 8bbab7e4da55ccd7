package undo

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"agentflow/internal/fsutil"
	"agentflow/internal/workspace"
)

// A killed launcher cannot record what its worker left. What tells the worker's
// changes from a person's is then the time of its death: no process can set a
// file's change time back.

const (
	aliveName = "alive"
	beat      = time.Second
)

// markLife keeps a file's time at the last moment at which this process is known
// to have lived. A shell writes to it when its input closes, which is at once;
// the beat serves when that shell dies too.
func markLife(ctx context.Context, dir string) (stop func(), err error) {
	alive, err := os.OpenFile(filepath.Join(dir, aliveName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer alive.Close()
	witness := exec.Command("/bin/sh", "-c", "read -r line; echo")
	witness.Dir, witness.Env, witness.Stdout = "/", []string{}, alive
	witness.SysProcAttr, witness.ExtraFiles = &syscall.SysProcAttr{Setsid: true}, fsutil.SharedLock(ctx)
	lifeline, err := witness.StdinPipe()
	if err == nil {
		err = witness.Start()
	}
	if err != nil {
		return nil, err
	}
	ticker, done := time.NewTicker(beat), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				_ = os.Chtimes(alive.Name(), time.Time{}, time.Now()) // An earlier time only leaves more alone.
			}
		}
	}()
	return sync.OnceFunc(func() {
		ticker.Stop()
		close(done)
		_ = lifeline.Close()
		_ = witness.Wait()
	}), nil
}

// Recover seals the copies of a run whose launcher died. It calls tidy, whose
// changes count as the run's, in any case.
func Recover(runDir string, tidy func() error) (tidyErr, err error) {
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
