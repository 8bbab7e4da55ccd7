package fsutil

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

type lockKey struct{}

// ShareLock returns a context under which every helper process inherits the locked file. The next
// holder of that lock then knows that all the helpers have ended, even if this process was killed.
func ShareLock(ctx context.Context, locked *os.File) context.Context {
	return context.WithValue(ctx, lockKey{}, []*os.File{locked})
}

// SharedLock returns the file given to ShareLock, or none.
func SharedLock(ctx context.Context) []*os.File {
	files, _ := ctx.Value(lockKey{}).([]*os.File)
	return files
}

// Locked reports whether someone holds an exclusive lock on the file. A missing file is not locked.
func Locked(name string) (bool, error) {
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	// Probe with a shared lock, so that two callers do not mistake each other for the holder.
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}
