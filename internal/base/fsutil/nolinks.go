package fsutil

import (
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// WithoutLinks returns a function like os.OpenFile for paths from the folder dir. It fails if any
// part of the path is a link, even one that a worker makes meanwhile. It creates no file.
func WithoutLinks(dir string) func(rel string, flag int, _ fs.FileMode) (*os.File, error) {
	return func(rel string, flag int, _ fs.FileMode) (*os.File, error) {
		fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		for name := range strings.SplitSeq(path.Clean(rel), "/") {
			if err != nil {
				break
			}
			parent := fd
			fd, err = unix.Openat(parent, name, flag|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
			_ = unix.Close(parent)
		}
		if err != nil {
			return nil, &fs.PathError{Op: "open", Path: rel, Err: err}
		}
		return os.NewFile(uintptr(fd), rel), nil
	}
}
