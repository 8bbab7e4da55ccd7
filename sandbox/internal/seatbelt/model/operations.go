package model

import (
	"slices"
	"strings"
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
)

// subjectOf lists every operation that the model knows.
func subjectOf(op string) (s subject, known bool) {
	switch op {
	case "file-read*", "file-read-data", "file-read-metadata", "file-read-xattr",
		"file-write*", "file-write-create", "file-write-data", "file-write-flags", "file-write-mode",
		"file-write-owner", "file-write-times", "file-write-unlink", "file-write-xattr",
		"file-clone", "file-ioctl", "file-link", "file-map-executable", "file-test-existence",
		"process-exec*", "process-exec-interpreter":
		return fileSubject, true
	case "network*", "network-bind", "network-inbound", "network-outbound":
		return networkSubject, true
	case "system-socket":
		return socketSubject, true
	case "mach-lookup", "mach-register":
		return serviceSubject, true
	case "sysctl-read", "sysctl-write":
		return sysctlSubject, true
	case "signal", "process-info*", "process-info-listpids", "process-info-pidinfo":
		return processSubject, true
	case "system-fcntl":
		return fcntlSubject, true
	case "default", "appleevent-send", "iokit-get-properties", "ipc-posix-sem", "job-creation",
		"lsopen", "nvram*", "nvram-get", "process-fork", "pseudo-tty":
		return noSubject, true
	}
	return noSubject, false
}

// lineage returns op and the wildcards over it, most specific first.
func lineage(op string) []string {
	ops := []string{op}
	for _, family := range []string{"file-read", "file-write", "process-exec", "process-info", "network", "nvram"} {
		if strings.HasPrefix(op, family+"-") {
			ops = append(ops, family+"*")
		}
	}
	if !slices.ContainsFunc(ops, missedByDefault) {
		ops = append(ops, "default")
	}
	return ops
}

// missedByDefault reports whether op is allowed despite (deny default). For
// links and clones that is unconfirmed, and the model assumes the worse.
func missedByDefault(op string) bool {
	switch op {
	case "process-info*", "nvram*", "iokit-get-properties", "file-map-executable", "system-fcntl",
		"file-link", "file-clone":
		return true
	}
	return false
}
