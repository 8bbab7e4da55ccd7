package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"agentflow/internal/base/fsutil"
)

// redact adds d, or the file that it links to, to the redacted files.
func (s *surveyor) redact(d dirent) {
	if target, _ := s.follow(d.rel); target != "" {
		s.Redacted = append(s.Redacted, target)
	} else {
		s.hide(d)
	}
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
