package fsutil

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"
)

// Sync makes the paths rels inside the folder top survive a power cut: the content of each file,
// and the entries of every folder from top down to it. A path that does not exist counts as
// deleted, and its deletion is synced. Sync opens nothing outside top, and no special file.
func Sync(top string, rels ...string) error {
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	names := map[string]bool{".": true}
	for _, rel := range rels {
		for rel = path.Clean(rel); !names[rel]; rel = path.Dir(rel) {
			names[rel] = true
		}
	}
	// disks holds one open file on each file system, since a path may be a mount point.
	disks := map[uint64]*os.File{}
	whole := len(names) > maxSingleSyncs
	for name := range names {
		f, disk, err := openToSync(root, name)
		if err != nil {
			whole = true // The file may be unreadable, or behind a link.
		}
		if f == nil {
			continue
		}
		if disks[disk] == nil {
			disks[disk] = f
			defer f.Close() // There is one for each disk.
		}
		if !whole {
			err = ignoreUnsupported(fsync(f))
		}
		if disks[disk] != f {
			_ = f.Close()
		}
		if err != nil {
			return &fs.PathError{Op: "sync", Path: path.Join(top, name), Err: err}
		}
	}
	for _, f := range disks {
		if err := ignoreUnsupported(finishSync(f, whole)); err != nil {
			return &fs.PathError{Op: "sync", Path: top, Err: err}
		}
	}
	return nil
}

// SyncDisk makes everything on the file system that holds dir survive a power cut.
func SyncDisk(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(finishSync(f, true), f.Close())
}

// openToSync opens a regular file or a folder, and returns its file system's number. It returns no
// file and no error if anything else, or nothing, is at name.
func openToSync(root *os.Root, name string) (*os.File, uint64, error) {
	info, err := root.Lstat(name)
	if Absent(err) || err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	f, err := root.OpenFile(name, readNonblocking, 0)
	if Absent(err) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	return f, uint64(info.Sys().(*syscall.Stat_t).Dev), nil //nolint:unconvert,nolintlint // Dev is an int32 on macOS.
}

// fsync is the plain system call. On macOS, File.Sync also empties the drive's cache, which is too
// slow to do for each file.
func fsync(f *os.File) error {
	for {
		if err := unix.Fsync(int(f.Fd())); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// ignoreUnsupported drops the error of a file system that has no way to sync, as some network
// file systems have none for folders.
func ignoreUnsupported(err error) error {
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
