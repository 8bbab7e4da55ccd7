package live

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A cause says why a path is examined.
type cause int

const (
	// rescan is set if nothing is known to have changed. Only entries with a recent ctime are judged.
	rescan cause = 1 << iota
	// moved is set if the entry, or a folder above it, came from another watched folder.
	moved
	// growing is set if a file has been written, and may be written again.
	growing
	// settled is set if the entry has been postponed once already.
	settled
)

// A change is an entry to examine.
type change struct {
	path  string
	cause cause
}

// events is an inotify instance.
type events struct {
	// file is nil if the user has no instance left.
	file *os.File
	fd   int
	// folders holds the paths at which the sandbox shows each watched folder.
	folders map[int32][]string
	maximum int
	// incomplete is set once a folder could not be watched.
	incomplete bool
	// movedFrom is the cookie of the latest rename whose source was watched.
	movedFrom uint32
	buffer    []byte
}

func newEvents(maximum int) *events {
	e := &events{folders: map[int32][]string{}, maximum: maximum, buffer: make([]byte, 64<<10)}
	var err error
	if e.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err == nil {
		e.file = os.NewFile(uintptr(e.fd), "inotify")
	}
	return e
}

// watch adds the host's folder, whose changes are then reported beneath the path shown.
func (e *events) watch(folder, shown string) {
	const mask = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_MOVE | unix.IN_DELETE |
		unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK
	id, err := unix.InotifyAddWatch(e.fd, folder, mask)
	switch _, known := e.folders[int32(id)]; {
	case err != nil:
		e.incomplete = e.incomplete || !unreachable(err)
	case known || len(e.folders) < e.maximum:
		// A renamed folder leaves its earlier paths here, where they do no harm.
		const maxPaths = 4
		if paths := e.folders[int32(id)]; !slices.Contains(paths, shown) {
			e.folders[int32(id)] = append(paths[max(0, len(paths)+1-maxPaths):], shown)
		}
	default:
		_, _ = unix.InotifyRmWatch(e.fd, uint32(id))
		e.incomplete = true
	}
}

// wait returns the next changes, or none at the deadline. lost is set if the kernel dropped some.
func (e *events) wait(ctx context.Context, deadline time.Time) (changes []change, lost bool) {
	n, err := 0, e.file.SetReadDeadline(deadline)
	if err == nil && ctx.Err() == nil {
		n, err = e.file.Read(e.buffer)
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		e.incomplete = true
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(deadline), pollEvery)):
		}
	}
	for rest := e.buffer[:n]; len(rest) > 0; {
		field := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
		id, mask, cookie, end := int32(field(0)), field(1), field(2), unix.SizeofInotifyEvent+field(3)
		name := string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))
		rest = rest[end:]
		lost = lost || mask&unix.IN_Q_OVERFLOW != 0
		if mask&unix.IN_IGNORED != 0 {
			delete(e.folders, id)
		}
		for _, folder := range e.folders[id] {
			if name == "" {
				break
			}
			c := change{filepath.Join(folder, name), e.causeOf(mask, cookie)}
			// Creating, writing and closing a file are one change.
			if last := len(changes) - 1; last >= 0 && changes[last].path == c.path && changes[last].cause&moved == 0 {
				changes = changes[:last]
			}
			changes = append(changes, c)
		}
	}
	return changes, lost
}

func (e *events) causeOf(mask, cookie uint32) cause {
	switch {
	case mask&unix.IN_MOVED_FROM != 0:
		e.movedFrom = cookie
	case mask&unix.IN_MOVED_TO != 0 && cookie == e.movedFrom:
		return moved
	case mask&unix.IN_MODIFY != 0:
		return growing
	}
	return 0
}

// interrupt ends a wait.
func (e *events) interrupt() { _ = e.file.SetReadDeadline(time.Now()) }

// close does not wait, since the kernel takes milliseconds to drop the watches.
func (e *events) close() { go e.file.Close() }
