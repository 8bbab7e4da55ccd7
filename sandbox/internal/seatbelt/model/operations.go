package model

import (
	"strings"
	"sync"
)

// A subject is the kind of thing that an operation acts on and a filter tests.
type subject int

const (
	noSubject subject = iota
	fileSubject
	networkSubject
	socketSubject
	serviceSubject
	sysctlSubject
	processSubject
	fcntlSubject
	ipcSubject
	preferenceSubject
	iokitSubject
)

// An operation is a node in Seatbelt's tree of operations.
type operation struct {
	subject subject
	// parent is the nearest wildcard over the operation, or else "default".
	parent *operation
	// open is set if (version 1) allows the operation before any rule is read.
	// Only a rule with exactly that name can take the allowance back.
	open bool
}

// knownOperations lists every operation that the model knows, by subject.
func knownOperations() map[subject]string {
	return map[subject]string{
		fileSubject: `file-read* file-read-data file-read-metadata file-read-xattr
			file-write* file-write-acl file-write-create file-write-data file-write-flags file-write-mode
			file-write-owner file-write-times file-write-unlink file-write-xattr
			file-clone file-ioctl file-link file-map-executable file-test-existence
			process-exec* process-exec-interpreter`,
		networkSubject: "network* network-bind network-inbound network-outbound",
		socketSubject:  "system-socket",
		serviceSubject: "mach-lookup mach-register",
		sysctlSubject:  "sysctl-read sysctl-write",
		processSubject: "signal process-info* process-info-listpids process-info-pidinfo mach-priv-task-port",
		fcntlSubject:   "system-fcntl",
		ipcSubject: `ipc-posix* ipc-posix-sem* ipc-posix-sem-create ipc-posix-sem-open ipc-posix-sem-post
			ipc-posix-sem-unlink ipc-posix-sem-wait ipc-posix-shm* ipc-posix-shm-read-data
			ipc-posix-shm-write* ipc-posix-shm-write-create ipc-posix-shm-write-data ipc-posix-shm-write-unlink`,
		preferenceSubject: "user-preference* user-preference-read user-preference-write",
		iokitSubject:      "iokit* iokit-open* iokit-open-user-client",
		noSubject: `default appleevent-send distributed-notification-post ipc* ipc-sysv* ipc-sysv-msg ipc-sysv-sem ipc-sysv-shm
			job-creation lsopen nvram-get process-fork pseudo-tty fs-snapshot*`,
	}
}

// openOperations are those that (version 1) allows despite (deny default).
// strands-agents/box counts about 35 in crates/containment/AGENTS.md, and names
// these. Chromium's profiles add iokit-get-properties.
const openOperations = `dynamic-code-generation file-clone file-graft file-link file-lock file-map-executable
	file-test-existence file-ungraft fs-quota* fs-snapshot-mount iokit-get-properties nvram* process-info*
	sandbox-check syscall-mach syscall-mig syscall-unix system-fcntl`

// operations returns the tree's nodes by name. It is never changed.
var operations = sync.OnceValue(func() map[string]*operation {
	ops := map[string]*operation{}
	for s, names := range knownOperations() {
		for name := range strings.FieldsSeq(names) {
			ops[name] = &operation{subject: s}
		}
	}
	for name := range strings.FieldsSeq(openOperations) {
		if ops[name] == nil {
			ops[name] = &operation{}
		}
		ops[name].open = true
	}
	for name, op := range ops {
		if name != "default" {
			op.parent = ops[wildcardOver(name, ops)]
		}
	}
	// Older names, which (version 1) keeps.
	ops["process-exec"] = ops["process-exec*"]
	ops["ipc-posix-sem"] = ops["ipc-posix-sem*"]
	ops["ipc-posix-shm"] = ops["ipc-posix-shm*"]
	ops["ipc-posix-shm-read*"] = ops["ipc-posix-shm-read-data"]
	ops["iokit-open"] = ops["iokit-open-user-client"]
	return ops
})

// wildcardOver returns the nearest wildcard in ops that covers name, such as
// file-read* for file-read-data.
func wildcardOver(name string, ops map[string]*operation) string {
	for end := strings.LastIndex(name, "-"); end > 0; end = strings.LastIndex(name[:end], "-") {
		if wildcard := name[:end] + "*"; ops[wildcard] != nil {
			return wildcard
		}
	}
	return "default"
}

// Known reports whether the model can be asked about op.
func Known(op string) bool { return operations()[op] != nil }
