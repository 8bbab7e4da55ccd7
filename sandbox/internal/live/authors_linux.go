package live

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"math"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/inside"
	"agentflow/sandbox/internal/mounts"
)

// authors tells the worker's files from the user's, in folders that both can write. Both have the
// same uid, but only the worker writes through the sandbox's mounts, and fanotify reports those
// writes. A user other than root can ask for that since Linux 6.16.
type authors struct {
	// A file that was written between blindFrom and blindUntil counts as the worker's, since nothing
	// was listening.
	blindFrom, blindUntil int64

	mu    sync.Mutex
	group *os.File
	// written holds a hash of the handle of each file that the worker has written.
	written map[uint64]struct{}
	seed    maphash.Seed
}

// listen starts to record the writes through the steps that are writable folders of the host.
func (a *authors) listen(in *Inside, steps []mounts.Step) {
	if in.Writes != nil && mark(in, in.Writes, steps) != nil {
		_ = in.Writes.Close()
		// On older kernels, only a group that root has made on the host can mark a mount.
		if in.Writes, _ = inside.NewWriteGroup(); in.Writes != nil && mark(in, in.Writes, steps) != nil {
			_ = in.Writes.Close()
			in.Writes = nil
		}
	}
	if in.Writes == nil {
		a.blindUntil = math.MaxInt64
		return
	}
	a.mu.Lock()
	a.group, a.blindUntil = in.Writes, time.Now().UnixNano()
	a.mu.Unlock()
	raw, err := in.Writes.SyscallConn()
	if err != nil {
		return
	}
	// Keep the kernel's queue short, until the group is closed.
	go raw.Read(func(fd uintptr) bool { //nolint:errcheck // It ends with the error of a closed file.
		a.drain(fd)
		time.Sleep(2 * time.Millisecond)
		return false
	})
}

func mark(in *Inside, group *os.File, steps []mounts.Step) error {
	raw, err := group.SyscallConn()
	for _, s := range steps {
		if err != nil {
			break
		}
		var folder int
		if folder, err = in.open(string(s.Target), unix.O_RDONLY|unix.O_DIRECTORY); err != nil {
			break
		}
		_ = raw.Control(func(fd uintptr) {
			err = unix.FanotifyMark(int(fd), unix.FAN_MARK_ADD|unix.FAN_MARK_MOUNT, unix.FAN_MODIFY|unix.FAN_CLOSE_WRITE, folder, "")
		})
		_ = unix.Close(folder)
	}
	return err
}

// drain records the events that are queued. If the queue has overflowed, the files whose events
// were lost count as the user's.
func (a *authors) drain(fd uintptr) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var buffer [16 << 10]byte
	for {
		n, err := unix.Read(int(fd), buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return
		}
		for events := buffer[:n]; len(events) > 0; {
			event := events[:binary.NativeEndian.Uint32(events)]
			events = events[len(event):]
			// After the metadata come a header, a file system's id, and a handle's size, type and bytes.
			const handleAt = unix.FAN_EVENT_METADATA_LEN + 4 + 8
			if len(event) > handleAt {
				size := binary.NativeEndian.Uint32(event[handleAt:])
				a.written[maphash.Bytes(a.seed, event[handleAt+4:][:4+size])] = struct{}{}
			}
		}
	}
}

// byWorker reports whether the worker has written a file, or may have.
func (a *authors) byWorker(id fileID, info *unix.Statx_t) bool {
	if at := writtenAt(info); at >= a.blindFrom && at <= a.blindUntil {
		return true
	}
	return a.seenWriting(id)
}

// seenWriting reports whether the worker is known to have written a file.
func (a *authors) seenWriting(id fileID) bool {
	if raw, err := a.group.SyscallConn(); err == nil {
		_ = raw.Control(a.drain)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	_, written := a.written[maphash.String(a.seed, id.handle)]
	return written
}
