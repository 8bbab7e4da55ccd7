package image

import (
	"os"

	"golang.org/x/sys/unix"
)

// flush syncs the file system that holds dir, which is faster than syncing each file.
func flush(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}
