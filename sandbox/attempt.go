package sandbox

import (
	"net/netip"
	"os"
	"path/filepath"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/reach"
)

// An Attempt is something that a command tried, and that the sandbox may have denied.
type Attempt struct {
	Op Op
	// Path is absolute, and is the path as the command knows it. Address is set for OpConnect.
	Path    string
	Address netip.AddrPort
	// Temporary is set if the command was making that file, with a random name, in order to change Path.
	Temporary string
}

// An Op is what a command tried to do.
type Op int

// The operations.
const (
	// OpRead reads a file or lists a folder.
	OpRead Op = iota
	// OpWrite writes a file, which it creates if need be. OpChange needs the file to exist.
	OpWrite
	OpChange
	// OpMake makes a new file or link, and OpMakeFolder a new folder. Both fail if the name is taken.
	OpMake
	OpMakeFolder
	// OpRemove removes or renames a file, or a link itself.
	OpRemove
	// OpConnect connects to a TCP port.
	OpConnect
)

// An Outcome is what the sandbox did with an attempt on a file.
type Outcome struct {
	// Path is where the attempt led, as the host names that place. It ends in a slash if it is a folder to be made.
	Path string
	// Denied is set if the sandbox's rules stopped the attempt. It is unset for an attempt that
	// would fail outside too, such as reading a file that does not exist.
	Denied bool
	// Absent is set for a read that the rules allow, of a file that is not there.
	Absent bool
}

// Outcome works out what became of an attempt on a file, from the plan of the sandbox and the host's
// files. It may be called from any goroutine.
func (b *Box) Outcome(a Attempt) Outcome {
	path, write := b.alias.onHost(filepath.Clean(a.Path)), a.Op != OpRead
	r, err := reach.Follow(b.tree(), path, write)
	if (a.Op == OpRemove || a.Op == OpMake) && len(r.Links) > 0 && filepath.Base(r.Links[len(r.Links)-1]) == filepath.Base(path) {
		// The link itself is meant, and its folder decides.
		path = filepath.Dir(path)
		r, err = reach.Follow(b.tree(), path, write)
	}
	// The way may have ended early, at a hidden folder.
	if !fsutil.Within(r.Path, path) {
		path = r.Path
	}
	o := Outcome{Path: b.area.Original(path), Absent: !write && r.Allowed && !r.Exists}
	if err != nil || r.Cause != CauseRule || r.Area == AreaDevice || r.Area == AreaSystem {
		return o
	}
	exists := r.Exists || fsutil.Exists(o.Path)
	switch a.Op {
	case OpRead:
		// With mounts, a folder on the way to a shown path can be listed.
		o.Denied = exists && (b.steps == nil || !r.Exists)
	case OpChange, OpRemove:
		o.Denied = exists
	case OpWrite:
		o.Denied = exists || b.hasFolder(filepath.Dir(path))
	case OpMake, OpMakeFolder:
		o.Denied = !r.Exists && b.hasFolder(filepath.Dir(path))
	case OpConnect:
	}
	if a.Op == OpMakeFolder {
		o.Path += "/"
	}
	return o
}

// hasFolder reports whether the sandbox or the host has a folder at path.
func (b *Box) hasFolder(path string) bool {
	if r, _ := reach.Follow(b.tree(), path, false); r.Exists {
		return r.Folder
	}
	info, err := os.Stat(b.area.Original(path))
	return err == nil && info.IsDir()
}

// Home returns the private HOME, as commands know it.
func (b *Box) Home() string { return b.home }

// Dir returns the folder in which commands start. They know it by this path, or through a link at it.
func (b *Box) Dir() string { return b.area.Dir }
