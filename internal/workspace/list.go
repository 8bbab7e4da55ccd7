package workspace

import (
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A dirent is a name in a folder. kind holds only the type bits of a mode.
type dirent struct {
	rel, name string
	kind      fs.FileMode
}

// list reads a folder unsorted. One that has just been removed is empty.
func list(root, rel string) (listing []dirent, err error) {
	err = withListing(root, rel, func(_ int, entries []dirent) { listing = entries })
	return listing, err
}

// withListing calls use while the folder is open, unless it cannot be opened.
func withListing(root, rel string, use func(fd int, listing []dirent)) error {
	dir := filepath.Join(root, rel)
	if TooDeep(root, rel) {
		return &fs.PathError{Op: "open", Path: dir, Err: errTooDeep}
	}
	// The dot fails for a folder that can be read but not entered. os.Open would
	// make five more system calls, to see if the folder can be polled.
	fd, err := -1, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Open(dir+"/.", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return ignoreMissing(&fs.PathError{Op: "open", Path: dir, Err: err})
	}
	defer unix.Close(fd)
	listing, err := readFolder(fd, join(rel, ""))
	use(fd, listing)
	if err != nil {
		return ignoreMissing(&fs.PathError{Op: "read", Path: dir, Err: err})
	}
	return nil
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
