package workspace

import (
	"io/fs"
	"path"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
	"agentflow/internal/workspace/hiding"
)

// entriesOnPath returns an entry for each element of rel: for "a/b", the folder a and then a/b.
// None of them has to exist.
func entriesOnPath(rel string, isFolder bool) (entries []dirent) {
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

// WouldHide returns the path that would be hidden if rel existed: rel itself, one of its ancestors,
// or "" for none. It runs the real survey on an imaginary tree that holds only rel.
func (r Rules) WouldHide(root, rel string, isFolder bool) string {
	s, level := newSurveyor(root, r)
	s.imaginary = true
	for _, d := range entriesOnPath(rel, isFolder) {
		if len(level) == 0 {
			break
		}
		s.listed[level[0].rel] = []dirent{d}
		reading := s.read(level[0])
		if len(reading.notable) > 0 && reading.notable[0].verdict != hiding.Shown {
			return d.rel
		}
		level = s.record(reading, nil)
	}
	return ""
}

// Control returns rel or the ancestor of rel that the sweep would treat as a control file, or "" if
// there is none. If a worker creates that path, the sweep moves it to quarantine.
func (b Boundary) Control(rel string, isFolder bool) string {
	w := walker{protected: git.SetOf(b.Protected)}
	for _, d := range entriesOnPath(rel, isFolder) {
		listing, _ := list(b.Root, path.Dir(d.rel)) // A folder that cannot be listed is hidden anyway.
		e := entry{file{d.rel, fsutil.Stamp{Mode: d.kind}}, InDependencies(d.rel) != ""}
		if w.isControl(e, d.name, isBareRepository(append(listing, d))) {
			return d.rel
		}
	}
	return ""
}
