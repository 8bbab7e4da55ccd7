package inplace

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/platform"
	statefile "agentflow/internal/base/state"
	"agentflow/internal/run"
)

const (
	ticketVersion = 1
	pollInterval  = 100 * time.Millisecond
)

// A LockRequest says who wants to lock which paths.
type LockRequest struct {
	// Who names the requester in messages. Run is set only if the requester is a launch.
	Who string `json:"who"`
	Run string `json:"run"`
	// Job, if set, identifies the work. A second request for the same Job gets a DuplicateError.
	Job string `json:"job"`
	// Shared requests do not wait for each other.
	Shared bool `json:"shared"`
	// Paths are absolute, with links resolved.
	Paths []string `json:"paths"`
}

// A ticket is a LockRequest as it is stored in the queue's folder.
type ticket struct {
	Version int `json:"version"`
	LockRequest

	file string
}

// A Lock is a held lock on some paths.
type Lock struct {
	// Contended says that another process held the paths first, or died holding them. Anything read
	// from those paths before Acquire is then stale.
	Contended bool

	stateDir string
	request  LockRequest
	file     *os.File
}

// A DuplicateError says that the same Job is in the queue already.
type DuplicateError struct{ Run string }

func (e DuplicateError) Error() string { return "run " + e.Run + " has asked for the same work" }

// Acquire locks the paths, after every earlier request for any of them has ended. It calls waiting
// for each request that it has to wait for, with a path that both want.
func Acquire(ctx context.Context, stateDir string, r LockRequest, waiting func(ahead LockRequest, path string)) (*Lock, error) {
	t := &Lock{stateDir: stateDir, request: r}
	ahead, err := t.enqueue(ctx)
	for _, other := range ahead {
		if err == nil {
			err = t.await(ctx, other, func() { waiting(other.LockRequest, sharedPath(r.Paths, other.Paths)) })
		}
	}
	if err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

// Covers reports whether the lock already holds every path in r.
func (t *Lock) Covers(r LockRequest) bool {
	return t != nil && !slices.ContainsFunc(r.Paths, func(p string) bool { return !fsutil.WithinAny(t.request.Paths, p) })
}

// Release releases the lock. It does nothing if the lock is nil or already released.
func (t *Lock) Release() {
	if t != nil && t.file != nil {
		_ = os.Remove(t.file.Name()) // If this fails, the next request removes the unlocked ticket.
		_ = t.file.Close()
		t.file = nil
	}
}

// enqueue joins the queue, and returns the earlier tickets that conflict with this one, oldest
// first.
func (t *Lock) enqueue(ctx context.Context) (ahead []ticket, err error) {
	dir := filepath.Join(t.stateDir, statefile.PathLocksDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	queueLock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := queueLock.TryLockContext(ctx, time.Millisecond); err != nil {
		return nil, err
	}
	defer queueLock.Close()
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		other, live, err := t.read(filepath.Join(dir, entry.Name()))
		switch {
		case err != nil:
			return nil, err
		case live && other.Job != "" && other.Job == t.request.Job:
			return nil, DuplicateError{other.Run}
		case sharedPath(t.request.Paths, other.Paths) != "" && (!other.Shared || !t.request.Shared):
			ahead = append(ahead, other)
			t.Contended = true
		}
	}
	return ahead, t.write(filepath.Join(dir, fmt.Sprintf("%020d-%.8s", time.Now().UnixNano(), rand.Text())))
}

// write creates the ticket. The file stays open and locked for as long as the request is in the queue.
func (t *Lock) write(name string) (err error) {
	if t.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return err
	}
	if err := syscall.Flock(int(t.file.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return json.NewEncoder(t.file).Encode(ticket{Version: ticketVersion, LockRequest: t.request})
}

// read returns the ticket in a file, and whether its owner is alive. read removes a dead run's
// ticket only after that run is recovered, so that every later request learns that there is
// something to recover. A newer agentflow's ticket is never removed.
func (t *Lock) read(name string) (other ticket, live bool, err error) {
	if live, err = fsutil.Locked(name); err != nil {
		return other, false, err
	}
	other, err = statefile.File[ticket]{Path: name, Version: ticketVersion}.Load()
	problem := statefile.ProblemOf(err)
	other.file = name
	switch {
	case problem == statefile.Absent:
		return other, false, nil
	case live && err != nil:
		return other, live, finding.Finding{
			Code: finding.RecordUnreadable, Path: name, Problem: "another agentflow process has locked some paths, and this one cannot read its lock file",
			Next: "wait for it to end, or upgrade agentflow",
		}
	case !live && problem != statefile.Newer && (other.Run == "" || run.Settled(t.stateDir, other.Run)):
		return other, false, os.RemoveAll(name)
	}
	return other, live, nil
}

// await blocks until the owner of other has released its lock. It calls waiting once if it has to
// wait.
func (t *Lock) await(ctx context.Context, other ticket, waiting func()) error {
	for notified := false; ; notified = true {
		held, err := fsutil.Locked(other.file)
		if _, statErr := os.Lstat(other.file); err == nil && !held && statErr == nil && other.Run != "" {
			// The kernel frees a killed launcher's locks one by one. Recovery checks the run's own
			// lock, so wait for that too.
			held, err = run.Live(t.stateDir, other.Run)
		}
		if err != nil || !held {
			return err
		}
		if !notified {
			waiting()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// sharedPath returns a path that lies at or beneath one of each list, or "".
func sharedPath(a, b []string) string {
	for _, pair := range [][2][]string{{a, b}, {b, a}} {
		outer := map[string]bool{}
		for _, p := range pair[0] {
			outer[comparablePath(p)] = true
		}
		for _, p := range pair[1] {
			for dir := comparablePath(p); len(dir) > 1; dir = filepath.Dir(dir) {
				if outer[dir] {
					return p
				}
			}
		}
	}
	return ""
}

// comparablePath normalises p for comparing with a ticket's paths. It replaces invalid UTF-8, as
// JSON does. On a Mac it also folds case, since names that differ only in case are usually one
// file.
func comparablePath(p string) string {
	p = string([]rune(p))
	if platform.OS == "darwin" {
		return strings.ToLower(p)
	}
	return p
}
