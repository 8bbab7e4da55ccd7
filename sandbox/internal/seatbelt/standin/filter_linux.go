package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// roleFiltered is the argument with which this program installs the filter.
	roleFiltered = "filtered"
	// handOverFD is the pipe on which it then gives the number of the filter's listener.
	handOverFD = 3
)

// startFiltered starts a command under the filter. It returns the process id, and
// the descriptor on which the calls of that process and its descendants arrive.
func startFiltered(dir string, command []string) (pid, listener int, err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return 0, 0, err
	}
	defer r.Close()
	pid, err = syscall.ForkExec("/proc/self/exe", append([]string{"standin", roleFiltered}, command...),
		&syscall.ProcAttr{Dir: dir, Env: os.Environ(), Files: []uintptr{0, 1, 2, handOverFD: w.Fd()}})
	if err := errors.Join(err, w.Close()); err != nil {
		return 0, 0, fmt.Errorf("start in %s: %w", dir, err)
	}
	var number [1]byte
	if _, err := io.ReadFull(r, number[:]); err != nil {
		return 0, 0, fmt.Errorf("no filter was installed: %w", err)
	}
	listener, err = copyDescriptor(pid, int(number[0]))
	return pid, listener, err
}

func copyDescriptor(pid, fd int) (int, error) {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, fd, 0)
}

// execFiltered gives up the capabilities that booting took, and becomes command.
// The exec waits until the parent has taken the listener and answers.
func execFiltered(command []string) error {
	runtime.LockOSThread()
	var none [2]unix.CapUserData
	if err := errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
	); err != nil {
		return err
	}
	program := filterProgram()
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
	if errno != 0 {
		return fmt.Errorf("seccomp: %w", errno)
	}
	syscall.CloseOnExec(handOverFD)
	if _, err := syscall.Write(handOverFD, []byte{byte(listener)}); err != nil {
		return err
	}
	return syscall.Exec(command[0], command, os.Environ())
}

// filterProgram reports each call that has a handler. Of mmap's calls, it reports
// only those that map code.
func filterProgram() []unix.SockFilter {
	const numberOffset, protectionOffset = 0, 32 // in struct seccomp_data
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skipUnless := func(test uint16, value uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: skip}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	report := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF}
	program := []unix.SockFilter{
		load(numberOffset), skipUnless(unix.BPF_JEQ, unix.SYS_MMAP, 4),
		load(protectionOffset), skipUnless(unix.BPF_JSET, unix.PROT_EXEC, 1), report, allow,
	}
	for number := range handlers() {
		program = append(program, skipUnless(unix.BPF_JEQ, uint32(number), 1), report)
	}
	return append(program, allow)
}
