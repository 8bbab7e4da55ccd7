package fsutil

import (
	"errors"
	"os"
	"syscall"
)

// Move gives the file, link or tree at from the new path to. Across disks it copies, and removes
// the original only once the copy is whole.
func Move(from, to string) error {
	err := os.Rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	if err := Clone(from, to); err != nil {
		return errors.Join(err, RemoveAll(to))
	}
	return RemoveAll(from)
}
