package fsutil

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/gofrs/flock"
)

// ErrNotRegular is the cause when OpenRegular meets any other kind of file.
var ErrNotRegular = errors.New("not a regular file")

// Absent reports whether err says that nothing is at a path, which is also so
// when a file stands where the path needs a folder.
func Absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// readNow opens for reading without waiting for a named pipe or taking a terminal.
const readNow = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// OpenRegular opens a regular file for reading through open, which is
// os.OpenFile or an os.Root's OpenFile. It never blocks on a named pipe.
func OpenRegular(open func(string, int, fs.FileMode) (*os.File, error), name string) (*os.File, fs.FileInfo, error) {
	f, err := open(name, readNow, 0)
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

// LockFolder waits for a lock on the folder itself, so that no lock file is left behind.
func LockFolder(dir string) (io.Closer, error) {
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	return lock, lock.Lock()
}
