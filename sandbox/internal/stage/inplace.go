package stage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/seatbelt"
	"agentflow/sandbox/internal/view"
)

// InPlace plans for a back end that cannot mount. A scratch folder that holds the starting
// directory is cloned, and commands start in the clone. Other scratch paths are written in place,
// and removed afterwards if they are new.
func InPlace(r Request) (*Area, error) {
	a := &Area{Dir: r.Dir, private: r.Private, aside: r.SetAside}
	v, err := a.cloneAround(r)
	if err != nil {
		return nil, err
	}
	var siblings, entries []view.Entry
	for _, e := range v {
		outer, _ := v.Above(e.Path)
		if e.Access == view.Scratch && e.Kind == view.Missing {
			a.removeLater(e, v, r.NewScratch)
		}
		if e.Access.Writable() && e.Kind != view.Folder && !outer.Access.Writable() {
			if e.Kind == view.Missing && (e.Access == view.Scratch || r.Folders[e.Path]) {
				a.makeFolders(e.Path)
				e.Kind = view.Folder
			} else {
				a.makeFolders(filepath.Dir(e.Path))
				kept, err := a.guardSiblings(e.Path, v)
				if err != nil {
					return nil, err
				}
				siblings = append(siblings, kept...)
			}
		}
		// A write path in a folder where people work stays, since moving it would reveal the files that are hidden by name.
		e.Removable = e.Kind == view.Folder && (e.Access == view.Scratch || e.Access == view.Write && r.NewScratch == "") &&
			e.Source == "" && outer.Access != view.Hidden && !fsutil.Within(e.Path, a.Dir)
		entries = append(entries, e)
	}
	a.View = view.New(append(siblings, entries...))
	return a, nil
}

// makeFolders plans to create dir and its missing parents, and to remove afterwards those that stay
// empty.
func (a *Area) makeFolders(dir string) {
	a.Made = append(a.Made, dir)
	top := existingParent(filepath.Join(dir, "_"))
	a.build = append(a.build, func() error { return os.MkdirAll(dir, 0o777) })
	a.tidy = append(a.tidy, func() {
		for p := dir; p != top; p = filepath.Dir(p) {
			// A folder with work in it stays as it is.
			if listing, _ := os.ReadDir(p); len(listing) == 0 {
				_ = fsutil.Unlock(p, 0, func() error { return syscall.Rmdir(p) })
			}
		}
	})
}

// guardSiblings handles the files that are named like temporary copies of a granted file, which
// Seatbelt lets a command write. It returns entries that keep the existing ones at their folder's
// access, and plans to set the new ones aside afterwards.
func (a *Area) guardSiblings(granted string, v view.View) ([]view.Entry, error) {
	outer, _ := v.Above(granted)
	before, err := temporarySiblings(granted, outer.Access)
	existed := view.New(before)
	a.settle = append(a.settle, func() error {
		after, err := temporarySiblings(granted, outer.Access)
		for _, e := range after {
			_, old := existed.Find(e.Path)
			if _, own := v.Find(e.Path); !old && !own && e.Kind != view.Folder {
				a.strays = append(a.strays, e.Path)
				err = errors.Join(err, setAside(e.Path, e.Path, a.asidePath(e.Path, v)))
			}
		}
		return err
	})
	return before, err
}

func temporarySiblings(granted string, access view.Access) ([]view.Entry, error) {
	listing, err := os.ReadDir(filepath.Dir(granted))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var entries []view.Entry
	for _, d := range listing {
		if p := filepath.Join(filepath.Dir(granted), d.Name()); seatbelt.IsTemp(granted, p) {
			entries = append(entries, view.Entry{Path: p, Access: access, Kind: KindOf(d.Type())})
		}
	}
	return entries, err
}
