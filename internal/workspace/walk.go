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

// A walker stamps what is in the writable paths.
type walker struct {
	root               string
	skipped, protected map[string]bool
	// unlock lets the walk get past a mode, flag or ACL that a worker put in its way.
	unlock bool
	// earlier shares the lists of the folders that turn out to be as they were.
	earlier fileSet
}

type entry struct {
	file
	// foreign is set among dependencies, and for the folder that holds them.
	foreign bool
}

// A part is what one folder holds, or what lies on the way to one grant.
type part struct {
	files, folders, control []file
	special                 []string
	// unread are the folders that the walk goes on to.
	unread []entry
	err    error
}

// walk reads the folders of one depth at once.
func (w walker) walk(grants []string) (all []part) {
	for level := parallel.Map(grants, w.start); len(level) > 0; {
		var unread []entry
		for _, p := range level {
			unread = append(unread, p.unread...)
		}
		all, level = append(all, level...), parallel.Map(unread, w.read)
	}
	return all
}

// start visits a grant, or the link that has taken the place of its parent.
func (w walker) start(rel string) (p part) {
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
		p.folders, e.foreign = append(p.folders, e.file), e.foreign || dependencies(name)
	}
	return p
}

// read unlocks the folder if that alone lets it be listed.
func (w walker) read(dir entry) (p part) {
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

func (w walker) list(dir entry) (p part) {
	abs := filepath.Join(w.root, dir.rel)
	p.folders = []file{dir.file}
	err := withListing(w.root, dir.rel, func(fd int, listing []dirent) {
		inRepository := bareRepository(listing)
		slices.SortFunc(listing, func(a, b dirent) int { return strings.Compare(a.name, b.name) })
		p.files = make([]file, 0, len(listing))
		for _, d := range listing {
			if w.skipped[d.rel] {
				continue
			}
			if stamp, err := w.stampAt(fd, d); err == nil {
				w.add(&p, entry{file{d.rel, stamp}, dir.foreign}, d.name, inRepository)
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

// stampAt gets past an ACL that forbids reading the entry's attributes.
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

// isControl is the sweep's test. Among dependencies only Git's files are control files.
func (w walker) isControl(e entry, name string, inRepository bool) bool {
	folded := fsutil.Fold(name)
	return w.protected[e.rel] || folded == ".git" || inRepository && folded == "head" ||
		!e.foreign && e.rel != "." && controlEntry(e.rel, folded, e.stamp.Mode.Type())
}

// add sorts one entry in.
func (w walker) add(p *part, e entry, name string, inRepository bool) {
	switch kind := e.stamp.Mode.Type(); {
	case w.isControl(e, name, inRepository):
		p.control = append(p.control, e.file)
	case kind.IsDir():
		e.foreign = e.foreign || e.rel != "." && dependencies(name)
		p.unread = append(p.unread, e)
	case kind.IsRegular(), kind == fs.ModeSymlink:
		p.files = append(p.files, e.file)
	default:
		p.special = append(p.special, e.rel)
	}
}
