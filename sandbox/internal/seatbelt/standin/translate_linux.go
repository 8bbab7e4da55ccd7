package main

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/seatbelt/model"
)

// Where Linux keeps things that are not files on macOS, or have other names.
const (
	terminals    = "/dev/pts/"
	sharedMemory = "/dev/shm/"
	semaphores   = "/dev/shm/sem."
)

// counterparts maps the folders that only Linux programs need to the macOS
// folder that does the same job.
var counterparts = [][2]string{
	{"/lib", "/usr/lib"}, {"/lib64", "/usr/lib"}, {"/usr/lib64", "/usr/lib"},
	{"/usr/include", "/Applications/Xcode.app/Contents/Developer/SDKs/MacOSX.sdk/usr/include"},
	{"/dev/pts/ptmx", "/dev/ptmx"},
}

// onFile asks about op on whatever a macOS program would use in the place of f.
func (c *call) onFile(op string, f file) unix.Errno {
	if errno := flagsForbid(op, f); errno != 0 || c.sandbox == nil {
		return errno
	}
	t := model.Target{Path: f.path, Type: f.kind}
	switch p := f.path; {
	case descriptor.MatchString(p):
		_, number, _ := strings.Cut(p, "/fd")
		t.Path = "/dev/fd" + number
	case fsutil.Within("/proc", p):
		return c.onProc(op, p)
	case p+"/" == sharedMemory, p+"/" == terminals:
		return 0
	case strings.HasPrefix(p, sharedMemory):
		return c.onSharedMemory(op, p)
	case strings.HasPrefix(p, terminals) && path.Base(p) != "ptmx":
		t.Path = fmt.Sprintf("/dev/ttys%03s", path.Base(p))
		if c.sandbox.terminals[p] {
			t.Extension = "com.apple.sandbox.pty"
		}
	}
	for _, pair := range counterparts {
		if fsutil.Within(pair[0], f.path) {
			t.Path = pair[1] + f.path[len(pair[0]):]
		}
	}
	return c.ask(op, t)
}

// onProc treats a read in /proc as the sysctl or the process query that gives the same facts on
// macOS. The read is allowed if either of the two is.
func (c *call) onProc(op, p string) unix.Errno {
	if op != "file-read-data" {
		return 0
	}
	first, rest, _ := strings.Cut(strings.TrimPrefix(p, "/proc/"), "/")
	pid, notProcess := strconv.Atoi(first)
	sysctl := "kern.proc.pid." + first
	switch {
	case p == "/proc":
		sysctl = "kern.proc.all"
	case notProcess != nil:
		sysctl = "hw.memsize"
	case c.allows("process-info-pidinfo", model.Target{Process: c.relation(pid)}):
		return 0
	case rest == "environ", rest == "cmdline":
		sysctl = "kern.procargs2"
	}
	return c.ask("sysctl-read", model.Target{Name: sysctl})
}

func (c *call) onSharedMemory(op, p string) unix.Errno {
	if strings.HasPrefix(p, semaphores) {
		if op != "file-read-data" {
			return 0 // See links.
		}
		return c.ask("ipc-posix-sem-open", model.Target{Name: "/" + p[len(semaphores):]})
	}
	// These are, for example, file-read-data and ipc-posix-shm-read-data.
	op = strings.Replace(op, "file-", "ipc-posix-shm-", 1)
	if !strings.HasPrefix(op, "ipc-") || !model.Known(op) {
		return 0
	}
	return c.ask(op, model.Target{Name: "/" + p[len(sharedMemory):]})
}
