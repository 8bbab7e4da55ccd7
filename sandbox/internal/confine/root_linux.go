package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/mounts"
)

const (
	inert    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = inert | unix.MOUNT_ATTR_RDONLY
)

// A builder fills a new root while the process still sees the host's. Paths
// are opened without following any link, so that one swapped in after
// preflight cannot redirect a mount.
type builder struct {
	root int
	// sealed are the mounts that become read-only once they are filled.
	sealed []int
	// made holds the paths in the new root that exist already.
	made map[string]bool
	// skipped holds the targets of optional steps whose file had gone.
	skipped map[string]bool
}

// startRoot makes a root with /proc and /dev. New mounts on the host still propagate into this
// namespace, because preflight may trigger an automounter. No mount propagates to the host.
func startRoot() (*builder, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, Failed(StageRoot, os.NewSyscallError("mount", err))
	}
	// Mounting over "/" hides nothing: lookups still start at the old root, so host paths stay
	// reachable.
	b, err := newBuilder("/")
	if err != nil {
		return nil, Failed(StageRoot, err)
	}
	// A new /proc can be mounted only while the host's is still in view.
	if err := b.proc(); err != nil {
		return nil, Failed(StageProc, err)
	}
	return b, Failed(StageRoot, b.devices())
}

// finish carries out the steps, and enters the new root.
func (b *builder) finish(steps []mounts.Step) error {
	if err := detachMounts(); err != nil {
		return Failed(StageRoot, err)
	}
	for _, s := range steps {
		if err := b.take(s); err != nil {
			return err
		}
	}
	return Failed(StageRoot, b.enter())
}

// take carries out a step, and returns any error as a Failure. It skips an optional step whose file
// is gone.
func (b *builder) take(s mounts.Step) error {
	switch err := b.step(s); {
	case err == nil:
	case s.Optional && errors.Is(err, fs.ErrNotExist):
		b.skipped[string(s.Target)] = true
	case s.Kind == mounts.Overlay:
		return Failed(StageOverlay, fmt.Errorf("%s: %w", s.Target, err))
	default:
		return Failed(StageMount, fmt.Errorf("%s: %w", s.Target, err))
	}
	return nil
}

// detachMounts keeps mounts from passing between this namespace and the host's.
func detachMounts() error {
	return os.NewSyscallError("mount", unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
}

// newBuilder mounts an empty root on a folder.
func newBuilder(at string) (*builder, error) {
	root, err := newMount("tmpfs", inert, "mode=755")
	if err != nil {
		return nil, err
	}
	if err := moveTo(root, at); err != nil {
		return nil, err
	}
	b := &builder{root: root, sealed: []int{root}, made: map[string]bool{"/": true}, skipped: map[string]bool{}}
	return b, errors.Join(b.make(mounts.BlankFolder, true), b.make(mounts.BlankFile, false))
}

func (b *builder) step(s mounts.Step) error {
	source, target := string(s.Source), string(s.Target)
	if s.Kind == mounts.Link {
		text, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return b.link(text, target)
	}
	mount, err := b.prepare(s)
	if err != nil {
		return err
	}
	if s.Make {
		err = b.make(target, s.Folder)
	}
	if err == nil {
		// Mark the target, so that make stops here and does not try to create its parents.
		b.made[target] = true
		err = b.attach(mount, target)
	}
	if err == nil && s.Kind == mounts.Memory && !s.Writable {
		b.sealed = append(b.sealed, mount)
	} else {
		closeFD(mount)
	}
	return err
}

// prepare returns the step's mount, not yet attached anywhere.
func (b *builder) prepare(s mounts.Step) (int, error) {
	switch s.Kind {
	case mounts.Memory:
		if s.Writable {
			return newMemoryFolder(string(s.Target))
		}
		return newMount("tmpfs", inert, "mode=700")
	case mounts.Mask:
		return clone(b.root, mounts.BlankFile[1:], readOnly)
	case mounts.Pin:
		return clone(b.root, mounts.BlankFolder[1:], readOnly)
	case mounts.Overlay:
		return overlay(string(s.Source), string(s.Layer), string(s.Upper))
	}
	if s.Writable {
		return clone(unix.AT_FDCWD, string(s.Source), inert)
	}
	return clone(unix.AT_FDCWD, string(s.Source), readOnly)
}

func (b *builder) attach(mount int, target string) error {
	point, err := openPath(b.root, target[1:])
	if err != nil {
		return err
	}
	defer closeFD(point)
	return os.NewSyscallError("move_mount",
		unix.MoveMount(mount, "", point, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH))
}

// make creates a mount point, and its parents, on the sandbox's own tmpfs.
func (b *builder) make(target string, folder bool) error {
	if b.made[target] {
		return nil
	}
	b.made[target] = true
	if err := b.make(path.Dir(target), true); err != nil {
		return err
	}
	if folder {
		return os.NewSyscallError("mkdir", unix.Mkdirat(b.root, target[1:], 0o755))
	}
	return os.NewSyscallError("mknod", unix.Mknodat(b.root, target[1:], unix.S_IFREG, 0))
}

func (b *builder) link(text, target string) error {
	if err := b.make(path.Dir(target), true); err != nil {
		return err
	}
	return os.NewSyscallError("symlink", unix.Symlinkat(text, b.root, target[1:]))
}

// seal makes the mounts in b.sealed read-only.
func (b *builder) seal() error {
	for _, mount := range b.sealed {
		if mount != b.root {
			defer closeFD(mount)
		}
		if err := unix.MountSetattr(mount, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}); err != nil {
			return os.NewSyscallError("mount_setattr", err)
		}
	}
	return nil
}

// enter seals the new root and leaves the host's for good.
func (b *builder) enter() error {
	defer closeFD(b.root)
	if err := b.seal(); err != nil {
		return err
	}
	if err := unix.Fchdir(b.root); err != nil {
		return os.NewSyscallError("fchdir", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("umount", err)
	}
	return unix.Chdir("/")
}
