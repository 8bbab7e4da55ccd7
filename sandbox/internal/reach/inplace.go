package reach

import (
	"io/fs"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/seatbelt"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/view"
)

// inPlace is the host's own tree, under a Seatbelt profile.
type inPlace struct {
	seatbelt.Files
	area *stage.Area
}

// InPlace returns the World of a Seatbelt profile for v, as it will be once area is built.
func InPlace(v view.View, area *stage.Area) World { return inPlace{seatbelt.FilesOf(v), area} }

func (w inPlace) at(p string) node {
	if fsutil.Within("/dev", p) {
		n := system(p)
		n.writable = p == "/dev/null" || p == "/dev/zero"
		return n
	}
	file := w.area.Original(p)
	if file != p && w.area.Linked[file] {
		return node{area: Host, sameAs: file}
	}
	info, _ := lstat(file) // The walk reports that error.
	// Seatbelt is asked about the links on the way, and not about the folders.
	link := info != nil && info.Mode().Type() == fs.ModeSymlink
	leadsTo := func(dir string) bool { return dir != "" && fsutil.Within(p, dir) }
	return node{
		area: Host, file: file, passable: !link || w.Follows(p) && w.Follows(file), writable: w.Writes(p),
		// All of the mirror may be read, but what is hidden on the host is not in it.
		readable: w.Reads(p) && (w.Reads(file) || leadsTo(w.area.Clone)),
		made:     info == nil && (leadsTo(w.area.Clone) || slices.ContainsFunc(w.area.Made, leadsTo)),
	}
}

func (w inPlace) creates(p string, folder bool) bool { return w.Creates(p, folder) }
