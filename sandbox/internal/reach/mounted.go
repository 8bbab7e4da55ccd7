package reach

import (
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/mounts"
)

// mounted is a root that is built by steps.
type mounted struct {
	steps []mounts.Step
	// made holds the paths that are created on the sandbox's own tmpfs. staged holds the folders
	// that package stage creates.
	made, staged   map[string]bool
	image, private string
}

// Mounted returns the World that steps build, over image if that is set. Sources inside the folder
// private are staged copies, which do not exist yet.
func Mounted(steps []mounts.Step, staged []string, image, private string) World {
	m := mounted{staged: fsutil.Lineage(staged), image: image, private: private}
	// /dev/shm is the one folder for files that no step makes.
	steps = append([]mounts.Step{{Kind: mounts.Memory, Target: "/dev/shm", Folder: true, Writable: true, Make: true}}, steps...)
	var made []string
	for _, s := range steps {
		if s.Kind == mounts.Pin {
			continue
		}
		m.steps = append(m.steps, s)
		if s.Make {
			made = append(made, string(s.Target))
		}
	}
	m.made = fsutil.Lineage(made)
	return m
}

// over returns the last step at or above p, which covers all the earlier ones.
func (m mounted) over(p string) (mounts.Step, bool) {
	for _, s := range slices.Backward(m.steps) {
		if fsutil.Within(string(s.Target), p) {
			return s, true
		}
	}
	return mounts.Step{}, false
}

func (m mounted) at(p string) node {
	s, covered := m.over(p)
	switch {
	case !covered && fsutil.WithinAny([]string{"/dev", "/proc"}, p):
		return system(p)
	case !covered && m.image != "":
		return node{area: Image, file: m.inImage(p), passable: true, readable: true, made: m.made[p]}
	case s.Kind == mounts.Memory && s.Writable:
		return node{area: Private, passable: true, writable: true, made: m.made[p] || p == string(s.Target)}
	case !covered, s.Kind == mounts.Memory:
		onTheWay := m.made[p] || p == string(s.Target)
		return node{passable: onTheWay, made: onTheWay}
	case s.Kind == mounts.Mask:
		return node{}
	}
	n := node{file: p, passable: true, readable: true, writable: s.Writable}
	if !fsutil.Within(m.private, string(s.Source)) {
		n.file = string(s.Source) + strings.TrimPrefix(p, string(s.Target))
	} else if s.Folder {
		// Staging starts from what the host has there, and makes what it lacks.
		n.made = p == string(s.Target) || m.staged[p]
	}
	return n
}

// inImage returns the image's file for p, or "" if a mount point or one of its parent folders hides
// the file. Those replace anything but a folder in the image, links included.
func (m mounted) inImage(p string) string {
	for at := p; at != "/"; at = filepath.Dir(at) {
		if !m.made[at] {
			continue
		}
		if info, _ := lstat(filepath.Join(m.image, at)); info == nil || !info.IsDir() {
			return ""
		}
	}
	return filepath.Join(m.image, p)
}

func (m mounted) creates(p string, _ bool) bool { return m.at(p).writable }

// system describes a path under /dev or /proc, where only the plain devices are
// known to be the same inside as outside.
func system(p string) node {
	if slices.Contains([]string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}, p) {
		return node{area: Device, file: p, passable: true, readable: true, writable: true}
	}
	return node{area: System, passable: p == "/dev", made: p == "/dev"}
}
