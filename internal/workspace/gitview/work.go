package gitview

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// Work is what a worker left in a view.
type Work struct {
	// Committed is set if the worker made the commit that is checked out. Its files are in the workspace.
	Committed bool
	// Aside lists the worker's stashes, and its commits on other branches. No file need hold those changes.
	Aside []string
}

// ReadWork looks at a view whose sandbox is closed. It reads a few small files, and trusts none.
func ReadWork(gitDir string) (w Work) {
	// Git starts the reflog when it first changes a ref.
	if !fsutil.Exists(filepath.Join(gitDir, "logs")) {
		return w
	}
	root, err := os.OpenRoot(gitDir)
	if err != nil {
		return w
	}
	defer root.Close()
	read := func(name string) string {
		f, _, err := fsutil.OpenRegular(root.OpenFile, name)
		if err != nil {
			return ""
		}
		defer f.Close()
		text, _ := io.ReadAll(io.LimitReader(f, 1<<20))
		return strings.TrimSpace(string(text))
	}
	isOwn := func(id string) bool {
		if !git.IsID(id) {
			return false
		}
		_, err := root.Lstat(path.Join("objects", id[:2], id[2:]))
		return err == nil
	}
	head := read("HEAD")
	if branch, attached := strings.CutPrefix(head, "ref: "); attached {
		head = read(branch)
	}
	w.Committed = isOwn(head)
	for line := range strings.Lines(read("logs/refs/stash")) {
		if f := strings.Fields(line); len(f) > 1 && git.IsID(f[1]) {
			w.Aside = append(w.Aside, f[1])
		}
	}
	_ = fs.WalkDir(root.FS(), "refs/heads", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if id := read(name); id != head && isOwn(id) && !slices.Contains(w.Aside, id) {
				w.Aside = append(w.Aside, id)
			}
		}
		return nil
	})
	return w
}

// SaveObjects moves the objects that a worker made in a view to the folder to. It takes nothing else,
// so the folder holds data only: no settings, no links and no list of other folders.
func SaveObjects(gitDir, to string) error {
	fsutil.UnlockAll(gitDir)
	objects := filepath.Join(gitDir, "objects")
	return filepath.WalkDir(objects, func(file string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() {
			return err
		}
		rel, _ := fsutil.Rel(objects, file)
		folder, name := path.Split(rel)
		isPack := folder == "pack/" && (path.Ext(name) == ".pack" || path.Ext(name) == ".idx")
		if !isPack && (len(folder) != 3 || !git.IsID(folder[:2]+name)) {
			return nil
		}
		if err := os.MkdirAll(filepath.Join(to, folder), 0o700); err != nil {
			return err
		}
		return os.Rename(file, filepath.Join(to, rel))
	})
}
