package fsutil

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/gofrs/flock"
)

// ErrNotRegular is wrapped in the error of OpenRegular for a file that is not regular.
var ErrNotRegular = errors.New("not a regular file")

// Absent reports whether err says that nothing is at a path. That includes a path in which a parent
// is a file instead of a folder.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// readNonblocking opens for reading without blocking on a named pipe or acquiring a controlling
// terminal.
const readNonblocking = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// OpenRegular opens a regular file for reading through open, which is
// os.OpenFile or an os.Root's OpenFile. It never blocks on a named pipe.
func OpenRegular(open func(string, int, fs.FileMode) (*os.File, error), name string) (*os.File, fs.FileInfo, error) {
	f, err := open(name, readNonblocking, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: name, Err: ErrNotRegular}
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// LockFolder waits for an exclusive lock on dir. It locks the folder itself, so no lock file is
// left behind.
func LockFolder(dir string) (io.Closer, error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	return lock, lock.Lock()
}
