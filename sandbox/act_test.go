package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// actions are single system calls, so that a refusal has one errno.
var actions = map[string]func(a, b string) error{
	"read":  func(p, _ string) error { _, err := os.ReadFile(p); return err },
	"list":  func(p, _ string) error { _, err := os.ReadDir(p); return err },
	"write": func(p, _ string) error { _, err := os.OpenFile(p, os.O_WRONLY, 0); return err },
	"create": func(p, _ string) error {
		_, err := os.OpenFile(p, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		return err
	},
	"chmod":  func(p, _ string) error { return os.Chmod(p, 0o666) },
	"remove": func(p, _ string) error { return os.Remove(p) },
	"rename": syscall.Rename,
	"link":   os.Link,
	"exec":   func(p, _ string) error { return exec.Command(p).Run() },
	"dial":   func(network, address string) error { _, err := net.Dial(network, address); return err },
	"serve": func(network, address string) error {
		l, err := net.Listen(network, address)
		if err == nil {
			_, err = net.Dial(network, l.Addr().String())
		}
		return err
	},
	"signal": func(pid, _ string) error { return syscall.Kill(must(strconv.Atoi(pid)), 0) },
}

// act does one action, and prints "ok" or the errno's name.
func act(args []string) {
	args = append(args, "", "")
	err := actions[args[0]](args[1], args[2])
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		fmt.Println(unix.ErrnoName(errno))
	} else if err != nil {
		fmt.Println(err)
	} else {
		fmt.Println("ok")
	}
}

func actArgs(action string) []string {
	return append([]string{must(executable()), "act"}, strings.Fields(action)...)
}

func actIn(t *testing.T, box *Box, action string) string {
	t.Helper()
	out, _ := runIn(t, box, actArgs(action)...)
	return out
}

func actUnconfined(dir, action string) string {
	argv := actArgs(action)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	out, _ := cmd.CombinedOutput()
	return strings.TrimSpace(string(out))
}
