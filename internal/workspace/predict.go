package workspace

import (
	"io/fs"
	"path"
	"strings"

	"agentflow/internal/base/fsutil"
)

// way lists the entries that lead to rel, none of which need exist.
func way(rel string, isFolder bool) (entries []dirent) {
	at := "."
	for name := range strings.SplitSeq(rel, "/") {
		d := dirent{rel: join(at, name), name: name}
		at = d.rel
		if at != rel || isFolder {
			d.kind = fs.ModeDir
		}
		if at != "." {
			entries = append(entries, d)
		}
	}
	return entries
}

// WouldHide returns what a survey of root would hide at or above rel, if that
// existed, or "". It surveys a tree that holds nothing else.
func (r Rules) WouldHide(root, rel string, isFolder bool) string {
	s, level := newSurveyor(root, r)
	for _, d := range way(rel, isFolder) {
		if len(level) == 0 {
			break
		}
		s.listed[level[0].rel] = []dirent{d}
		reading := s.read(level[0])
		if len(reading.notable) > 0 && reading.notable[0].hidden {
			return d.rel
		}
		level = s.record(reading, nil)
	}
	return ""
}

// Control returns what the sweep takes for a control file at or above rel, or
// "". It goes to quarantine if a worker has made it.
func (b Boundary) Control(rel string, isFolder bool) string {
	w := walker{protected: set(b.Protected)}
	for _, d := range way(rel, isFolder) {
		listing, _ := list(b.Root, path.Dir(d.rel)) // What cannot be listed is hidden.
		e := entry{file{d.rel, fsutil.Stamp{Mode: d.kind}}, InDependencies(d.rel) != ""}
		if w.isControl(e, d.name, bareRepository(append(listing, d))) {
			return d.rel
		}
	}
	return ""
}
