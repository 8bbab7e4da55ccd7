package confine

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/mounts"
	"agentflow/sandbox/internal/wire"
)

// proc mounts this PID namespace's /proc. It is read-only because the kernel
// lets uid 0 write the host's /proc/sys without any capability.
func (b *builder) proc() error {
	if err := b.mountNew("/proc", "proc", readOnly|unix.MOUNT_ATTR_NOEXEC); err != nil {
		return err
	}
	for _, file := range mounts.ProcMasks(os.Getuid() == 0) {
		if err := b.step(mounts.Step{Kind: mounts.Mask, Target: wire.Raw(file)}); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// devices makes a /dev with no disk and none of the host's terminals. The
// worker has no controlling terminal, so /dev/tty opens only one that it made.
func (b *builder) devices() error {
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		// A read-only mount still lets a device be written, but not chmod'ed.
		mount, err := clone(unix.AT_FDCWD, device, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID)
		if err != nil {
			return err
		}
		if err := b.place(mount, device, false); err != nil {
			return err
		}
	}
	shared, err := newMemoryFolder("/dev/shm")
	if err != nil {
		return err
	}
	return errors.Join(
		b.mountNew("/dev/pts", "devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode=666", "mode=600"),
		b.place(shared, "/dev/shm", true),
		b.link("pts/ptmx", "/dev/ptmx"),
		b.link("/proc/self/fd", "/dev/fd"),
		b.link("/proc/self/fd/0", "/dev/stdin"),
		b.link("/proc/self/fd/1", "/dev/stdout"),
		b.link("/proc/self/fd/2", "/dev/stderr"),
	)
}

func (b *builder) mountNew(target, kind string, attr int, options ...string) error {
	mount, err := newMount(kind, attr, options...)
	if err != nil {
		return err
	}
	return b.place(mount, target, true)
}

func (b *builder) place(mount int, target string, folder bool) error {
	defer closeFD(mount)
	if err := b.make(target, folder); err != nil {
		return err
	}
	return b.attach(mount, target)
}
