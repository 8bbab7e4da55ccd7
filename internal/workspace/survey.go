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
}

// Take surveys root. Inside dependency folders only own applies, which may be
// nil. named lists further paths to protect.
func Take(root string, hides, own Hides, named []string) (*Survey, error) {
	s := &surveyor{Survey: Survey{Root: root}, own: own, followed: map[string]bool{}}
	s.walk(".", hides, false)
	for _, rel := range named {
		s.protect(rel)
	}
	slices.Sort(s.Hidden)
	slices.Sort(s.Protected)
	s.Hidden, s.Protected = slices.Compact(s.Hidden), slices.Compact(s.Protected)
	return &s.Survey, s.err
}

type surveyor struct {
	Survey
	own      Hides
	followed map[string]bool
	err      error
}

func (s *surveyor) walk(dir string, hides Hides, foreign bool) {
	listing, err := list(filepath.Join(s.Root, dir))
	if errors.Is(err, fs.ErrPermission) && dir != "." {
		s.Hidden = append(s.Hidden, dir) // What cannot be looked at is not shown.
		return
	}
	s.err = errors.Join(s.err, err)
	if !foreign && dir != "." && bareRepository(listing) {
		s.Protected = append(s.Protected, dir)
	}
	for _, d := range listing {
		rel := path.Join(dir, d.Name())
		// A socket or a pipe leads to a process outside, even on a read-only mount.
		if d.Type()&(fs.ModeSocket|fs.ModeNamedPipe) != 0 || private(rel) || hides(rel, d.IsDir()) {
			s.hide(rel, d)
			continue
		}
		if !foreign && controlEntry(rel, d) {
			s.protect(rel)
		}
		switch {
		case !d.IsDir(), d.Name() == ".git":
		case !dependencies(d.Name()):
			s.walk(rel, hides, foreign)
		case s.own != nil:
			s.walk(rel, s.own, true)
		}
	}
}

// hide covers a link's target too, which is the same secret by another name.
func (s *surveyor) hide(rel string, d fs.DirEntry) {
	s.Hidden = append(s.Hidden, rel)
	if d.Type() == fs.ModeSymlink {
		if target, _ := s.follow(rel); target != "" && target != "." {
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
	if path.Base(target) == ".git" {
		return
	}
	// What cannot be read here, the main walk hides.
	_ = filepath.WalkDir(filepath.Join(s.Root, target), func(p string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case d.IsDir() && (d.Name() == ".git" || dependencies(d.Name())):
			return fs.SkipDir
		case d.Type() == fs.ModeSymlink:
			s.protect(p[len(s.Root)+1:])
		}
		return nil
	})
}

// follow resolves rel, and returns what of the result lies inside the root.
func (s *surveyor) follow(rel string) (target string, links []string) {
	resolved, all, err := fsutil.Resolve(filepath.Join(s.Root, rel))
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
	f, err := os.Open(dir)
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
