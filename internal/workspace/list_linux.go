package workspace

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"agentflow/internal/fsutil"
)

// The offsets in a linux_dirent64, which every architecture shares.
const atLength, atType, atName = 16, 18, 19

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// readFolder allocates once for many names, where os.File.ReadDir does so twice for each.
func readFolder(fd int, _ string) (listing []dirent, err error) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	for {
		n, err := unix.Getdents(fd, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			return listing, err
		}
		if listing == nil {
			listing = make([]dirent, 0, n/24) // No record is shorter.
		}
		for at, records := 0, string(buffer[:n]); at < n; at += int(binary.NativeEndian.Uint16(buffer[at+atLength:])) {
			name, _, _ := strings.Cut(records[at+atName:], "\x00")
			if name == "." || name == ".." {
				continue
			}
			if kind, err := kindOf(fd, name, records[at+atType]); err == nil {
				listing = append(listing, dirent{name, kind})
			} else if !errors.Is(err, fs.ErrNotExist) {
				return listing, err
			}
		}
	}
}

func kindOf(folder int, name string, listed byte) (fs.FileMode, error) {
	switch listed {
	case unix.DT_REG:
		return 0, nil
	case unix.DT_DIR:
		return fs.ModeDir, nil
	case unix.DT_LNK:
		return fs.ModeSymlink, nil
	}
	// The other kinds are rare, and some disks list none.
	stamp, err := fsutil.StampAt(folder, name)
	return stamp.Mode.Type(), err
}
