package act

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// onThisSystem returns the macOS action with this verb, or nil. These actions only ask whether
// something is allowed. They send no message to a service, so no service acts or shows a prompt.
func onThisSystem(verb string) action {
	switch verb {
	case "service":
		return lookUpService
	case "operation":
		return checkOperation
	}
	return nil
}

// lookUpService asks launchd for a Mach service's port.
func lookUpService(name, _ string) error {
	const bootstrapPort, notPrivileged = 4, 1100
	var bootstrap, service uint32
	task, err := callC("mach_task_self")
	if err != nil {
		return err
	}
	status, err := callC("task_get_special_port", uintptr(uint32(task)), bootstrapPort, uintptr(unsafe.Pointer(&bootstrap)))
	if err == nil && status == 0 {
		status, err = callC("bootstrap_look_up", uintptr(bootstrap), uintptr(unsafe.Pointer(cString(name))), uintptr(unsafe.Pointer(&service)))
	}
	switch {
	case err != nil, status == 0:
		return err
	case status == notPrivileged:
		return textAnswer("denied")
	}
	return textAnswer(fmt.Sprint("Mach error ", status))
}

// checkOperation asks the kernel whether this process may do an operation.
func checkOperation(name, _ string) error {
	status, err := callC("sandbox_check", uintptr(os.Getpid()), uintptr(unsafe.Pointer(cString(name))), 0)
	switch {
	case err != nil, status == 0:
		return err
	case status == 1:
		return textAnswer("denied")
	}
	return textAnswer("the check failed")
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

// callC calls a C function by name. It looks the name up at run time, so that a function which
// macOS has removed fails only one case, and does not keep the whole program from loading.
//
//go:uintptrescapes
func callC(name string, args ...uintptr) (int32, error) {
	const everyLibrary = ^uintptr(1) // RTLD_DEFAULT
	symbol := cString(name)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(symbol)
	function, _, _ := libcCall(dlsymAddress, everyLibrary, uintptr(unsafe.Pointer(symbol)), 0)
	if function == 0 {
		return 0, textAnswer("macOS has no " + name)
	}
	args = append(args, 0, 0, 0)
	result, _, _ := libcCall(function, args[0], args[1], args[2])
	return int32(result), nil
}

//go:linkname libcCall syscall.syscall
func libcCall(function, a1, a2, a3 uintptr) (r1, r2 uintptr, err syscall.Errno)

//go:cgo_import_dynamic libc_dlsym dlsym "/usr/lib/libSystem.B.dylib"

// dlsymAddress is set in assembly.
var dlsymAddress uintptr
