package toolchain

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"agentflow/internal/base/fsutil"
)

// A homeLayout is what agentflow puts into the home of Maven or Gradle. Its keys are relative paths.
type homeLayout struct {
	// files maps to contents, and links to targets.
	files, links map[string]string
}

// create makes or repairs the folder home in cache, and removes the homes beside it that are no
// longer used. Workers write there too, so it follows no link out of the cache.
func (l homeLayout) create(cache, home string) error {
	root, err := os.OpenRoot(cache)
	if err != nil {
		return err
	}
	defer root.Close()
	parent := filepath.Dir(home)
	if l.fill(root, home) != nil { // A worker has left something in the way.
		if dir, err := fsutil.Real(cache); err == nil {
			fsutil.UnlockAll(dir)
		}
		if info, err := root.Lstat(parent); err == nil && !info.IsDir() {
			_ = root.Remove(parent) // fill reports what is left.
		}
		if err := errors.Join(root.RemoveAll(home), l.fill(root, home)); err != nil {
			return err
		}
	}
	others, _ := fs.Glob(root.FS(), parent+"/*") // The pattern is a constant.
	for _, other := range others {
		if info, err := root.Lstat(other); err == nil && time.Since(info.ModTime()) > keepUnused {
			_ = root.RemoveAll(other) // What is left only takes space.
		}
	}
	return nil
}

func (l homeLayout) fill(root *os.Root, home string) error {
	now := time.Now()
	if err := errors.Join(root.MkdirAll(home, 0o700), root.Chtimes(home, now, now)); err != nil {
		return err
	}
	place := func(rel string, create func(temp string) error) error {
		if err := root.MkdirAll(filepath.Dir(home+"/"+rel), 0o700); err != nil {
			return err
		}
		return replace(root, home+"/"+rel, create)
	}
	for rel, content := range l.files {
		if err := place(rel, func(temp string) error { return root.WriteFile(temp, []byte(content), 0o600) }); err != nil {
			return err
		}
	}
	for rel, target := range l.links {
		if present, _ := root.Readlink(home + "/" + rel); present == target {
			continue
		}
		if err := place(rel, func(temp string) error { return root.Symlink(target, temp) }); err != nil {
			return err
		}
	}
	return nil
}
