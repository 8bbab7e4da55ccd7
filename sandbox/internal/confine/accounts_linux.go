package confine

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/bundle"
)

const maxAccounts = 16 << 20

// checkAccounts checks that /etc/passwd and /etc/group in the container's root are absent, or are
// regular files of limited size. The runtime reads both whole before any limit applies, and an
// image could make one of them endless.
func checkAccounts() error {
	root, err := openPath(unix.AT_FDCWD, bundle.Root)
	if err != nil {
		return err
	}
	defer closeFD(root)
	for _, name := range []string{"etc/passwd", "etc/group"} {
		file, err := statIn(root, name, unix.RESOLVE_NO_SYMLINKS)
		if fsutil.Absent(err) {
			continue
		}
		linked := errors.Is(err, unix.ELOOP)
		if linked {
			file, err = statIn(root, name, unix.RESOLVE_IN_ROOT)
		}
		// Nothing is mounted yet, so a link to a mount finds an empty file or none.
		if err != nil || file.Mode&unix.S_IFMT != unix.S_IFREG || file.Size > maxAccounts || linked && file.Size == 0 {
			return fmt.Errorf("/%s is not a regular file of at most 16 MiB inside the image", name)
		}
	}
	return nil
}

func statIn(root int, name string, resolve uint64) (file unix.Stat_t, err error) {
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve}
	fd, err := unix.Openat2(root, name, how)
	// A rename anywhere on the machine interrupts a lookup that meets "..".
	for try := 0; errors.Is(err, unix.EAGAIN) && try < 100; try++ {
		fd, err = unix.Openat2(root, name, how)
	}
	if err != nil {
		return file, err
	}
	defer closeFD(fd)
	return file, unix.Fstat(fd, &file)
}
