// Package sandbox confines commands. Open turns a Spec into a Box, and returns it only after a
// probe has shown from the inside that the network and the files outside the Spec are out of reach.
// A missing mechanism is an error, never a weaker sandbox. Describe and Predict say what a Spec
// would do, without opening a Box.
//
// A Box runs the calling program again as its helper. This package's init function takes over in
// that process, so the program's main never runs there. The helper has two jobs, which some back
// ends give to separate processes. The resident lives inside the sandbox, and starts commands when
// asked on the control socket. The owner kills every process when told to, or when its socket, the
// lifeline, closes.
//
// Kernel exploits and side channels are out of scope.
package sandbox

import (
	"net/netip"

	"agentflow/internal/base/platform"
	"agentflow/sandbox/internal/view"
)

// A Backend is a mechanism of confinement.
type Backend string

// The back ends.
const (
	Linux    Backend = "linux"
	Seatbelt Backend = "seatbelt"
	OCI      Backend = "oci"
)

// Native returns this system's back end.
func Native() Backend {
	if platform.OS == "darwin" {
		return Seatbelt
	}
	return Linux
}

// Mounts reports whether the back end can honour Rule.Source.
func (b Backend) Mounts() bool { return b == Linux || b == OCI }

// RunsHere reports whether the back end is one for this system. Open may still
// find a mechanism missing.
func (b Backend) RunsHere() bool { return b == Native() || b == OCI && Native() == Linux }

// Access is what a command may do at a path and beneath it.
type Access int

// The kinds of access.
const (
	Hidden = Access(view.Hidden)
	Read   = Access(view.Read)
	Write  = Access(view.Write)
	// Scratch is writable, and what is written is thrown away. Seatbelt can do
	// that only for a new path and for a folder that holds Spec.Dir.
	Scratch = Access(view.Scratch)
)

// A Rule sets the access at one path.
type Rule struct {
	// Path is absolute and clean, with no link among its parents. If it is a
	// link itself, the rule is about the link and not its target.
	Path   string
	Access Access
	// Source, if set, is shown at Path, which must exist unless the access is Write. A back
	// end that cannot mount shows what is at Path, so the caller puts a copy there.
	Source string
	// Inline is for a Scratch rule with a Source, directly beneath a scratch folder. The path is then
	// no mount point, so commands can remove or rename it. Path and Source may be missing. All such
	// sources must lie at their paths' relative places in one folder, which holds nothing else.
	Inline bool
	// Folder makes a writable path that does not exist start as an empty folder.
	Folder bool
}

// A Spec says what a command can reach. It has a private HOME and TMPDIR, and
// no network but the ports named here.
type Spec struct {
	Backend Backend
	// Runtime is the OCI back end's program, by name or path. If it is empty,
	// runc and then crun are looked for on PATH.
	Runtime string
	// Image is a folder that the OCI back end shows read-only as the root,
	// beneath the rules. If it is empty, the root holds only what they grant.
	Image string
	// Dir is where commands start.
	Dir string
	// Aliased, if set, is a hidden folder whose content commands find beneath /run/agentflow/work, on a
	// back end that mounts. A link at the folder's own path leads there. Paths in a command's
	// arguments and variables are changed to match.
	Aliased string
	// Rules set the access to files. The deepest rule at or above a path decides. Of several rules
	// for the same path, the last wins. A path under no rule is hidden.
	Rules []Rule
	// Replaced changes what commands find in Dir, which must have a Scratch rule of its own. It maps
	// a path from Dir to the file or link that takes its place, or to "" if the path is removed.
	// Missing folders above a file are made. A hidden path stays hidden. The host's folder does not change.
	Replaced map[string]string
	// Watch, if set, keeps the rules in force while the user changes files, and hides new secrets.
	Watch *Watch
	// Private names a folder that the box creates for its own files, and removes.
	Private string
	// SetAside names the folder that receives the files which a command wrote beside a granted file,
	// each at its path within the readable folder that holds it. It is created when needed. If it is empty, it is Private + ".set-aside".
	SetAside string
	// NewScratch names the folder that receives the scratch paths which were created on the host
	// during the run. Set it if people work in the same folder. If it is empty, they are removed.
	NewScratch string
	// Processes limits the processes, and on Linux the threads, inside.
	Processes int
	// Memory limits the bytes that everything inside holds, in RAM, swap and
	// memory-backed files. CPUs limits its processor time, in processors.
	// FileSize limits the bytes in each file written. Zero means no limit, and
	// one that cannot be enforced fails Open.
	Memory   int64
	CPUs     float64
	FileSize int64
	// HostPorts are ports of the host's loopback that commands reach as localhost.
	HostPorts []int
	// Gateway has the caller answer the DNS queries of commands, on a back end that mounts. StandIns
	// are then addresses at which the caller can listen in place of other machines. See Box.Gateway.
	Gateway  bool
	StandIns []netip.Prefix
	// LocalServers lets commands listen on TCP ports under Seatbelt. They share
	// the host's loopback there, so they can then connect to every TCP port of the
	// host, and other machines can connect to them. On the other back ends commands
	// have a loopback of their own, and this changes nothing.
	LocalServers bool
	// Certificates lets commands have macOS verify a TLS certificate, as every Go
	// program must. The system's service may then fetch URLs that a certificate names.
	Certificates bool
	// Preferences are the macOS preference domains that commands may read.
	Preferences []string
	// Listed are folders that commands may list under Seatbelt, although no rule
	// shows them. What they hold stays hidden.
	Listed []string

	ports []*Port
}
