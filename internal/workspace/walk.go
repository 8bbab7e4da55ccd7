package workspace

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"agentflow/internal/fsutil"
	"agentflow/internal/parallel"
)

// A walker stamps what is in the writable paths.
type walker struct {
	root               string
	skipped, protected map[string]bool
	// unlock lets the walk open folders that a worker closed to it.
	unlock bool
}

type entry struct {
	rel   string
	stamp fsutil.Stamp
	// foreign is set among dependencies, and for the folder that holds them.
	foreign bool
}

// A part is what one folder holds, or what lies on the way to one grant.
type part struct {
	files, folders, control []entry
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
	e := entry{rel: "."}
	for name := range strings.SplitSeq(rel, "/") {
		e.rel = path.Join(e.rel, name)
		info, err := os.Lstat(filepath.Join(w.root, e.rel))
		if err != nil {
			p.err = ignoreMissing(err)
			break
		}
		if e.stamp = fsutil.StampOf(info); e.rel == rel || !info.IsDir() {
			if !w.skipped[e.rel] {
				w.add(&p, e, info.Name(), false)
			}
			break
		}
		p.folders, e.foreign = append(p.folders, e), e.foreign || dependencies(name)
	}
	return p
}

func (w walker) read(dir entry) (p part) {
	abs := filepath.Join(w.root, dir.rel)
	if w.unlock && dir.stamp.Mode&0o500 != 0o500 {
		_ = os.Chmod(abs, dir.stamp.Mode|0o500) // If it fails, so does the listing.
		if opened, err := os.Lstat(abs); err == nil {
			dir.stamp = fsutil.StampOf(opened)
		}
	}
	p.folders = []entry{dir}
	err := withListing(abs, func(fd int, listing []fs.DirEntry) {
		inRepository := bareRepository(listing)
		p.files = make([]entry, 0, len(listing))
		for _, d := range listing {
			rel := join(dir.rel, d.Name())
			if w.skipped[rel] {
				continue
			}
			if stamp, err := fsutil.StampAt(fd, d.Name()); err == nil {
				w.add(&p, entry{rel, stamp, dir.foreign}, d.Name(), inRepository)
			} else if p.err == nil {
				p.err = ignoreMissing(&fs.PathError{Op: "lstat", Path: filepath.Join(abs, d.Name()), Err: err})
			}
		}
	})
	p.err = cmp.Or(err, p.err)
	return p
}

// add sorts one entry in. Among dependencies only Git's files are control files.
func (w walker) add(p *part, e entry, name string, inRepository bool) {
	switch kind, folded := e.stamp.Mode.Type(), fold(name); {
	case w.protected[e.rel], folded == ".git", !e.foreign && e.rel != "." && controlEntry(e.rel, folded, kind), inRepository && folded == "head":
		p.control = append(p.control, e)
	case kind.IsDir():
		e.foreign = e.foreign || e.rel != "." && dependencies(name)
		p.unread = append(p.unread, e)
	case kind.IsRegular(), kind == fs.ModeSymlink:
		p.files = append(p.files, e)
	default:
		p.special = append(p.special, e.rel)
	}
}
