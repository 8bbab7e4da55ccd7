package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"

	"agentflow/internal/base/fsutil"
)

// Disable adds suffix to the name of the control file rel, and to the names of the control files
// inside it, so that no program obeys them. It needs no free space. It returns the new path. A
// folder that is only too deep keeps its name.
func Disable(root, rel, suffix string) (renamed string, err error) {
	top, err := os.OpenRoot(root)
	if err != nil {
		return "", err
	}
	defer top.Close()
	renamed = rel
	if Control(rel) || !isTooDeepFolder(top, rel) {
		renamed = fsutil.FreeName(top, rel+suffix)
		if err := top.Rename(rel, renamed); err != nil {
			return "", err
		}
	}
	err = renameWithin(top, renamed, func(d dirent, inRepository bool) string {
		if name := fsutil.Fold(d.name); isControlEntry(d.rel, name, d.kind) || inRepository && name == "head" {
			return d.name + suffix
		}
		return d.name
	})
	if err != nil {
		// The cause is not wrapped, since a second call would no longer find rel.
		return renamed, errors.New("control files are left in " + renamed + ": " + err.Error())
	}
	return renamed, nil
}

func isTooDeepFolder(top *os.Root, rel string) bool {
	info, err := top.Lstat(rel)
	return err == nil && info.IsDir() && TooDeep(top.Name(), rel)
}

// Enable reverses Disable. It replaces nothing.
func Enable(top *os.Root, rel, suffix string) error {
	if err := fsutil.MoveIn(top, rel+suffix, top, rel); err != nil {
		return err
	}
	return renameWithin(top, rel, func(d dirent, _ bool) string { return strings.TrimSuffix(d.name, suffix) })
}

// renameWithin gives each entry beneath name, at any depth, the name that newName returns. A
// dirent's rel holds only its folder's name and its own.
func renameWithin(parent *os.Root, name string, newName func(d dirent, inRepository bool) string) error {
	info, err := parent.Lstat(name)
	if err != nil || !info.IsDir() {
		return err
	}
	if info.Mode()&0o700 != 0o700 {
		_ = parent.Chmod(name, info.Mode()|0o700) // The next steps report what stays denied.
	}
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := fs.ReadDir(dir.FS(), ".")
	listing := make([]dirent, len(entries))
	for i, d := range entries {
		listing[i] = dirent{path.Base(name) + "/" + d.Name(), d.Name(), d.Type()}
	}
	inRepository := isBareRepository(listing)
	for _, d := range listing {
		if d.kind.IsDir() {
			err = cmp.Or(err, renameWithin(dir, d.name, newName))
		}
		if to := newName(d, inRepository); to != d.name {
			err = errors.Join(err, dir.Rename(d.name, fsutil.FreeName(dir, to)))
		}
	}
	return err
}
