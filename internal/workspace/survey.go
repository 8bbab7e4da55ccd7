package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
)

// A Hides function says whether one entry is hidden from the worker. It is called
// from several goroutines.
type Hides func(rel string, folder bool) bool

// A Survey lists what a worker must not read or change. Paths are relative to Root.
type Survey struct {
	Root      string
	Hidden    []string
	Protected []string
	// Dependencies are the outermost folders such as node_modules.
	Dependencies []string
	// Controls are the control entries outside those, whether hidden or not.
	Controls []string
}

// Rules say what a survey looks for beyond control files.
type Rules struct {
	// Hides applies outside dependency folders, and Own, which may be nil, inside them.
	Hides, Own Hides
	// Protect lists further paths to protect.
	Protect []string
	// Write lists what a worker may write. Dependency folders there are searched
	// for repositories, such as a submodule under vendor.
	Write []string
}

// Take surveys root.
func Take(root string, rules Rules) (*Survey, error) {
	s, level := newSurveyor(root, rules)
	// The folders of one depth are read at once.
	for len(level) > 0 {
		var next []folder
		for _, r := range parallel.Map(level, s.read) {
			next = s.record(r, next)
		}
		level = next
	}
	for _, rel := range rules.Protect {
		s.protect(rel)
	}
	s.Sort()
	return &s.Survey, s.err
}

// Sort puts the lists back in order, after paths have been added to them.
func (s *Survey) Sort() {
	for _, list := range []*[]string{&s.Hidden, &s.Protected, &s.Dependencies, &s.Controls} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
}

type surveyor struct {
	Survey
	hides, own                    Hides
	followed, write, towardsWrite map[string]bool
	// listed holds the protected folders that the main walk has yet to reach.
	listed map[string][]dirent
	err    error
}

// newSurveyor also returns where its walk starts.
func newSurveyor(root string, rules Rules) (*surveyor, []folder) {
	s := &surveyor{
		Survey: Survey{Root: root}, hides: rules.Hides, own: rules.Own, followed: map[string]bool{}, listed: map[string][]dirent{},
		write: set(rules.Write), towardsWrite: fsutil.Lineage(rules.Write),
	}
	return s, []folder{{rel: ".", writable: s.write["."]}}
}

func (s *surveyor) abs(rel string) string { return filepath.Join(s.Root, rel) }

// A folder is one that a walk has yet to read. foreign is set among dependencies.
type folder struct {
	rel               string
	foreign, writable bool
}

// A reading is a folder without its ordinary files.
type reading struct {
	folder
	notable    []notable
	repository bool
	err        error
}

type notable struct {
	dirent
	control, hidden, git bool
}

// read changes nothing in the surveyor.
func (s *surveyor) read(f folder) reading {
	r, hides := reading{folder: f}, s.hides
	if f.foreign {
		hides = s.own
	}
	listing, known := s.listed[f.rel]
	if !known {
		listing, r.err = list(s.Root, f.rel)
	}
	r.repository = f.rel != "." && bareRepository(listing)
	for _, d := range listing {
		rel, name := d.rel, fsutil.Fold(d.name)
		n := notable{d, !f.foreign && controlEntry(rel, name, d.kind), private(rel, name) || s.hidden(d, hides), name == ".git"}
		if n.control || n.hidden || n.git || d.kind.IsDir() {
			r.notable = append(r.notable, n)
		}
	}
	return r
}

// record adds to next the folders that are to be read in their turn.
func (s *surveyor) record(r reading, next []folder) []folder {
	delete(s.listed, r.rel)
	if errors.Is(r.err, fs.ErrPermission) && r.rel != "." {
		s.Hidden = append(s.Hidden, r.rel) // What cannot be looked at is not shown.
		return next
	} else if r.err != nil {
		s.err = errors.Join(s.err, r.err)
	}
	if r.repository {
		s.protect(r.rel)
	}
	for _, n := range r.notable {
		if n.control {
			s.Controls = append(s.Controls, n.rel)
		}
		if n.hidden {
			s.hide(n.dirent)
			continue
		}
		if n.control || n.git {
			s.protect(n.rel)
		}
		if !n.kind.IsDir() || n.name == ".git" {
			continue
		}
		f := folder{n.rel, r.foreign || dependencies(n.name), r.writable || s.write[n.rel]}
		if f.foreign && !r.foreign {
			s.Dependencies = append(s.Dependencies, n.rel)
		}
		if !f.foreign || s.own != nil || f.writable || s.towardsWrite[n.rel] {
			next = append(next, f)
		}
	}
	return next
}

func (s *surveyor) hidden(d dirent, hides Hides) bool {
	switch rel := d.rel; {
	// A socket or a pipe leads to a process outside, even on a read-only mount.
	case d.kind&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
		return true
	case hides == nil:
		return false
	case d.kind == fs.ModeSymlink && !hides(rel, false) && hides(rel, true):
		// A link to a folder is that folder to a pattern such as .aws/.
		info, err := os.Stat(s.abs(rel))
		return err == nil && info.IsDir()
	}
	return hides(d.rel, d.kind.IsDir())
}

// hide covers a link's target too, which is the same secret by another name.
func (s *surveyor) hide(d dirent) {
	rel := d.rel
	s.Hidden = append(s.Hidden, rel)
	if d.kind != fs.ModeSymlink {
		return
	}
	if Control(rel) {
		s.protect(rel)
	}
	// A missing target holds no secret, and hiding it would keep it from the sweep.
	if target, _ := s.follow(rel); target != "" && target != "." {
		if _, err := os.Lstat(s.abs(target)); !errors.Is(err, fs.ErrNotExist) {
			s.Hidden = append(s.Hidden, target)
		}
	}
}

// protect covers rel, every link on the way to it, where it leads, and in the
// same way the links inside it.
func (s *surveyor) protect(rel string) {
	target, links := s.follow(rel)
	s.Protected = append(s.Protected, links...)
	if target == "" || s.followed[target] {
		return
	}
	s.followed[target] = true
	s.Protected = append(s.Protected, target)
	s.protectLinksIn(target, InControl(rel) != "")
}

// protectLinksIn also hides personal settings in configuration, whose real path
// need not look like configuration.
func (s *surveyor) protectLinksIn(dir string, configuration bool) {
	if dependencies(path.Base(dir)) {
		return
	}
	listing, err := list(s.Root, dir)
	if err == nil { // What cannot be read here, the main walk hides.
		s.listed[dir] = listing
	}
	repository := bareRepository(listing)
	for _, d := range listing {
		switch rel := d.rel; {
		case configuration && fsutil.Fold(d.name) == personalSettings:
			s.hide(d)
		case d.kind == fs.ModeSymlink:
			s.protect(rel)
		// Hooks are often links to scripts in the tree. The rest of a repository is data.
		case d.kind.IsDir() && (!repository || d.name == "hooks"):
			s.protectLinksIn(rel, configuration)
		}
	}
}

// follow resolves rel, and returns what of the result lies inside the root.
func (s *surveyor) follow(rel string) (target string, links []string) {
	resolved, all, err := fsutil.Resolve(s.abs(rel))
	if err != nil {
		return "", []string{rel} // A loop leads nowhere, as long as it stays one.
	}
	for _, link := range all {
		if inside, ok := fsutil.Rel(s.Root, link); ok {
			links = append(links, inside)
		}
	}
	target, _ = fsutil.Rel(s.Root, resolved)
	return target, links
}
