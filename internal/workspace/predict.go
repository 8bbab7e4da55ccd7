package workspace

import (
	"io/fs"
	"path"
	"strings"

	"agentflow/internal/fsutil"
)

// firstOnTheWay returns the outermost of rel and the folders above it that
// matches, or "". foreign is set among dependencies.
func firstOnTheWay(rel string, folder bool, matches func(rel string, d dirent, foreign bool) bool) string {
	at := "."
	for name := range strings.SplitSeq(rel, "/") {
		d := dirent{name: name}
		if at = path.Join(at, name); at != rel || folder {
			d.kind = fs.ModeDir
		}
		if at != "." && matches(at, d, InDependencies(at) != "") {
			return at
		}
	}
	return ""
}

// WouldHide returns what a survey would hide at or above rel, if that existed, or "".
func (r Rules) WouldHide(rel string, folder bool) string {
	return firstOnTheWay(rel, folder, func(rel string, d dirent, foreign bool) bool {
		if foreign {
			return new(surveyor).hidden(rel, d, r.Own)
		}
		return new(surveyor).hidden(rel, d, r.Hides)
	})
}

// Control returns what the sweep takes for a control file at or above rel, or
// "". It goes to quarantine if a worker has made it.
func (b Boundary) Control(rel string, folder bool) string {
	w := walker{protected: set(b.Protected)}
	return firstOnTheWay(rel, folder, func(rel string, d dirent, foreign bool) bool {
		listing, _ := list(path.Join(b.Root, path.Dir(rel))) // What cannot be listed is hidden.
		return w.isControl(entry{file{rel, fsutil.Stamp{Mode: d.kind}}, foreign}, d.name, bareRepository(append(listing, d)))
	})
}
