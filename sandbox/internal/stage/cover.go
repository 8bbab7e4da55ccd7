package stage

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/view"
)

// A cover is a private folder that is mounted over the folder parent. It holds copies of the
// granted files, and mount points for the other entries of parent.
type cover struct {
	parent, dir string
	// known holds every path that belongs in the cover. The value is true for a folder that only
	// leads to such a path. Any unknown name in such a folder is a stray: a file that was not
	// granted.
	known  map[string]bool
	grants []grant
}

// A grant is one name that is published when the worker has changed it.
type grant struct {
	rel string
	// before is the staged copy as it was made, or zero if there was nothing.
	before fsutil.Stamp
	// original is the real file just before it was copied, or zero if there was none.
	original fsutil.Stamp
	// empty is set for a folder that was made for the worker to fill.
	empty bool
	// late is set when publishing after a crash. Part of the grant may be published already, and a
	// person may have edited it since.
	late bool
}

func (g grant) existed() bool { return g.before != fsutil.Stamp{} }

func (g grant) untouched(now fsutil.Stamp) bool {
	if g.late {
		now.Size = g.before.Size // A power cut can empty a copy that nobody wrote to.
	}
	return now == g.before
}

// know adds rel, and the folders that lead to it, to c.known.
func (c *cover) know(rel string) {
	c.known[rel] = false
	for p := path.Dir(rel); p != "."; p = path.Dir(p) {
		c.known[p] = true
	}
}

// add stages the grant rel: it copies the existing file into the cover, or creates an empty folder
// if asked.
func (c *cover) add(rel string, kind view.Kind, folder bool) error {
	g, staged := grant{rel: rel, empty: folder && kind == view.Missing}, filepath.Join(c.dir, rel)
	err := os.MkdirAll(filepath.Dir(staged), 0o755)
	switch {
	case err != nil:
	case g.empty:
		err = os.Mkdir(staged, 0o755)
	case kind != view.Missing:
		g.original = stampOf(os.Lstat(filepath.Join(c.parent, rel)))
		if err = copyPath(filepath.Join(c.parent, rel), staged); err == nil {
			g.before = stampOf(os.Lstat(staged))
		}
	}
	c.grants = append(c.grants, g)
	return err
}

func stampOf(info fs.FileInfo, err error) fsutil.Stamp {
	if err != nil {
		return fsutil.Stamp{}
	}
	return fsutil.StampOf(info)
}

// mountPoint creates a mount point of the same kind as sibling, so that listings show the right
// type.
func (c *cover) mountPoint(sibling view.Entry) error {
	point := filepath.Join(c.dir, filepath.Base(sibling.Path))
	switch sibling.Kind {
	case view.Folder:
		return os.Mkdir(point, 0o755)
	case view.Link:
		return os.Symlink(".", point)
	}
	return os.WriteFile(point, nil, 0o644)
}

// strays lists the ungranted paths that the worker created beneath rel in the cover.
func (c *cover) strays(rel string) ([]string, error) {
	listing, err := os.ReadDir(filepath.Join(c.dir, rel))
	var strays []string
	for _, d := range listing {
		name := path.Join(rel, d.Name())
		if leads, known := c.known[name]; !known || leads && !d.IsDir() {
			strays = append(strays, filepath.Join(c.parent, name))
		} else if leads {
			deeper, deeperErr := c.strays(name)
			strays, err = append(strays, deeper...), errors.Join(err, deeperErr)
		}
	}
	return strays, err
}

