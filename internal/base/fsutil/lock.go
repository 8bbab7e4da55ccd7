package fsutil

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

type lockKey struct{}

// ShareLock asks that each helper process started under the returned context
// inherit the locked file. Whoever gets that lock next then knows that they
// have all ended, even if this process was killed.
func ShareLock(ctx context.Context, locked *os.File) context.Context {
	return context.WithValue(ctx, lockKey{}, []*os.File{locked})
}

// SharedLock returns the file given to ShareLock, or none.
func SharedLock(ctx context.Context) []*os.File {
	files, _ := ctx.Value(lockKey{}).([]*os.File)
	return files
}

// Locked reports whether another holds the file's exclusive lock. A missing file has none.
func Locked(name string) (bool, error) {
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	// The lock is shared, so that two who ask do not take each other for the holder.
	err = syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return true, nil
	}
	return false, err
}
