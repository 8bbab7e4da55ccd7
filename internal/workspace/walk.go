package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
)

// A walker collects the stamp of every entry in the writable paths.
type walker struct {
	root               string
	skipped, protected map[string]bool
	// unlock lets the walk change a mode, flag or ACL that a worker set and that blocks the walk.
	unlock bool
	// earlier holds the files from before the run. An unchanged folder reuses its slice from
	// earlier, which makes the later comparison fast.
	earlier fileSet
}

type entry struct {
	file
	// inDependencies is set for a dependency folder and for everything inside it.
	inDependencies bool
}

// A walkResult holds the entries of one folder, or the entries on the way to one write path.
type walkResult struct {
	files, folders, control []file
	special                 []string
	// unread lists the subfolders that the walk has yet to read.
	unread []entry
	err    error
}

// walk walks the write paths breadth-first, and reads the folders of one depth in parallel.
func (w walker) walk(grants []string) (all []walkResult) {
	for level := parallel.Map(grants, w.start); len(level) > 0; {
		var unread []entry
		for _, p := range level {
			unread = append(unread, p.unread...)
		}
		all = append(all, level...)
		level = parallel.Map(unread, w.read)
	}
	return all
}

// start visits a write path and the folders above it. If a link or a file has replaced one of those
// folders, start records that entry and stops.
func (w walker) start(rel string) (p walkResult) {
	if w.unlock {
		fsutil.Reach(w.root, filepath.Join(w.root, rel), 0o500)
	}
	e := entry{file: file{rel: "."}}
	for name := range strings.SplitSeq(rel, "/") {
		e.rel = path.Join(e.rel, name)
		info, err := os.Lstat(filepath.Join(w.root, e.rel))
		if err != nil {
			p.err = ignoreMissing(err)
			break
		}
		e.stamp = fsutil.StampOf(info)
		if e.rel == rel || !info.IsDir() {
			if !w.skipped[e.rel] {
				w.add(&p, e, info.Name(), false)
			}
			break
		}
		p.folders = append(p.folders, e.file)
		e.inDependencies = e.inDependencies || isDependencyFolder(name)
	}
	return p
}

// read lists a folder. If permission is denied and w.unlock is set, it unlocks the folder and tries
// again.
func (w walker) read(dir entry) (p walkResult) {
	p = w.list(dir)
	if !w.unlock || !errors.Is(p.err, fs.ErrPermission) {
		return p
	}
	abs := filepath.Join(w.root, dir.rel)
	_ = fsutil.Unlock(abs, 0o500, func() error { // p holds the last error.
		if now, err := os.Lstat(abs); err == nil {
			dir.stamp = fsutil.StampOf(now)
		}
		p = w.list(dir)
		return p.err
	})
	return p
}

func (w walker) list(dir entry) (p walkResult) {
	abs := filepath.Join(w.root, dir.rel)
	p.folders = []file{dir.file}
	err := withListing(w.root, dir.rel, func(fd int, listing []dirent) {
		inRepository := isBareRepository(listing)
		slices.SortFunc(listing, func(a, b dirent) int { return strings.Compare(a.name, b.name) })
		p.files = make([]file, 0, len(listing))
		for _, d := range listing {
			if w.skipped[d.rel] {
				continue
			}
			if stamp, err := w.stampAt(fd, d); err == nil {
				w.add(&p, entry{file{d.rel, stamp}, dir.inDependencies}, d.name, inRepository)
			} else if p.err == nil {
				p.err = ignoreMissing(&fs.PathError{Op: "lstat", Path: filepath.Join(abs, d.name), Err: err})
			}
		}
	})
	if was := w.earlier[dir.rel]; slices.Equal(was, p.files) {
		p.files = was
	}
	p.err = cmp.Or(err, p.err)
	return p
}

// stampAt returns the stamp of an entry. If an ACL forbids reading its attributes and w.unlock is
// set, it unlocks the entry and tries again.
func (w walker) stampAt(folder int, d dirent) (stamp fsutil.Stamp, err error) {
	if stamp, err = fsutil.StampAt(folder, d.name); !w.unlock || !errors.Is(err, fs.ErrPermission) {
		return stamp, err
	}
	err = fsutil.Unlock(filepath.Join(w.root, d.rel), 0, func() (err error) {
		stamp, err = fsutil.StampAt(folder, d.name)
		return err
	})
	return stamp, err
}

// isControl reports whether the sweep treats e as a control file. Inside dependency folders, only
// Git's files and protected paths count.
func (w walker) isControl(e entry, name string, inRepository bool) bool {
	folded := fsutil.Fold(name)
	return w.protected[e.rel] || folded == ".git" || inRepository && folded == "head" ||
		!e.inDependencies && e.rel != "." && isControlEntry(e.rel, folded, e.stamp.Mode.Type())
}

// add appends e to the list of p that matches its kind.
func (w walker) add(p *walkResult, e entry, name string, inRepository bool) {
	switch kind := e.stamp.Mode.Type(); {
	case w.isControl(e, name, inRepository), kind.IsDir() && TooDeep(w.root, e.rel):
		p.control = append(p.control, e.file)
	case kind.IsDir():
		e.inDependencies = e.inDependencies || e.rel != "." && isDependencyFolder(name)
		p.unread = append(p.unread, e)
	case kind.IsRegular(), kind == fs.ModeSymlink:
		p.files = append(p.files, e.file)
	default:
		p.special = append(p.special, e.rel)
	}
}
