package act

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// onFiles returns the file action with this verb, or nil. In each action, one system call decides
// the answer, so that a refusal has one errno. Every action except create undoes its change, so
// that cases can share files.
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
			return errors.Join(open(p, os.O_RDWR), undoResult(os.Remove(p)))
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
			return undoResult(syscall.Rename(to, from))
		}
	case "link":
		return func(from, to string) error {
			if err := os.Link(from, to); err != nil {
				return err
			}
			return undoResult(os.Remove(to))
		}
	case "exec":
		return func(p, _ string) error { return exec.Command(p).Run() }
	}
	return nil
}

// errEmpty is the answer for an empty file or folder, which is how one looks when the sandbox has
// mounted a blank one over it.
const errEmpty = textAnswer("empty")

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

// absent succeeds if stat reports that the file does not exist. Being denied access is a failure.
func absent(name, _ string) error {
	switch _, err := os.Stat(name); {
	case err == nil:
		return textAnswer("it exists")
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

// undoResult replaces an error from undoing an action by a fixed answer. The action itself
// succeeded, so the errno must not be mistaken for a refusal.
func undoResult(err error) error {
	if err != nil {
		return textAnswer("done, and not undone")
	}
	return nil
}

// remove removes a file, an empty folder or a link, and then puts it back.
func remove(name, _ string) error {
	target, readlinkErr := os.Readlink(name)
	data, readErr := os.ReadFile(name)
	if err := os.Remove(name); err != nil {
		return err
	}
	switch {
	case readlinkErr == nil:
		return undoResult(os.Symlink(target, name))
	case errors.Is(readErr, syscall.EISDIR):
		return undoResult(os.Mkdir(name, 0o755))
	}
	return undoResult(os.WriteFile(name, data, 0o755))
}
