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
	poll          = 100 * time.Millisecond
)

// A LockRequest is who wants which paths.
type LockRequest struct {
	// Who is a name for people. Run is empty unless a launch asks.
	Who string `json:"who"`
	Run string `json:"run"`
	// Job, if set, names work that must not be asked for twice.
	Job string `json:"job"`
	// Shared requests do not wait for each other.
	Shared bool `json:"shared"`
	// Paths are real and absolute.
	Paths []string `json:"paths"`
}

type ticket struct {
	Version int `json:"version"`
	LockRequest

	file string
}

// A Lock is a place in the queue.
type Lock struct {
	// Followed says that another held the paths, or died holding them, so that
	// what was known of them before Take is stale.
	Followed bool

	stateDir string
	request  LockRequest
	file     *os.File
}

// A DuplicateError says that the same Job is in the queue already.
type DuplicateError struct{ Run string }

func (e DuplicateError) Error() string { return "run " + e.Run + " has asked for the same work" }

// Acquire returns when every earlier request for any of the paths has ended. It
// tells waiting of each that it waits for, and of a path that they share.
func Acquire(ctx context.Context, stateDir string, r LockRequest, waiting func(ahead LockRequest, path string)) (*Lock, error) {
	t := &Lock{stateDir: stateDir, request: r}
	ahead, err := t.enter(ctx)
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

// Covers reports whether r asks for nothing that the turn does not hold.
func (t *Lock) Covers(r LockRequest) bool {
	return t != nil && !slices.ContainsFunc(r.Paths, func(p string) bool { return !fsutil.WithinAny(t.request.Paths, p) })
}

// Release ends the turn, if there is one.
func (t *Lock) Release() {
	if t != nil && t.file != nil {
		_ = os.Remove(t.file.Name()) // Once it is unlocked, the next to come removes it.
		_ = t.file.Close()
		t.file = nil
	}
}

// enter joins the queue, and returns those ahead, oldest first.
func (t *Lock) enter(ctx context.Context) (ahead []ticket, err error) {
	dir := filepath.Join(t.stateDir, statefile.PathLocksDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	door := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if _, err := door.TryLockContext(ctx, time.Millisecond); err != nil {
		return nil, err
	}
	defer door.Close()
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
			ahead, t.Followed = append(ahead, other), true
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
			Code: finding.RecordUnreadable, Path: name, Problem: "another agentflow holds paths, in a form that this one cannot read",
			Next: "wait for it to end, or upgrade agentflow",
		}
	case !live && problem != statefile.Newer && (other.Run == "" || run.Settled(t.stateDir, other.Run)):
		return other, false, os.RemoveAll(name)
	}
	return other, live, nil
}

func (t *Lock) await(ctx context.Context, other ticket, waiting func()) error {
	for told := false; ; told = true {
		held, err := fsutil.Locked(other.file)
		if _, left := os.Lstat(other.file); err == nil && !held && left == nil && other.Run != "" {
			// A killed launcher's locks go one by one, and recovery goes by this one.
			held, err = run.Live(t.stateDir, other.Run)
		}
		if err != nil || !held {
			return err
		}
		if !told {
			waiting()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(poll):
		}
	}
}

// sharedPath returns a path that lies at or beneath one of each list, or "".
func sharedPath(a, b []string) string {
	for _, pair := range [][2][]string{{a, b}, {b, a}} {
		outer := map[string]bool{}
		for _, p := range pair[0] {
			outer[spelling(p)] = true
		}
		for _, p := range pair[1] {
			for dir := spelling(p); len(dir) > 1; dir = filepath.Dir(dir) {
				if outer[dir] {
					return p
				}
			}
		}
	}
	return ""
}

// spelling spells a path as it comes back from a ticket. On a Mac, names that
// differ in case are usually one file.
func spelling(p string) string {
	p = string([]rune(p))
	if platform.OS == "darwin" {
		return strings.ToLower(p)
	}
	return p
}
