package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/bundle"
)

// TreeName is the folder of the bundle in which the steps are carried out.
const TreeName = "tree"

// buildBundle builds the bundle on a tmpfs that only this mount namespace sees. It changes the
// current directory to the bundle's folder.
func buildBundle(setup Setup) error {
	c := setup.Container
	if err := enterBundle(string(c.Folder)); err != nil {
		return Failed(StageRoot, err)
	}
	// The runtime looks its children up by their numbers in this PID namespace.
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return Failed(StageProc, os.NewSyscallError("mount", err))
	}
	if err := lockCgroups(); err != nil {
		return Failed(StageMount, fmt.Errorf("/sys: %w", err))
	}
	b, err := newBuilder(TreeName)
	if err == nil {
		// gVisor always mounts /sys, and would follow a link that the image has there.
		err = errors.Join(b.make("/proc", true), b.make("/sys", true), b.devices())
	}
	if err != nil {
		return Failed(StageRoot, err)
	}
	for i, s := range setup.Steps {
		if err := errors.Join(b.copySources(&c.Bundle, i), b.take(s)); err != nil {
			return err
		}
	}
	if err := errors.Join(b.seal(), sameProgram()); err != nil {
		return Failed(StageRoot, err)
	}
	if err := b.copySources(&c.Bundle, len(setup.Steps)); err != nil {
		return err
	}
	if err := b.rootFolder(string(c.Image)); err != nil {
		return Failed(StageMount, fmt.Errorf("the root: %w", err))
	}
	if err := checkAccounts(); err != nil {
		return Failed(StageImage, err)
	}
	lowerLimits(c.Bundle.Spec.Process.Rlimits)
	config, err := json.Marshal(c.Bundle.Spec)
	return Failed(StageRoot, errors.Join(err, os.WriteFile("config.json", config, 0o600)))
}

// lowerLimits lowers each limit to the caller's hard limit, because the runtime cannot raise that.
func lowerLimits(limits []specs.POSIXRlimit) {
	resources := map[string]int{"RLIMIT_CORE": unix.RLIMIT_CORE, "RLIMIT_NPROC": unix.RLIMIT_NPROC, "RLIMIT_FSIZE": unix.RLIMIT_FSIZE}
	for i, limit := range limits {
		var own unix.Rlimit
		if resource, known := resources[limit.Type]; known && unix.Getrlimit(resource, &own) == nil && own.Max < limit.Hard {
			limits[i].Hard, limits[i].Soft = own.Max, own.Max
		}
	}
}

func enterBundle(folder string) error {
	if err := errors.Join(detachMounts(), os.Mkdir(folder, 0o700)); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", folder, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700"); err != nil {
		return os.NewSyscallError("mount", err)
	}
	// A grant of a folder above must not bring a copy of the bundle along.
	if err := unix.Mount("", folder, "", unix.MS_UNBINDABLE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	if err := os.Chdir(folder); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(TreeName, 0o700), os.Mkdir(bundle.Root, 0o700))
}

// lockCgroups makes /sys read-only for the runtime. The runtime then cannot leave the cgroup that
// holds the sandbox's limits, or make a cgroup that would be left behind if it were killed.
func lockCgroups() error {
	err := unix.MountSetattr(unix.AT_FDCWD, "/sys", unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	return os.NewSyscallError("mount_setattr", err)
}

// sameProgram checks that the container's init will be this very program.
func sameProgram() error {
	running, err := os.Stat("/proc/self/exe")
	mounted, mountedErr := os.Lstat(TreeName + bundle.Init)
	if err = errors.Join(err, mountedErr); err == nil && !os.SameFile(running, mounted) {
		return errors.New("agentflow's own file was replaced after it started; start it again")
	}
	return err
}

// copySources copies the bundle's sources that are due before the step with index before. If a
// source's step was skipped, its mount is removed from the bundle.
func (b *builder) copySources(to *bundle.Bundle, before int) error {
	for _, source := range to.Sources {
		if source.Before != before {
			continue
		}
		i := slices.IndexFunc(to.Spec.Mounts, func(m specs.Mount) bool { return m.Source == source.Path })
		if b.skipped[source.Target] {
			to.Spec.Mounts = slices.Delete(to.Spec.Mounts, i, i+1)
		} else if err := b.copySource(source, &to.Spec.Mounts[i]); err != nil {
			return Failed(StageMount, fmt.Errorf("%s: %w", source.Target, err))
		}
	}
	return nil
}

func (b *builder) copySource(source bundle.Source, m *specs.Mount) error {
	mount, err := clone(b.root, source.Target[1:], 0)
	if err != nil {
		return err
	}
	defer closeFD(mount)
	var file unix.Stat_t
	var disk unix.Statfs_t
	if err := errors.Join(unix.Fstat(mount, &file), unix.Fstatfs(mount, &disk), os.MkdirAll(path.Dir(source.Path), 0o700)); err != nil {
		return err
	}
	// A runtime sets a mount's flags anew, and the kernel does not let it clear a flag that the
	// host set.
	if disk.Flags&unix.ST_NOEXEC != 0 {
		m.Options = append(m.Options, "noexec")
	}
	if i := slices.Index(m.Options, "rw"); i >= 0 && disk.Flags&unix.ST_RDONLY != 0 {
		m.Options[i] = "ro"
	}
	switch file.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		return &fs.PathError{Op: "bind", Path: source.Target, Err: unix.ELOOP}
	case unix.S_IFDIR:
		err = os.Mkdir(source.Path, 0o700)
	default:
		err = os.WriteFile(source.Path, nil, 0o600)
	}
	return errors.Join(err, moveTo(mount, source.Path))
}

// rootFolder mounts the container's root: the tree's tmpfs without the mounts on it, so that only
// their mount points remain. With an image, the tmpfs is laid over the image. The mount points then
// hide whatever the image has at their paths, links included, and nothing is written to the image.
func (b *builder) rootFolder(image string) error {
	mount, err := b.bareRoot(image)
	if err != nil {
		return err
	}
	defer closeFD(mount)
	return moveTo(mount, bundle.Root)
}

func (b *builder) bareRoot(image string) (int, error) {
	if image == "" {
		mount, err := unix.OpenTree(b.root, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
		return mount, os.NewSyscallError("open_tree", err)
	}
	folder, err := openPath(unix.AT_FDCWD, image)
	if err != nil {
		return -1, err
	}
	defer closeFD(folder)
	return newMount("overlay", readOnly, "userxattr", fmt.Sprintf("lowerdir=/proc/self/fd/%d:/proc/self/fd/%d", b.root, folder))
}

func moveTo(mount int, target string) error {
	return os.NewSyscallError("move_mount", unix.MoveMount(mount, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH))
}
