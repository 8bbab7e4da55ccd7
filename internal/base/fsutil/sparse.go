package fsutil

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// Allocated returns how many bytes a copy of f takes: its size, or less if it has holes.
func Allocated(f *os.File, size int64) int64 {
	var stat unix.Stat_t
	if !hasHoles(f, size) || unix.Fstat(int(f.Fd()), &stat) != nil {
		return size
	}
	return min(size, stat.Blocks*512)
}

// hasHoles leaves f at its start.
func hasHoles(f *os.File, size int64) bool {
	hole, err := f.Seek(0, unix.SEEK_HOLE)
	_, _ = f.Seek(0, io.SeekStart) // It fails only if the first call did.
	return err == nil && hole < size
}

// CopyContent copies the newly opened file in, of this size, to the empty file out. Holes stay
// holes, so that a disk image takes no more space than before.
func CopyContent(out, in *os.File, size int64) error {
	if !hasHoles(in, size) {
		_, err := io.Copy(out, in)
		return err
	}
	for end := int64(0); ; {
		start, err := in.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // No data is left.
			return out.Truncate(max(size, end))
		} else if err != nil {
			return err
		}
		if end, err = in.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		if _, err := io.Copy(io.NewOffsetWriter(out, start), io.NewSectionReader(in, start, end-start)); err != nil {
			return err
		}
	}
}
