package warm

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncDisk writes out the file system that holds dir.
func syncDisk(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}
