package scaffold

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

const maxFileBytes = 1 << 20

// A project is the real path of a workspace.
type project string

func (p project) abs(rel string) string { return filepath.Join(string(p), rel) }

// has reports whether any of the paths exists.
func (p project) has(rels ...string) bool {
	return slices.ContainsFunc(rels, func(rel string) bool {
		_, err := os.Lstat(p.abs(rel))
		return err == nil
	})
}

// text returns the first maxFileBytes of a regular file, or "" if the file cannot be read.
func (p project) text(rel string) string {
	f, _, err := fsutil.OpenRegular(os.OpenFile, p.abs(rel))
	if err != nil {
		return ""
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, maxFileBytes))
	return string(data)
}

func (p project) glob(patterns ...string) (rels []string) {
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(string(p)), pattern) // The patterns are constants.
		rels = append(rels, matches...)
	}
	return rels
}

// repositoryTop returns the way up to the top of the project's repository, such as "../..". It returns
// nothing if the project is at the top, or if the repository does not track it.
func (p project) repositoryTop() []string {
	repo, err := git.Discover(string(p))
	if err != nil || repo == nil || repo.Top == string(p) {
		return nil
	}
	rel, _ := fsutil.Rel(repo.Top, string(p))
	if dir, name := path.Split(rel); !git.ReadTracked(repo.Top).In(dir).Has(name) {
		return nil
	}
	up, _ := filepath.Rel(string(p), repo.Top) // Both are absolute.
	return []string{up}
}
