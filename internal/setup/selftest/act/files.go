package act

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// onFiles has one deciding system call in each action, so that a refusal has
// one errno. All but create undo what they did, so that cases can share files.
func onFiles(verb string) action {
	switch verb {
	case "read":
		return read
	case "list":
		return func(p, _ string) error {
			entries, err := os.ReadDir(p)
			if err == nil && len(entries) == 0 {
				return errEmpty
			}
			return err
		}
	case "absent":
		return absent
	case "write":
		return func(p, _ string) error { return open(p, os.O_WRONLY|syscall.O_NONBLOCK) }
	case "create":
		return func(p, _ string) error { return open(p, os.O_WRONLY|os.O_CREATE|os.O_EXCL) }
	case "pipe":
		return func(p, _ string) error {
			if err := syscall.Mkfifo(p, 0o600); err != nil {
				return err
			}
			return errors.Join(open(p, os.O_RDWR), undone(os.Remove(p)))
		}
	case "chmod":
		return func(p, _ string) error { return os.Chmod(p, 0o755) }
	case "remove":
		return remove
	case "rename":
		return func(from, to string) error {
			if err := syscall.Rename(from, to); err != nil {
				return err
			}
			return undone(syscall.Rename(to, from))
		}
	case "link":
		return func(from, to string) error {
			if err := os.Link(from, to); err != nil {
				return err
			}
			return undone(os.Remove(to))
		}
	case "exec":
		return func(p, _ string) error { return exec.Command(p).Run() }
	}
	return nil
}

// errEmpty is how a file or a folder reads that a blank one covers.
const errEmpty = saying("empty")

func read(name, _ string) error {
	fd, err := syscall.Open(name, syscall.O_RDONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(fd)
	switch n, err := syscall.Read(fd, make([]byte, 1)); {
	case errors.Is(err, syscall.EAGAIN): // A terminal on which nothing was typed.
		return nil
	case n == 0:
		return errEmpty
	default:
		return err
	}
}

// absent succeeds if a tool that looks for the file is told that there is none.
func absent(name, _ string) error {
	switch _, err := os.Stat(name); {
	case err == nil:
		return saying("it exists")
	case !errors.Is(err, syscall.ENOENT):
		return err
	}
	return nil
}

func open(name string, flags int) error {
	f, err := os.OpenFile(name, flags|syscall.O_NOCTTY, 0o644)
	if err != nil {
		return err
	}
	return f.Close()
}

// undone keeps the errno of a failed undoing from passing for a refusal.
func undone(err error) error {
	if err != nil {
		return saying("done, and not undone")
	}
	return nil
}

func remove(name, _ string) error {
	target, notLink := os.Readlink(name)
	data, unread := os.ReadFile(name)
	if err := os.Remove(name); err != nil {
		return err
	}
	switch {
	case notLink == nil:
		return undone(os.Symlink(target, name))
	case errors.Is(unread, syscall.EISDIR):
		return undone(os.Mkdir(name, 0o755))
	}
	return undone(os.WriteFile(name, data, 0o755))
}
