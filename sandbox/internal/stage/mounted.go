package stage

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/confine"
	"agentflow/sandbox/internal/view"
)

// maxSiblings bounds a staged folder, in which every entry costs a mount.
const maxSiblings = 10_000

// Mounted plans for a back end that can mount. A mounted file cannot be replaced by rename, and a
// missing file cannot be mounted. So a private folder, the cover, is mounted over the parent of a
// granted file. The cover holds a copy of the file, and read-only mounts of its siblings.
//
// uppers maps each scratch folder to where its overlay keeps changes. With overlays off, scratch
// folders are copied instead.
func Mounted(r Request, overlays bool) (a *Area, uppers map[string]string, err error) {
	a, uppers = &Area{Dir: r.Dir, private: r.Private, aside: r.SetAside}, map[string]string{}
	var entries []view.Entry
	byParent := map[string][]view.Entry{}
	for _, e := range r.View {
		outer, _ := r.View.Above(e.Path)
		switch {
		case e.Inline && outer.Access == view.Scratch:
			// The view is sorted, so the folder is among the entries already.
			folder := &entries[slices.IndexFunc(entries, func(o view.Entry) bool { return o.Path == outer.Path })]
			if err := a.inline(e, folder, uppers[outer.Path]); err != nil {
				return nil, nil, err
			}
			continue
		case r.removed(e.Path):
			continue // Nothing is there to hide, or to mount on.
		case !e.Access.Writable(), e.Access == view.Write && e.Kind == view.Folder:
		case e.Kind == view.Missing && outer.Access.Writable():
			if e.Access == view.Scratch && outer.Access == view.Write {
				a.removeLater(e, r.View, r.NewScratch)
			}
			continue
		case e.Access == view.Write && outer.Access.Writable():
			continue
		case e.Access == view.Write || e.Kind == view.Missing:
			parent := existingParent(e.Path)
			byParent[parent] = append(byParent[parent], e)
			continue
		case e.Kind == view.Folder && overlays:
			uppers[e.Path] = a.overlay()
		default:
			e = a.copied(e)
		}
		entries = append(entries, e)
	}
	if upper := uppers[r.Dir]; upper != "" {
		a.replace(r, upper+"/upper", true)
	} else if copied, found := view.View(entries).Find(r.Dir); found {
		a.replace(r, copied.Source, false)
	}
	var siblings []view.Entry
	for _, parent := range slices.Sorted(maps.Keys(byParent)) {
		own, others, err := a.cover(parent, byParent[parent], r)
		if err != nil {
			return nil, nil, err
		}
		entries, siblings = append(entries, own...), append(siblings, others...)
	}
	a.View = view.New(append(siblings, entries...))
	return a, uppers, nil
}

func (a *Area) overlay() string {
	dir := a.folder("overlay")
	a.build = append(a.build, func() error {
		return errors.Join(os.MkdirAll(dir+"/upper", 0o755), os.Mkdir(dir+"/work", 0o700))
	})
	return dir
}

// inline plans to show e's source as a part of the scratch folder above it. upper is the folder
// of that one's overlay, or "" if it is copied.
func (a *Area) inline(e view.Entry, folder *view.Entry, upper string) error {
	rel := strings.TrimPrefix(e.Path, folder.Path)
	layer, matches := strings.CutSuffix(e.Source, rel)
	if !matches || folder.Layer != "" && folder.Layer != layer {
		return fmt.Errorf("the inline paths beneath %s need sources of the same names in one folder", folder.Path)
	}
	if upper == "" {
		to := folder.Source + rel
		a.build = append(a.build, func() error {
			if _, links, err := fsutil.Resolve(filepath.Dir(to)); err != nil || len(links) > 0 {
				return errors.Join(fmt.Errorf("a folder above %s was replaced", e.Path), err)
			}
			if err := errors.Join(fsutil.RemoveAll(to), os.MkdirAll(filepath.Dir(to), 0o755)); err != nil || e.Kind == view.Missing {
				return err
			}
			return copyPath(e.Source, to)
		})
		return nil
	}
	// A whiteout between the source's layer and the host's keeps the two from being merged.
	folder.Layer = layer
	a.build = append(a.build, func() error {
		whiteout := upper + "/whiteouts" + rel
		if err := os.MkdirAll(filepath.Dir(whiteout), 0o755); err != nil {
			return err
		}
		return confine.Failed(confine.StageOverlay, syscall.Mknod(whiteout, syscall.S_IFCHR, 0))
	})
	return nil
}

