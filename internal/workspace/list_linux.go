package workspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
)

// The offsets in a linux_dirent64, which every architecture shares.
const atLength, atType, atName = 16, 18, 19

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// readFolder allocates twice for all the paths of one read, where os.File.ReadDir
// and path.Join would do so three times for each.
func readFolder(fd int, prefix string) (listing []dirent, err error) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	next := func(at int) int { return at + int(binary.NativeEndian.Uint16(buffer[at+atLength:])) }
	for {
		n, err := unix.Getdents(fd, buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			return listing, err
		}
		count := 0
		for at := 0; at < n; at = next(at) {
			count++
		}
		var paths strings.Builder
		paths.Grow(n + count*(len(prefix)-atName))
		listing = slices.Grow(listing, count)
		for at := 0; at < n; at = next(at) {
			name := buffer[at+atName : next(at)]
			name = name[:bytes.IndexByte(name, 0)]
			if string(name) == "." || string(name) == ".." {
				continue
			}
			start := paths.Len()
			paths.WriteString(prefix)
			paths.Write(name)
			d := dirent{rel: paths.String()[start:], name: paths.String()[start+len(prefix):]}
			if d.kind, err = kindOf(fd, d.name, buffer[at+atType]); err == nil {
				listing = append(listing, d)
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
