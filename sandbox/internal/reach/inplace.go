package reach

import (
	"io/fs"
	"slices"

	"agentflow/internal/can"
	"agentflow/internal/fsutil"
	"agentflow/sandbox/internal/seatbelt"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/view"
)

// inPlace is the host's own tree, under a Seatbelt profile.
type inPlace struct {
	seatbelt.Files
	area *stage.Area
}

// InPlace is the world of a profile for v, once area is built.
func InPlace(v view.View, area *stage.Area) World { return inPlace{seatbelt.FilesOf(v), area} }

// Move returns p as it is named once the folder from is at to. An empty from moves nothing.
func Move(p, from, to string) string {
	if from == "" || !fsutil.Within(from, p) {
		return p
	}
	return to + p[len(from):]
}

func (w inPlace) at(p string) node {
	if fsutil.Within("/dev", p) {
		n := system(p)
		n.writable = p == "/dev/null" || p == "/dev/zero"
		return n
	}
	file := Move(p, w.area.Clone, w.area.Cloned)
	info, _ := lstat(file) // The walk reports that error.
	// Seatbelt is asked about the links on the way, and not about the folders.
	link := info != nil && info.Mode().Type() == fs.ModeSymlink
	leadsTo := func(dir string) bool { return dir != "" && fsutil.Within(p, dir) }
	return node{
		area: can.Host, file: file, passable: !link || w.Follows(p), readable: w.Reads(p), writable: w.Writes(p),
		made: info == nil && (leadsTo(w.area.Clone) || slices.ContainsFunc(w.area.Made, leadsTo)),
	}
}

func (w inPlace) creates(p string, folder bool) bool { return w.Creates(p, folder) }
