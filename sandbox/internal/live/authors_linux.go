package live

import (
	"cmp"
	"errors"
	"math"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/calls"
	"agentflow/sandbox/internal/notify"
)

const (
	// A file that a call is about to create is looked for every settleEvery, for at most createTime.
	settleEvery = 5 * time.Millisecond
	createTime  = time.Second
	// maxWritten bounds the launcher's memory, whatever the worker writes.
	maxWritten = 500_000
)

// authors tells the worker's files from the user's, in folders that both can write. Both have the
// same uid, and the kernel tells only root who made a change. So the sandbox announces each call
// that writes or renames a file, and authors notes the file before it lets the call go on.
//
// A worker can claim a file by changing the path after it was read. That gains it nothing: it could
// as well create the file itself, and wait for the user to fill it.
type authors struct {
	mu sync.Mutex
	// root is the sandbox's root folder.
	root    *os.File
	written map[fileID]bool
	// creating holds, by thread, the path that did not exist yet at the thread's latest call.
	creating map[uint32]creation
	// Any file written between blindFrom and blindUntil counts as the worker's, since its calls
	// could not be read or kept. began is when the first command was about to start.
	began, blindFrom, blindUntil int64
}

type creation struct {
	path  string
	until time.Time
}

// Listen returns the handler of the calls that a sandbox announces, and a function to call once the
// sandbox is gone. root is the sandbox's root folder, which that function closes. Call Listen before
// the first command. If root is nil, each new file in a writable folder counts as the worker's.
func (k *Keeper) Listen(root *os.File) (handle notify.Handler, end func()) {
	a := &k.authors
	a.began = fileClock()
	if root == nil {
		a.blindFrom, a.blindUntil = a.began, math.MaxInt64
		return nil, nil
	}
	a.root, a.written, a.creating = root, map[fileID]bool{}, map[uint32]creation{}
	return a.handle, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		clear(a.creating)
		_ = root.Close()
	}
}

func (a *authors) handle(c *notify.Call) (again time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.settle()
	if c != nil && (c.Kind == calls.Open || c.Kind == calls.Rename || c.Kind == calls.Link) {
		a.note(c)
	}
	if len(a.creating) > 0 {
		return settleEvery
	}
	return 0
}

// note records the file of one call.
func (a *authors) note(c *notify.Call) {
	delete(a.creating, c.Thread()) // Its earlier call is over.
	path, err := pathOf(c)
	switch {
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EACCES): // The host forbids reading other processes.
		a.blindFrom = cmp.Or(a.blindFrom, fileClock())
		a.blindUntil = time.Now().Add(createTime).UnixNano()
	case err != nil, path == "", strings.HasPrefix(path, "/dev/"):
	case !a.claim(path):
		a.creating[c.Thread()] = creation{path, time.Now().Add(createTime)}
	}
}

// pathOf returns the absolute path in the sandbox that a call writes, or "" if it only reads.
func pathOf(c *notify.Call) (string, error) {
	if c.Kind == calls.Open {
		if flags, _, err := c.OpenFlags(); flags&calls.WriteFlags == 0 {
			return "", err
		}
	}
	return c.Path(c.File)
}

// claim records the file at path as the worker's. It reports whether there is one.
func (a *authors) claim(path string) bool {
	fd, err := unix.Openat2(int(a.root.Fd()), path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	if len(a.written) >= maxWritten {
		clear(a.written)
		a.blindFrom, a.blindUntil = a.began, time.Now().UnixNano()
	}
	var info unix.Statx_t
	if unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &info) == nil {
		a.written[identifyAt(fd, "", &info)] = true
	}
	return true
}

// settle claims the files that calls have created meanwhile.
func (a *authors) settle() {
	for thread, c := range a.creating {
		if a.claim(c.path) || time.Now().After(c.until) {
			delete(a.creating, thread)
		}
	}
}

// byWorker reports whether the worker has written a file, or may have.
func (a *authors) byWorker(id fileID, info *unix.Statx_t) bool {
	if a.seenWriting(id) {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return writtenAt(info) >= a.blindFrom && writtenAt(info) <= a.blindUntil
}

// seenWriting reports whether the worker is known to have written a file.
func (a *authors) seenWriting(id fileID) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.settle()
	return a.written[id]
}
