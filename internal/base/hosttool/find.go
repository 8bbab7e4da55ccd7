// Package hosttool finds and runs the programs that agentflow trusts outside
// the sandbox, such as git and bd.
package hosttool

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

// Path returns the host's PATH without the folders that a worker could put programs in: relative
// ones, and those that lead into or through the workspace.
func Path(workspace string) string {
	return strings.Join(folders(workspace), string(filepath.ListSeparator))
}

// Find returns the first program called name in Path(workspace) that is not a
// link into the workspace. Its error wraps exec.ErrNotFound.
func Find(name, workspace string) (string, error) {
	for _, dir := range folders(workspace) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && outside(workspace, path) {
			return path, nil
		}
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return "", fmt.Errorf("%s: %w, apart from %s, which a worker could replace", name, exec.ErrNotFound, path)
		}
	}
	return "", fmt.Errorf("%s: %w", name, exec.ErrNotFound)
}

// At returns the absolute path of a program that the operator named by path. It refuses a path that
// leads into or through the workspace.
func At(path, workspace string) (string, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = exec.LookPath(path)
	}
	if err == nil && !outside(workspace, path) {
		return "", fmt.Errorf("%s is reached through the workspace, so a worker could replace it", path)
	}
	return path, err
}

func folders(workspace string) []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || !outside(workspace, dir)
	})
}

// outside reports whether path, and every link on the way to it, is outside the workspace. It
// compares file identities as well as names, since a volume may ignore case.
func outside(workspace, path string) bool {
	workspace, err := filepath.Abs(workspace)
	if err != nil {
		return false
	}
	top, _ := os.Stat(workspace)
	resolved, links, err := fsutil.Resolve(path)
	if err != nil || fsutil.Within(workspace, resolved) {
		return false
	}
	for _, p := range append(links, resolved) {
		for ; p != "/"; p = filepath.Dir(p) {
			if info, err := os.Lstat(p); err == nil && os.SameFile(info, top) {
				return false
			}
		}
	}
	return true
}
