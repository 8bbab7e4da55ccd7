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

// A Hides function reports whether an entry is hidden from the worker. It must be safe for
// concurrent use.
type Hides func(rel string, folder bool) bool

// A Survey lists the paths that a worker must not read (Hidden) or change (Protected). Paths are
// relative to Root.
type Survey struct {
	Root      string
	Hidden    []string
	Protected []string
	// Dependencies lists the outermost dependency folders, such as node_modules.
	Dependencies []string
	// Controls lists the control files outside dependency folders, whether hidden or not.
	Controls []string
}

// Rules say what a survey hides and protects, in addition to the built-in names.
type Rules struct {
	// Hides matches all the patterns of hidden files, and applies outside dependency folders. Own
	// matches only the patterns that the project added, and applies inside dependency folders. Own
	// may be nil.
	Hides, Own Hides
	// Protect lists further paths to protect.
	Protect []string
	// Write lists what a worker may write. Dependency folders there are searched
	// for repositories, such as a submodule under vendor.
	Write []string
}

// Take walks the workspace at root, and returns its hidden and protected paths.
func Take(root string, rules Rules) (*Survey, error) {
	s, level := newSurveyor(root, rules)
	// The walk is breadth-first, and reads the folders of one depth in parallel.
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

// Sort sorts the lists and removes duplicates. Call it after adding paths.
func (s *Survey) Sort() {
	for _, list := range []*[]string{&s.Hidden, &s.Protected, &s.Dependencies, &s.Controls} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
}

// A surveyor holds the state of one survey's walk.
type surveyor struct {
	Survey
	hides, own                    Hides
	followed, write, towardsWrite map[string]bool
	// listed caches the listings of protected folders that the main walk has not reached yet.
	listed map[string][]dirent
	err    error
}

// newSurveyor returns a surveyor, and the first level of its walk, which is the root.
func newSurveyor(root string, rules Rules) (*surveyor, []folder) {
	s := &surveyor{
		Survey: Survey{Root: root}, hides: rules.Hides, own: rules.Own, followed: map[string]bool{}, listed: map[string][]dirent{},
		write: set(rules.Write), towardsWrite: fsutil.Lineage(rules.Write),
	}
	return s, []folder{{rel: ".", writable: s.write["."]}}
}

func (s *surveyor) abs(rel string) string { return filepath.Join(s.Root, rel) }

// A folder is a folder that the walk has not read yet.
type folder struct {
	rel                      string
	inDependencies, writable bool
}

// A folderScan is the result of reading one folder. It leaves out ordinary files.
type folderScan struct {
	folder
	notable    []notable
	repository bool
	err        error
}

// A notable is an entry that the survey must act on: a control file, a hidden file, a .git or a
// folder.
type notable struct {
	dirent
	control, hidden, git bool
}

// read lists a folder, and decides for each entry whether it is hidden and whether it is a control
// file. It does not modify the surveyor, so it can run in parallel.
func (s *surveyor) read(f folder) folderScan {
	r, hides := folderScan{folder: f}, s.hides
	if f.inDependencies {
		hides = s.own
	}
	listing, known := s.listed[f.rel]
	if !known {
		listing, r.err = list(s.Root, f.rel)
	}
	r.repository = f.rel != "." && isBareRepository(listing)
	for _, d := range listing {
		rel, name := d.rel, fsutil.Fold(d.name)
		n := notable{
			dirent:  d,
			control: !f.inDependencies && isControlEntry(rel, name, d.kind),
			hidden:  isPrivateName(rel, name) || s.isHidden(d, hides),
			git:     name == ".git",
		}
		if n.control || n.hidden || n.git || d.kind.IsDir() {
			r.notable = append(r.notable, n)
		}
	}
	return r
}

// record adds a folder's hidden and protected entries to the survey. It appends the subfolders that
// must be read to next, and returns next.
func (s *surveyor) record(r folderScan, next []folder) []folder {
	delete(s.listed, r.rel)
	if errors.Is(r.err, fs.ErrPermission) && r.rel != "." {
		s.Hidden = append(s.Hidden, r.rel) // A folder that cannot be inspected is hidden whole.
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
		f := folder{n.rel, r.inDependencies || isDependencyFolder(n.name), r.writable || s.write[n.rel]}
		if f.inDependencies && !r.inDependencies {
			s.Dependencies = append(s.Dependencies, n.rel)
		}
		if !f.inDependencies || s.own != nil || f.writable || s.towardsWrite[n.rel] {
			next = append(next, f)
		}
	}
	return next
}

// isHidden reports whether d is a socket, a named pipe, or an entry that hides matches.
func (s *surveyor) isHidden(d dirent, hides Hides) bool {
	switch rel := d.rel; {
	// A socket or a pipe can reach a process outside the sandbox, even on a read-only mount.
	case d.kind&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
		return true
	case hides == nil:
		return false
	case d.kind == fs.ModeSymlink && !hides(rel, false) && hides(rel, true):
		// A pattern for folders, such as .aws/, also matches a link to a folder.
		info, err := os.Stat(s.abs(rel))
		return err == nil && info.IsDir()
	}
	return hides(d.rel, d.kind.IsDir())
}

// hide adds d to the hidden paths. For a link it also hides the target, which is the same secret
// under another name.
func (s *surveyor) hide(d dirent) {
	rel := d.rel
	s.Hidden = append(s.Hidden, rel)
	if d.kind != fs.ModeSymlink {
		return
	}
	if Control(rel) {
		s.protect(rel)
	}
	// A missing target is not hidden. It holds no secret, and the sweep would skip it if the worker
	// created it.
	if target, _ := s.follow(rel); target != "" && target != "." {
		if _, err := os.Lstat(s.abs(target)); !errors.Is(err, fs.ErrNotExist) {
			s.Hidden = append(s.Hidden, target)
		}
	}
}

// protect adds rel to the protected paths, along with every link on the way to it and its target.
// If the target is a folder, the links inside it are protected in the same way.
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

// protectLinksIn protects the links beneath dir, and their targets. configuration is set if dir was
// reached through a control file. Personal settings in dir are then hidden here, because their real
// path may not look like configuration.
func (s *surveyor) protectLinksIn(dir string, configuration bool) {
	if isDependencyFolder(path.Base(dir)) {
		return
	}
	listing, err := list(s.Root, dir)
	if err == nil { // If dir cannot be read, the main walk hides it.
		s.listed[dir] = listing
	}
	repository := isBareRepository(listing)
	for _, d := range listing {
		switch rel := d.rel; {
		case configuration && fsutil.Fold(d.name) == personalSettings:
			s.hide(d)
		case d.kind == fs.ModeSymlink:
			s.protect(rel)
		// In a repository, search only the hooks, which are often links to scripts in the tree. The
		// rest of a repository is data.
		case d.kind.IsDir() && (!repository || d.name == "hooks"):
			s.protectLinksIn(rel, configuration)
		}
	}
}

// follow resolves rel, and returns its target and the links on the way. It leaves out whatever lies
// outside the root, so target may be "".
func (s *surveyor) follow(rel string) (target string, links []string) {
	resolved, all, err := fsutil.Resolve(s.abs(rel))
	if err != nil {
		return "", []string{rel} // A loop of links leads nowhere, provided that rel stays as it is.
	}
	for _, link := range all {
		if inside, ok := fsutil.Rel(s.Root, link); ok {
			links = append(links, inside)
		}
	}
	target, _ = fsutil.Rel(s.Root, resolved)
	return target, links
}
