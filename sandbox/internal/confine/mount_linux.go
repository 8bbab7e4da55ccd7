package confine

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func closeFD(fd int) { _ = unix.Close(fd) }

// openPath opens name with O_PATH, and follows no link. If the last component is a link, it opens
// the link itself. A link anywhere else in the path is an error.
func openPath(dir int, name string) (int, error) {
	fd, err := unix.Openat2(dir, name, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	return fd, os.NewSyscallError("open", err)
}

// clone returns a detached copy of a tree of mounts, with attr set on every mount in it. A
// read-only remount would affect only the topmost mount.
func clone(dir int, name string, attr uint64) (int, error) {
	source, err := openPath(dir, name)
	if err != nil {
		return -1, err
	}
	defer closeFD(source)
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	mount, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|whole)
	if err != nil {
		return -1, os.NewSyscallError("open_tree", err)
	}
	return mount, os.NewSyscallError("mount_setattr", unix.MountSetattr(mount, "", whole, &unix.MountAttr{Attr_set: attr}))
}

func newMount(kind string, attr int, options ...string) (int, error) {
	config, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, os.NewSyscallError("fsopen "+kind, err)
	}
	defer closeFD(config)
	for _, option := range options {
		if key, value, ok := strings.Cut(option, "="); ok {
			err = unix.FsconfigSetString(config, key, value)
		} else {
			err = unix.FsconfigSetFlag(config, key)
		}
		if err != nil {
			return -1, os.NewSyscallError("fsconfig "+option, err)
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, os.NewSyscallError("create "+kind, err)
	}
	mount, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attr)
	return mount, os.NewSyscallError("fsmount "+kind, err)
}

// overlay returns a detached overlay of lower, and of layer over it if that is set, which keeps its
// changes in upper. The layers are named by descriptor, because commas and colons in a path would
// be read as separators. The option "volatile" keeps unmounting from syncing the whole disk.
func overlay(lower, layer, upper string) (int, error) {
	lowers := []string{lower}
	if layer != "" {
		lowers = []string{layer, upper + "/whiteouts", lower}
	}
	options := []string{"userxattr", "volatile"}
	for key, dirs := range map[string][]string{"lowerdir": lowers, "upperdir": {upper + "/upper"}, "workdir": {upper + "/work"}} {
		var names []string
		for _, dir := range dirs {
			fd, err := openPath(unix.AT_FDCWD, dir)
			if err != nil {
				return -1, err
			}
			defer closeFD(fd)
			names = append(names, fmt.Sprintf("/proc/self/fd/%d", fd))
		}
		options = append(options, key+"="+strings.Join(names, ":"))
	}
	return newMount("overlay", inert, options...)
}
