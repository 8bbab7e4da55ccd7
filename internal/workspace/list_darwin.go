package workspace

import (
	"os"

	"golang.org/x/sys/unix"
)

func readFolder(fd int, prefix string) ([]dirent, error) {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(own), prefix+".")
	defer f.Close()
	entries, err := f.ReadDir(-1)
	listing := make([]dirent, len(entries))
	for i, d := range entries {
		listing[i] = dirent{prefix + d.Name(), d.Name(), d.Type()}
	}
	return listing, err
}
