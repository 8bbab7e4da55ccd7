package stage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/publish"
	"agentflow/sandbox/internal/view"
)

// A cover is a private folder that is mounted over the folder parent. It holds copies of the
// granted files, and mount points for the other entries of parent.
type cover struct {
	parent, dir string
	// origin is the folder from which the grants are copied, and to which they are published. It
	// differs from parent if the grants have a Source.
	origin string
	// aside is the folder that stands for parent among the files that are set aside.
	aside string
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
}

func (g grant) existed() bool { return g.before != fsutil.Stamp{} }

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
		g.original = stampOf(os.Lstat(filepath.Join(c.origin, rel)))
		if err = copyPath(filepath.Join(c.origin, rel), staged); err == nil {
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
			strays = append(strays, name)
		} else if leads {
			deeper, deeperErr := c.strays(name)
			strays, err = append(strays, deeper...), errors.Join(err, deeperErr)
		}
	}
	return strays, err
}

// settle moves the strays out of the cover, and publishes each changed grant. It returns the paths
// at which the worker made the strays. It may be repeated.
func (c *cover) settle() (strays []string, err error) {
	fsutil.Reach(c.dir, filepath.Join(c.dir, "_"), 0o700)
	strays, err = c.strays(".")
	for i, rel := range strays {
		err = errors.Join(err, setAside(c.dir, filepath.Join(c.dir, rel), filepath.Join(c.aside, rel)))
		strays[i] = filepath.Join(c.parent, rel)
	}
	return strays, errors.Join(err, c.publish())
}

// publish leaves an unchanged grant alone, so that an edit made from outside during the run is kept.
func (c *cover) publish() (err error) {
	if len(c.grants) == 0 {
		return nil
	}
	if _, links, err := fsutil.Resolve(c.origin); err != nil || len(links) > 0 {
		return errors.Join(fmt.Errorf("%s was replaced during the run", c.origin), err)
	}
	job := publish.Job{Copy: c.dir, Original: c.origin, Old: c.dir + ".old", Skip: func(string) bool { return false }}
	for _, g := range c.grants {
		staged := filepath.Join(c.dir, g.rel)
		if g.existed() && !fsutil.Exists(staged) && fsutil.Exists(c.aside) {
			// The worker may have renamed it to a stray. Keep the original.
			err = errors.Join(err, fmt.Errorf("%s seems to have been renamed to a path that is not granted, and is left as it is", filepath.Join(c.parent, g.rel)))
			continue
		}
		if _, links, _ := fsutil.Resolve(staged); g.empty && len(links) == 0 {
			_ = syscall.Rmdir(staged) // A folder with work in it stays.
		}
		job.Paths = append(job.Paths, g.rel)
		if g.existed() {
			job.Index = append(job.Index, publish.Entry{Path: g.rel, Original: publish.Version{Stamp: g.original}, Copy: g.before})
		}
	}
	result, publishErr := job.Publish()
	for _, conflict := range result.Conflicts {
		err = errors.Join(err, fmt.Errorf("%s is left as it is: %s", filepath.Join(c.parent, conflict.Path), conflict.Cause))
	}
	return errors.Join(err, publishErr)
}

// setAside moves a file or folder that a worker wrote beneath top to the new path to.
func setAside(top, from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	for n, wanted := 2, to; fsutil.Exists(to); n++ {
		to = fmt.Sprint(wanted, ".", n)
	}
	return fsutil.UnlockEntry(top, from, 0o700, func() error { return fsutil.Move(from, to) })
}
