package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// A machine is what to boot. The caller has made the user, mount and PID namespaces.
type machine struct {
	Root string
	// Mounts maps a path in Root to the host's file or folder that is shown there, read-only.
	Mounts [][2]string
	// Dir and Command are the first process's child, whose end ends the machine.
	Dir     string
	Command []string
}

func boot(description string) error {
	var m machine
	if err := json.Unmarshal([]byte(description), &m); err != nil {
		return err
	}
	if err := m.enterRoot(); err != nil {
		return err
	}
	k, err := newKernel()
	if err != nil {
		return err
	}
	child, listener, err := startFiltered(m.Dir, m.Command)
	if err != nil {
		return err
	}
	go k.serve(listener)
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == child && status.Signaled():
			os.Exit(128 + int(status.Signal()))
		case pid == child:
			os.Exit(status.ExitStatus())
		case err != nil && !errors.Is(err, syscall.EINTR):
			return err
		}
	}
}

func (m machine) enterRoot() error {
	at := func(p string) string { return filepath.Join(m.Root, p) }
	// Each of these shows the tree's own files over the host's.
	merge := func(p, host string) error {
		return mount("overlay", at(p), "overlay", unix.MS_RDONLY, "lowerdir="+at(p)+":"+host)
	}
	err := errors.Join(
		mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""),
		bind(m.Root, m.Root),
		merge("/bin", "/usr/bin"), merge("/usr/bin", "/usr/bin"), merge("/usr/libexec", "/usr/libexec"),
		bind("/dev", at("/dev")), mount("tmpfs", at("/dev/shm"), "tmpfs", 0, ""),
		mount("proc", at("/proc"), "proc", 0, ""), mount("tmpfs", at(profilesDir), "tmpfs", 0, ""),
	)
	for _, pair := range m.Mounts {
		err = errors.Join(err, bind(pair[1], at(pair[0])),
			unix.MountSetattr(unix.AT_FDCWD, at(pair[0]), unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chdir(m.Root), unix.PivotRoot(".", "."), unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
}

func bind(from, to string) error { return mount(from, to, "", unix.MS_BIND|unix.MS_REC, "") }

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}
