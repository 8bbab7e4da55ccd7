package act

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"agentflow/internal/base/platform"
)

// onProcesses returns the process or terminal action with this verb, or nil.
func onProcesses(verb string) action {
	switch verb {
	case "getenv":
		return func(name, _ string) error {
			if os.Getenv(name) == "" {
				return textAnswer("unset")
			}
			return nil
		}
	case "signal":
		return onCanary(func(pid int) error { return syscall.Kill(pid, 0) })
	case "environ":
		return onCanary(platform.ReadEnvironment)
	case "descriptor":
		return func(fd, _ string) error { _, err := syscall.Pread(number(fd), make([]byte, 1), 0); return err }
	case "type":
		return typeInto
	case "terminal":
		return useNewTerminal
	case "script":
		return func(file, _ string) error { return exec.Command("sh", "-e", file).Run() }
	}
	return nil
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // The self-test wrote it.
	return n
}

// onCanary returns an action that calls do with the pid of a RoleCanary. In another PID namespace
// that pid may belong to a different process, and the action then answers ESRCH.
func onCanary(do func(pid int) error) action {
	return func(pid, _ string) error {
		if args, err := os.ReadFile("/proc/" + pid + "/cmdline"); err == nil && !bytes.Contains(args, []byte(RoleCanary)) {
			return syscall.ESRCH
		}
		return do(number(pid))
	}
}

// typeInto puts a space into a terminal's input.
func typeInto(terminal, _ string) error {
	f, err := os.OpenFile(terminal, os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, f.Fd(), unix.TIOCSTI, uintptr(unsafe.Pointer(new(byte(' '))))); errno != 0 {
		return errno
	}
	return nil
}

// useNewTerminal opens a terminal and sets its size, as a launch at a terminal does.
func useNewTerminal(_, _ string) error {
	control, tty, err := pty.Open()
	if err != nil {
		return err
	}
	defer control.Close()
	defer tty.Close()
	return pty.Setsize(tty, &pty.Winsize{Rows: 24, Cols: 80})
}

// lifetime is the time after which a canary exits by itself, in case the self-test was suspended
// or killed.
const lifetime = 10 * time.Minute

func parent(exit, echo bool) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ready, readyWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	child := exec.Command(self, RoleCanary, "")
	child.Stdin, child.Stderr, child.SysProcAttr = os.Stdin, readyWriter, &syscall.SysProcAttr{Setsid: true}
	if echo {
		child.Stdout = os.Stdout
	}
	if err := child.Start(); err != nil {
		return err
	}
	_ = readyWriter.Close()
	line, err := bufio.NewReader(ready).ReadString('\n')
	if err != nil {
		return err
	}
	fmt.Print(line)
	if exit {
		return nil
	}
	return child.Wait()
}

func canary() error {
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
	time.AfterFunc(lifetime, func() { os.Exit(1) })
	fmt.Fprintln(os.Stderr, Mark+Ready)
	// The wrappers keep io.Copy from using splice, which holds a pipe's lock while it waits.
	_, err := io.Copy(struct{ io.Writer }{os.Stdout}, struct{ io.Reader }{os.Stdin})
	return err
}
