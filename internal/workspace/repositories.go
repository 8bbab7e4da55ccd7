package workspace

import (
	"os"
	"path"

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
