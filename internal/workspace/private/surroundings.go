package private

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/workspace"
)

// LinkSurroundings makes relative paths out of the copy, such as ../lib, lead where they do from the
// workspace. shown are the host's paths that the worker may read. It returns the folder that holds
// the copy and the links, which must be readable too. A link gives no access of its own.
func (c *Copy) LinkSurroundings(shown []string) (string, error) {
	top, root := copyDir(c.runDir), c.index.Workspace
	for dir := root; dir != "/"; {
		dir = filepath.Dir(dir)
		for _, name := range namesLeadingTo(shown, dir) {
			p := filepath.Join(dir, name)
			if fsutil.Within(p, root) || workspace.IsDotGit(name) {
				continue
			}
			place := os.Symlink
			if name == ".gitignore" { // Git follows no link to it.
				place = func(from, to string) error { return fsutil.Clone(from, to) }
			}
			if err := place(p, filepath.Join(top, p)); err != nil && !errors.Is(err, fs.ErrExist) {
				return "", err
			}
		}
	}
	return top, nil
}

// namesLeadingTo returns the names in dir at or beneath which something is shown.
func namesLeadingTo(shown []string, dir string) (names []string) {
	if fsutil.WithinAny(shown, dir) {
		listing, _ := os.ReadDir(dir) // The worker could not list it either.
		for _, d := range listing {
			names = append(names, d.Name())
		}
		return names
	}
	for _, p := range shown {
		if rel, inside := fsutil.Rel(dir, p); inside {
			name, _, _ := strings.Cut(rel, "/")
			names = append(names, name)
		}
	}
	return names
}
