package live

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Inside holds the handles by which the launcher sees and changes a sandbox's mounts.
type Inside struct {
	// Root is the sandbox's root folder.
	Root *os.File
	// User and Mounts are its namespaces. They are nil if no mount can be added, as on gVisor.
	User, Mounts *os.File
}

// Close closes the handles.
func (in *Inside) Close() {
	for _, f := range []*os.File{in.Root, in.User, in.Mounts} {
		_ = f.Close()
	}
}

// A sight is what the sandbox has at a path.
type sight struct {
	unix.Statx_t
	writable bool
}

// isMount reports whether something is mounted at exactly this path.
func (s *sight) isMount() bool { return s.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 }

// shows reports whether the sandbox has the host's own file there.
func (s *sight) shows(host *unix.Statx_t) bool {
	return s.Ino == host.Ino && s.Dev_major == host.Dev_major && s.Dev_minor == host.Dev_minor
}

// open opens a path of the sandbox, and follows no link.
func (in *Inside) open(p string, flags uint64) (int, error) {
	return unix.Openat2(int(in.Root.Fd()), p[1:], &unix.OpenHow{Flags: flags | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// see returns what the sandbox has at p.
func (in *Inside) see(p string) (*sight, error) {
	fd, err := in.open(p, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var s sight
	var disk unix.Statfs_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS, &s.Statx_t); err != nil {
		return nil, err
	}
	if err := unix.Fstatfs(fd, &disk); err != nil {
		return nil, err
	}
	// An overlay keeps the worker's files apart, so the host's folder beneath it is read-only.
	s.writable = disk.Flags&unix.ST_RDONLY == 0 && disk.Type != unix.OVERLAYFS_SUPER_MAGIC
	return &s, nil
}

// stat describes the user's file that belongs at p.
func (k *Keeper) stat(p string) (*unix.Statx_t, error) {
	var info unix.Statx_t
	return &info, unix.Statx(unix.AT_FDCWD, k.onHost(p), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &info)
}

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }

// writtenAt returns when a file was created or last written, whichever is later.
func writtenAt(info *unix.Statx_t) int64 {
	return max(nanoseconds(info.Btime), nanoseconds(info.Mtime))
}

// fileClock returns the time as the kernel would stamp it on a file, which lags by up to a tick.
func fileClock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // Every kernel has this clock.
	return now.Nano()
}

// A fileID names a file under any of its names. Unlike an inode number, it is not used again for a
// later file.
type fileID struct {
	device, inode uint64
	birth         string
}

// identify returns the ID of the user's file that belongs at p.
func (k *Keeper) identify(p string, info *unix.Statx_t) fileID {
	return identifyAt(unix.AT_FDCWD, k.onHost(p), info)
}

func identifyAt(dir int, name string, info *unix.Statx_t) fileID {
	id := fileID{device: unix.Mkdev(info.Dev_major, info.Dev_minor), inode: info.Ino}
	// A handle includes the inode's generation. Two files can be born within one tick of the clock.
	if h, _, err := unix.NameToHandleAt(dir, name, unix.AT_EMPTY_PATH); err == nil {
		id.birth = string(h.Bytes())
	} else {
		id.birth = fmt.Sprint(info.Btime)
	}
	return id
}