// publish copies each changed grant to the real parent. An unchanged grant is left alone, so that
// an edit made from outside during the run is kept. strays says whether the worker also created
// ungranted files.
func (c *cover) publish(strays bool) error {
	if len(c.grants) == 0 {
		return nil
	}
	if _, links, err := fsutil.Resolve(c.parent); err != nil || len(links) > 0 {
		return errors.Join(fmt.Errorf("%s was replaced during the run", c.parent), err)
	}
	src, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenRoot(c.parent)
	if err != nil {
		return err
	}
	defer dst.Close()
	for _, g := range c.grants {
		if _, statErr := src.Lstat(g.rel); strays && g.existed() && errors.Is(statErr, fs.ErrNotExist) {
			// The worker may have renamed it to a stray, which is discarded. Keep the original.
			err = errors.Join(err, fmt.Errorf("%s seems to have been renamed to a path that is not granted, and is left as it is", filepath.Join(c.parent, g.rel)))
			continue
		}
		err = errors.Join(err, g.publish(src, dst))
	}
	return err
}

func (g grant) publish(src, dst *os.Root) error {
	after, err := src.Lstat(g.rel)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !g.existed():
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return g.remove(dst)
	case err != nil:
		return err
	case g.untouched(fsutil.StampOf(after)), g.late && published(src, dst, g.rel):
		return nil
	case g.empty && after.IsDir() && src.Remove(g.rel) == nil:
		return nil
	case g.existed() && after.IsDir():
		err = g.remove(dst)
	case !after.IsDir():
		err = g.conflict(dst)
	}
	if err != nil {
		return err
	}
	if err := dst.MkdirAll(path.Dir(g.rel), 0o777); err != nil {
		return err
	}
	return merge(src, dst, g.rel, after.IsDir(), g.late && after.IsDir())
}

// conflict returns an error if the real file has changed since it was copied. Publishing would then
// destroy a version that the worker never saw.
func (g grant) conflict(dst *os.Root) error {
	if now := stampOf(dst.Lstat(g.rel)); now != (fsutil.Stamp{}) && now != g.original {
		return changedOutside(dst, g.rel)
	}
	return nil
}

func changedOutside(dst *os.Root, rel string) error {
	return fmt.Errorf("%s was also changed from outside during the run, and is left as it is", filepath.Join(dst.Name(), rel))
}

func (g grant) remove(dst *os.Root) error {
	if err := g.conflict(dst); err != nil {
		return err
	}
	return removeIfThere(dst, g.rel)
}

func removeIfThere(root *os.Root, name string) error {
	if err := root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// merge copies rel from src to dst. It replaces each file atomically, and adds to a folder that
// another run has published in the meantime. With onlyNew it replaces nothing.
func merge(src, dst *os.Root, rel string, folder, onlyNew bool) error {
	if onlyNew && !folder {
		if published(src, dst, rel) {
			return nil
		} else if _, err := dst.Lstat(rel); err == nil {
			return changedOutside(dst, rel)
		}
	}
	if !folder {
		// The name is the same each time, so that Salvage replaces what a crash left.
		temp := path.Join(path.Dir(rel), fmt.Sprintf(".agentflow-%.12x", sha256.Sum256([]byte(src.Name()))))
		_ = dst.Remove(temp)
		err := fsutil.Copy(src, rel, dst, temp)
		if err == nil {
			// Copy skips sockets and FIFOs, so temp may not exist.
			if err = dst.Rename(temp, rel); errors.Is(err, fs.ErrNotExist) {
				return nil
			}
		}
		return errors.Join(err, removeIfThere(dst, temp))
	}
	staged, err := src.Lstat(rel)
	if err != nil {
		return err
	}
	// Keep the folder's mode, but let the owner write, so that its files can be copied in.
	if err := dst.Mkdir(rel, staged.Mode().Perm()|0o700); err != nil {
		if info, statErr := dst.Lstat(rel); statErr != nil || !info.IsDir() {
			return err
		}
	}
	dir, err := src.Open(rel)
	if err != nil {
		return err
	}
	listing, err := dir.ReadDir(-1)
	err = errors.Join(err, dir.Close())
	for _, d := range listing {
		err = errors.Join(err, merge(src, dst, path.Join(rel, d.Name()), d.IsDir(), onlyNew))
	}
	return err
}
