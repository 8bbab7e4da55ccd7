package fsutil

import (
	"context"
	"os"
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
