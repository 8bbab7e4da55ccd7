package live

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/calls"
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

// A notice is struct seccomp_notif, and a response struct seccomp_notif_resp.
type (
	notice struct {
		id                 uint64
		thread, _          uint32
		number, _          uint32
		instructionPointer uint64
		args               [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		_     int32
		flags uint32
	}
)

// Listen answers the calls that a sandbox announces on listener, until the sandbox is gone. It then
// closes listener and root, which is the sandbox's root folder. Call it before the first command.
// If listener is nil, each new file in a writable folder counts as the worker's.
func (k *Keeper) Listen(listener, root *os.File) {
	a := &k.authors
	a.began = fileClock()
	if listener == nil {
		a.blindFrom, a.blindUntil = a.began, math.MaxInt64
		_ = root.Close()
		return
	}
	a.root, a.written, a.creating = root, map[fileID]bool{}, map[uint32]creation{}
	go func() {
		defer listener.Close()
		a.serve(listener.Fd())
		a.mu.Lock()
		defer a.mu.Unlock()
		clear(a.creating)
		_ = root.Close()
	}()
}

func (a *authors) serve(listener uintptr) {
	// This keeps both sides on one processor, on kernels that know it.
	_ = unix.IoctlSetInt(int(listener), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	writes := calls.Writes()
	for timeout := -1; ; {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, _ = unix.Poll(ready, timeout) // A signal interrupts it.
		if ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var n notice
		received := ready[0].Revents&unix.POLLIN != 0
		if received {
			_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n)))
			received = errno == 0 // The caller may have been interrupted.
		}
		a.mu.Lock()
		a.settle()
		if received {
			a.note(&n, writes[slices.IndexFunc(writes, func(w calls.Write) bool { return w.Number == n.number })])
		}
		timeout = -1
		if len(a.creating) > 0 {
			timeout = int(settleEvery.Milliseconds())
		}
		a.mu.Unlock()
		if received {
			r := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&r))) // It may have been killed.
		}
	}
}

// note records the file of one call.
func (a *authors) note(n *notice, call calls.Write) {
	delete(a.creating, n.thread) // Its earlier call is over.
	path, err := pathOf(n, call)
	switch {
	case errors.Is(err, unix.EPERM), errors.Is(err, unix.EACCES): // The host forbids reading other processes.
		a.blindFrom = cmp.Or(a.blindFrom, fileClock())
		a.blindUntil = time.Now().Add(createTime).UnixNano()
	case err != nil, path == "", strings.HasPrefix(path, "/dev/"):
	case !a.claim(path):
		a.creating[n.thread] = creation{path, time.Now().Add(createTime)}
	}
}

// pathOf returns the absolute path in the sandbox that a call writes, or "" if it only reads.
func pathOf(n *notice, call calls.Write) (string, error) {
	read := func(address uint64, to []byte) (int, error) {
		local := []unix.Iovec{{Base: &to[0]}}
		local[0].SetLen(len(to))
		return unix.ProcessVMReadv(int(n.thread), local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(to)}}, 0)
	}
	var buffer [unix.PathMax]byte
	if call.Number == unix.SYS_OPENAT2 {
		if _, err := read(n.args[2], buffer[:8]); err != nil || binary.NativeEndian.Uint64(buffer[:])&calls.WriteFlags == 0 {
			return "", err
		}
	}
	size, err := read(n.args[call.Path], buffer[:]) // It stops at the first page that is not mapped.
	if err != nil {
		return "", err
	}
	path, _, _ := bytes.Cut(buffer[:size], []byte{0})
	if bytes.HasPrefix(path, []byte("/")) {
		return string(path), nil
	}
	from := "cwd"
	if call.Dir != calls.None && int32(n.args[call.Dir]) != unix.AT_FDCWD {
		from = fmt.Sprint("fd/", int32(n.args[call.Dir]))
	}
	dir, err := os.Readlink(fmt.Sprintf("/proc/%d/%s", n.thread, from))
	return dir + "/" + string(path), err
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
