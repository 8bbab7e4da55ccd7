package workspace

import (
	"os"
	"path"
	"strings"
	"syscall"

	"agentflow/internal/base/fsutil"
)

// Repositories returns the Git folders that the survey found: each .git, which may be a file or a
// link, and each folder that looks like a bare repository. It leaves out those inside another one, or
// inside a hidden folder.
func (s *Survey) Repositories() (found []string) {
	for _, rel := range s.Protected {
		if rel == "." || !IsDotGit(rel) && !s.looksBare(rel) {
			continue
		}
		if !fsutil.WithinAny(found, rel) && !fsutil.WithinAny(s.Hidden, rel) {
			found = append(found, rel)
		}
	}
	return found
}

// IsDotGit reports whether rel is called .git, in any letter case.
func IsDotGit(rel string) bool { return fsutil.Fold(path.Base(rel)) == ".git" }

func (s *Survey) looksBare(rel string) bool {
	if !fsutil.Exists(path.Join(s.Root, rel, "HEAD")) {
		return false
	}
	// A link to a repository is not one. Its target is protected too, if it is in the workspace.
	if info, err := os.Lstat(path.Join(s.Root, rel)); err != nil || !info.IsDir() {
		return false
	}
	listing, _ := list(s.Root, rel)
	return isBareRepository(listing)
}

// findInPackage looks for a .git at the top of a package that the walk does not enter, such as
// node_modules/NAME or node_modules/@SCOPE/NAME.
func (s *surveyor) findInPackage(dir string) {
	if strings.HasPrefix(path.Base(dir), "@") {
		listing, _ := list(s.Root, dir) // A worker cannot list it either.
		for _, d := range listing {
			if d.kind.IsDir() {
				s.findInPackage(d.rel)
			}
		}
	}
	switch rel := dir + "/.git"; {
	case syscall.Access(s.Root+"/"+rel, 0) != nil:
	case s.hidesRepository(rel):
		s.Hidden = append(s.Hidden, rel)
	default:
		s.protect(rel)
	}
}
