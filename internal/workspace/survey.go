package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/fsutil"
)

// A Hides function says whether one entry is hidden from the worker.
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
	s := &surveyor{
		Survey: Survey{Root: root}, own: rules.Own, followed: map[string]bool{}, listed: map[string][]fs.DirEntry{},
		write: set(rules.Write), towardsWrite: fsutil.Lineage(rules.Write),
	}
	s.walk(".", rules.Hides, false, s.write["."])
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
	own                           Hides
	followed, write, towardsWrite map[string]bool
	// listed holds the protected folders that the main walk has yet to reach.
	listed map[string][]fs.DirEntry
	err    error
}

func (s *surveyor) abs(rel string) string { return filepath.Join(s.Root, rel) }

// walk lists dir. foreign is set among dependencies, where hides may be nil.
func (s *surveyor) walk(dir string, hides Hides, foreign, writable bool) {
	var err error
	listing, known := s.listed[dir]
	if delete(s.listed, dir); !known {
		listing, err = list(s.abs(dir))
	}
	if errors.Is(err, fs.ErrPermission) && dir != "." {
		s.Hidden = append(s.Hidden, dir) // What cannot be looked at is not shown.
		return
	}
	s.err = errors.Join(s.err, err)
	if dir != "." && bareRepository(listing) {
		s.protect(dir)
	}
	for _, d := range listing {
		rel := path.Join(dir, d.Name())
		control := !foreign && controlEntry(rel, d)
		if control {
			s.Controls = append(s.Controls, rel)
		}
		if s.hidden(rel, d, hides) {
			s.hide(rel, d)
			continue
		}
		if control || fold(d.Name()) == ".git" {
			s.protect(rel)
		}
		if !foreign && d.IsDir() && dependencies(d.Name()) {
			s.Dependencies = append(s.Dependencies, rel)
		}
		switch writable := writable || s.write[rel]; {
		case !d.IsDir(), d.Name() == ".git":
		case !foreign && !dependencies(d.Name()):
			s.walk(rel, hides, false, writable)
		case s.own != nil, writable, s.towardsWrite[rel]:
			s.walk(rel, s.own, true, writable)
		}
	}
}

func (s *surveyor) hidden(rel string, d fs.DirEntry, hides Hides) bool {
	switch {
	// A socket or a pipe leads to a process outside, even on a read-only mount.
	case d.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0, Private(rel):
		return true
	case hides == nil:
		return false
	case d.Type() == fs.ModeSymlink && !hides(rel, false) && hides(rel, true):
		// A link to a folder is that folder to a pattern such as .aws/.
		info, err := os.Stat(s.abs(rel))
		return err == nil && info.IsDir()
	}
	return hides(rel, d.IsDir())
}

// hide covers a link's target too, which is the same secret by another name.
func (s *surveyor) hide(rel string, d fs.DirEntry) {
	s.Hidden = append(s.Hidden, rel)
	if d.Type() != fs.ModeSymlink {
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
	listing, err := list(s.abs(dir))
	if err == nil { // What cannot be read here, the main walk hides.
		s.listed[dir] = listing
	}
	repository := bareRepository(listing)
	for _, d := range listing {
		switch rel := path.Join(dir, d.Name()); {
		case configuration && fold(d.Name()) == personalSettings:
			s.hide(rel, d)
		case d.Type() == fs.ModeSymlink:
			s.protect(rel)
		// Hooks are often links to scripts in the tree. The rest of a repository is data.
		case d.IsDir() && (!repository || d.Name() == "hooks"):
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

// list reads a folder unsorted. One that has just been removed is empty.
func list(dir string) ([]fs.DirEntry, error) {
	// The dot fails for a folder that can be read but not entered, and for a pipe.
	f, err := os.Open(dir + "/.")
	var listing []fs.DirEntry
	if err == nil {
		listing, err = f.ReadDir(-1)
		_ = f.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return listing, err
}
