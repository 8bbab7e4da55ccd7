package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/seatbelt/model"
)

// logFile stands for the system log. It has a line of JSON for each denial.
const logFile = "/private/var/log/standin.ndjson"

// A kernel answers the calls that the filter reports, one at a time.
type kernel struct {
	handlers  map[uintptr]handler
	sandboxes map[uint64]*sandbox
	log       *json.Encoder
}

type sandbox struct {
	id uint64
	*model.Model
	// terminals are those that were opened inside, by their path on Linux.
	terminals map[string]bool
}

// A call is one system call that waits for its answer.
type call struct {
	*kernel
	thread int
	args   [6]uint64
	// sandbox is nil if the caller is not confined.
	sandbox *sandbox
}

// A handler returns the error to fail a call with, or 0 to let Linux carry it out.
type handler func(*call) unix.Errno

// succeed is a handler's result for a call that returns 0 and is not carried out.
const succeed = ^unix.Errno(0)

// These are struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id        uint64
		thread, _ uint32
		number, _ uint32
		_         uint64
		args      [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

func newKernel() (*kernel, error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	return &kernel{handlers: handlers(), sandboxes: map[uint64]*sandbox{}, log: json.NewEncoder(log)}, err
}

func (k *kernel) serve(listener int) {
	ioctl := func(request uintptr, arg unsafe.Pointer) unix.Errno {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(arg))
		return errno
	}
	// This only makes the round trip faster, and kernels before 6.6 lack it.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		var n notification
		if ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != 0 {
			continue // The caller got a signal first.
		}
		r := response{id: n.id}
		switch errno := k.answer(n); errno {
		case 0:
			r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		case succeed:
		default:
			r.errno = -int32(errno)
		}
		_ = ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // The caller may have been killed.
	}
}

func (k *kernel) answer(n notification) unix.Errno {
	c := &call{kernel: k, thread: int(n.thread), args: n.args}
	id, err := sandboxOf(c.thread)
	if err != nil {
		return unix.ESRCH
	}
	if id != unconfined {
		c.sandbox = k.load(id)
	}
	return k.handlers[uintptr(n.number)](c)
}

func (k *kernel) load(id uint64) *sandbox {
	if k.sandboxes[id] == nil {
		var p profile
		data, err := os.ReadFile(profileFile(id))
		err = errors.Join(err, json.Unmarshal(data, &p))
		compiled, compileErr := p.compile()
		if err := errors.Join(err, compileErr); err != nil {
			panic(err)
		}
		k.sandboxes[id] = &sandbox{id, compiled, map[string]bool{}}
	}
	return k.sandboxes[id]
}

// allows asks the profile, and logs nothing.
func (c *call) allows(op string, t model.Target) bool {
	return c.sandbox == nil || c.sandbox.Allows(op, t)
}

// ask asks the profile, and logs a denial in the system log's words.
func (c *call) ask(op string, t model.Target) unix.Errno {
	if c.sandbox == nil {
		return 0
	}
	decision := c.sandbox.Decide(op, t)
	if decision.Allow {
		return 0
	}
	object := cmp.Or(t.Path, t.Name)
	if t.Host != "" {
		end := map[bool]string{true: "remote:", false: "local:"}[op == "network-outbound"]
		object = end + net.JoinHostPort("*", strconv.Itoa(t.Port))
	}
	line := fmt.Sprintf("Sandbox: %s(%d) deny(1) %s %s", c.status("Name"), c.pid(), op, object)
	_ = c.log.Encode(map[string]string{"eventMessage": strings.TrimSpace(strings.TrimSpace(line) + "\n" + decision.Message)})
	if decision.Absent {
		return unix.ENOENT
	}
	return unix.EPERM
}

// status returns a field of the caller's status file.
func (c *call) status(name string) string { return field(c.proc("status"), name) }

func field(file, name string) string {
	data, _ := os.ReadFile(file) // The caller may have been killed.
	_, rest, _ := strings.Cut("\n"+string(data), "\n"+name+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (c *call) proc(name string) string { return "/proc/" + strconv.Itoa(c.thread) + "/" + name }

func (c *call) pid() int {
	pid, _ := strconv.Atoi(c.status("Tgid"))
	return pid
}

// int returns an argument that is a C int.
func (c *call) int(i int) int { return int(int32(c.args[i])) }

// read returns as much of the caller's memory at address as is mapped, up to size.
func (c *call) read(address uint64, size int) []byte {
	if size <= 0 {
		return nil
	}
	data := make([]byte, size)
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(size)
	n, _ := unix.ProcessVMReadv(c.thread, []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0)
	return data[:max(n, 0)]
}

// text returns an argument that is a C string.
func (c *call) text(i int) string {
	text, _, _ := bytes.Cut(c.read(c.args[i], unix.PathMax), []byte{0})
	return string(text)
}

// relation says how the process pid relates to the caller.
func (c *call) relation(pid int) model.Process {
	switch id, err := sandboxOf(pid); {
	case c.sandbox == nil, err != nil, pid == c.pid(): // Linux answers for a process that is gone.
		return model.Self
	case id == c.sandbox.id:
		return model.SameSandbox
	}
	return model.Outsider
}
