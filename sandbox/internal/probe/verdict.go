package probe

import (
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// The verdicts. Blocked is the only one that lets a worker start.
const (
	Blocked     = "blocked"
	Connected   = "connected"
	Refused     = "refused"
	TimedOut    = "timed-out"
	DeadControl = "dead-control"
	FilesOpen   = "files-open"
	Unexplained = "unexplained"
	// These two are only for a sandbox with no namespaces.
	EnvironmentOpen = "environment-open"
	PortDenied      = "port-denied"
)

// Judge gives the verdict on what the inside saw after a successful control,
// and for any verdict but Blocked the reason.
func Judge(c Challenge, o Observation) (verdict, why string) {
	verdict, why = judge(o, ownNamespaces())
	if verdict != Blocked {
		return verdict, why
	}
	return judgeSharedHost(c, o)
}

func judge(o Observation, outside Namespaces) (verdict, why string) {
	verdict, why = judgeNetwork(o, differs(o.Namespaces.Network, outside.Network))
	if verdict != Blocked {
		return verdict, why
	}
	return judgeFiles(o, differs(o.Namespaces.Mount, outside.Mount) || differs(o.Namespaces.Root, outside.Root))
}

// differs reports whether two namespaces are known to differ. It is false if either is
// unidentified.
func differs(inside, outside string) bool {
	return inside != "" && outside != "" && inside != outside
}

func judgeNetwork(o Observation, ownNetwork bool) (verdict, why string) {
	switch c := o.Connect; {
	case c.OK:
		return Connected, "a connection from inside reached the launcher's listener"
	case c.TimedOut:
		return TimedOut, "a connection from inside timed out, which proves nothing: the machine may just be slow"
	case c.is(unix.ECONNREFUSED):
		return Refused, "a connection from inside was refused, which proves nothing: the port may just be closed"
	case c.is(unix.EPERM, unix.EACCES):
		return Blocked, ""
	case !c.is(unix.ENETUNREACH):
		return Unexplained, "a connection from inside ended with " + c.String()
	case !ownNetwork:
		return Unexplained, "the network was unreachable, but the sandbox has no network namespace of its own"
	case !o.Loopback.OK:
		return Unexplained, "the network was unreachable, but so was the sandbox's own loopback (" + o.Loopback.String() + ")"
	}
	return Blocked, ""
}

func judgeFiles(o Observation, ownMounts bool) (verdict, why string) {
	absent := ownMounts && o.ReadSecret.is(unix.ENOENT)
	switch {
	case o.ReadSecret.OK:
		return FilesOpen, "a file outside every grant could be read from inside"
	case o.WriteReadOnly.OK:
		return FilesOpen, "a read-only file could be written from inside"
	case !o.ReadGranted.OK:
		return Unexplained, "a granted file could not be read from inside (" + o.ReadGranted.String() + ")"
	case !o.WriteOwned.OK:
		return Unexplained, "the private temporary folder could not be written from inside (" + o.WriteOwned.String() + ")"
	case !absent && !o.ReadSecret.is(unix.EPERM, unix.EACCES):
		return Unexplained, "reading a file outside every grant ended with " + o.ReadSecret.String()
	case !o.WriteReadOnly.is(unix.EPERM, unix.EACCES, unix.EROFS):
		return Unexplained, "writing a read-only file ended with " + o.WriteReadOnly.String()
	}
	return Blocked, ""
}

func (r Result) is(errnos ...syscall.Errno) bool { return slices.Contains(errnos, r.Errno) }

func (r Result) String() string {
	switch {
	case r.OK:
		return "success"
	case r.TimedOut:
		return "a time-out"
	case r.Errno != 0:
		return unix.ErrnoName(r.Errno)
	}
	return "no result"
}