func (a *Area) copied(e view.Entry) view.Entry {
	from, to := cmp.Or(e.Source, e.Path), a.folder("copy")
	a.build = append(a.build, func() error { return copyPath(from, to) })
	return view.Entry{Path: e.Path, Source: to, Access: view.Write, Kind: e.Kind}
}

// cover plans the cover of parent for the wanted entries beneath it. It returns the entries for the
// cover itself and its scratch folders, and those for the siblings.
func (a *Area) cover(parent string, wanted []view.Entry, r Request) (own, siblings []view.Entry, err error) {
	c := &cover{parent: parent, origin: parent, aside: a.asidePath(parent, r.View), dir: a.folder("stage"), known: map[string]bool{}}
	a.covers = append(a.covers, c)
	a.build = append(a.build, func() error { return os.Mkdir(c.dir, 0o755) })
	// The cover is read-only if it holds only scratch paths.
	access := view.Read
	for _, e := range wanted {
		rel := strings.TrimPrefix(e.Path, parent+"/")
		c.know(rel)
		a.Made = append(a.Made, filepath.Dir(e.Path))
		if e.Kind == view.Missing && r.Folders[e.Path] {
			a.Made = append(a.Made, e.Path)
		}
		if e.Access == view.Write {
			access = view.Write
			if c.origin, err = originOf(e, rel, c); err != nil {
				return nil, nil, err
			}
			a.build = append(a.build, func() error { return c.add(rel, e.Kind, r.Folders[e.Path]) })
			continue
		}
		scratch := a.folder("scratch")
		a.Empty = append(a.Empty, e.Path)
		a.build = append(a.build, func() error {
			return errors.Join(os.Mkdir(scratch, 0o755), os.MkdirAll(filepath.Join(c.dir, rel), 0o755))
		})
		own = append(own, view.Entry{Path: e.Path, Source: scratch, Access: view.Write, Kind: view.Folder})
	}
	if siblings, err = a.siblings(c, r.View); err != nil {
		return nil, nil, err
	}
	a.settle = append(a.settle, func() error {
		strays, err := c.settle()
		a.strays = append(a.strays, strays...)
		return err
	})
	return append(own, view.Entry{Path: parent, Source: c.dir, Access: access, Kind: view.Folder}), siblings, nil
}

// originOf returns the folder from which the cover takes the grant e, which lies at rel in it.
func originOf(e view.Entry, rel string, c *cover) (string, error) {
	if e.Source == "" {
		return c.origin, nil
	}
	origin, matches := strings.CutSuffix(e.Source, "/"+rel)
	if !matches || c.origin != c.parent && c.origin != origin {
		return "", fmt.Errorf("the writable files beneath %s need sources of the same names in one folder", c.parent)
	}
	return origin, nil
}

// siblings plans a mount point in the cover for each other entry of its parent, and returns those
// entries.
func (a *Area) siblings(c *cover, v view.View) ([]view.Entry, error) {
	outer, ok := v.Find(c.parent)
	if !ok {
		outer, _ = v.Above(c.parent)
	}
	if outer.Access != view.Read {
		return nil, fmt.Errorf("%s holds a granted file, and so must be readable itself", c.parent)
	}
	listing, err := os.ReadDir(c.parent)
	if err != nil {
		return nil, err
	}
	if len(listing) > maxSiblings {
		return nil, finding.Finding{
			Code: finding.FolderTooLarge, Path: c.parent,
			Problem: fmt.Sprintf("has %d entries; a single file can be granted among at most %d", len(listing), maxSiblings),
			Next:    "grant a folder instead, and create it first",
		}
	}
	var entries []view.Entry
	for _, d := range listing {
		if _, staged := c.known[d.Name()]; staged {
			continue
		}
		e := view.Entry{Path: filepath.Join(c.parent, d.Name()), Access: view.Read, Kind: KindOf(d.Type())}
		c.know(d.Name())
		entries = append(entries, e)
		a.build = append(a.build, func() error { return c.mountPoint(e) })
	}
	return entries, nil
}
