package workspace

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// list reads a folder unsorted. One that has just been removed is empty.
func list(dir string) (listing []fs.DirEntry, err error) {
	err = withListing(dir, func(_ int, entries []fs.DirEntry) { listing = entries })
	return listing, err
}

// withListing calls use while the folder is open, unless it cannot be opened.
func withListing(dir string, use func(fd int, listing []fs.DirEntry)) error {
	// The dot fails for a folder that can be read but not entered. os.Open would
	// make five more system calls, to see if the folder can be polled.
	fd, err := -1, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Open(dir+"/.", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return ignoreMissing(&fs.PathError{Op: "open", Path: dir, Err: err})
	}
	f := os.NewFile(uintptr(fd), dir)
	defer f.Close()
	listing, err := f.ReadDir(-1)
	use(fd, listing)
	return ignoreMissing(err)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// join is path.Join for a clean folder and one name.
func join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}
