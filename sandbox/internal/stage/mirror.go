package stage

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/view"
)

// A mirror plans the clone of a scratch folder and its surroundings. The clone keeps the folder's
// whole path beneath Area.Mirror, so that a relative path out of it, such as ../lib, finds the same
// as on the host.
//
// The visible files of the enclosing repository are cloned too, because git would report a link in
// place of a folder as a change. Every other visible path is linked, so the rules for the host's
// path still apply. A .gitignore is cloned, since git follows no link to it. Nothing hidden is copied.
type mirror struct {
	*Area
	host view.View
	// top is the outermost folder whose files are cloned.
	top string
	// hidden lists the hidden paths within top.
	hidden []string
}

// cloneAround moves a.Dir into a clone if it lies in a scratch folder, and adds
// the clone to the view. The original stays readable, since links and Git's own
// records name it.
func (a *Area) cloneAround(r Request) (view.View, error) {
	v := r.View
	i := slices.IndexFunc(v, func(e view.Entry) bool {
		return e.Access == view.Scratch && e.Kind == view.Folder && fsutil.Within(e.Path, a.Dir)
	})
	if i < 0 {
		return v, nil
	}
	a.Cloned, a.Mirror, a.Linked = v[i].Path, a.folder("clone"), map[string]bool{}
	a.Clone, a.Dir = a.Mirror+a.Cloned, a.Mirror+a.Dir
	m := mirror{Area: a, host: v, top: repositoryAround(a.Cloned, v)}
	for _, e := range v {
		if e.Access == view.Hidden && fsutil.Within(m.top, e.Path) {
			m.hidden = append(m.hidden, e.Path)
		}
	}
	if err := m.fill("/"); err != nil {
		return nil, err
	}
	a.replace(r, a.Dir, false)
	return m.view(r), nil
}

// InClone returns where a command finds the host's path p.
func (a *Area) InClone(p string) string {
	if a.Mirror != "" && fsutil.Within(a.Cloned, p) {
		return a.Mirror + p
	}
	return p
}

// Original returns the host's path for a path in the mirror, and any other as it is.
func (a *Area) Original(p string) string {
	if a.Mirror != "" && fsutil.Within(a.Mirror, p) {
		return filepath.Join("/", p[len(a.Mirror):])
	}
	return p
}

// repositoryAround returns the nearest folder at or above dir that has a visible .git. It returns
// dir if there is none. It also returns dir if any path in that repository has Write access,
// because writes to a clone would be lost.
func repositoryAround(dir string, v view.View) string {
	for top := dir; top != "/"; top = filepath.Dir(top) {
		if git := filepath.Join(top, ".git"); v.AccessAt(git) == view.Hidden || !fsutil.Exists(git) {
			continue
		}
		keeps := func(e view.Entry) bool { return e.Access == view.Write && fsutil.Within(top, e.Path) }
		if v.AccessAt(top) == view.Write || slices.ContainsFunc(v, keeps) {
			break
		}
		return top
	}
	return dir
}

// fill plans a folder of the mirror that cannot be cloned or linked as a whole.
func (m mirror) fill(dir string) error {
	m.build = append(m.build, func() error { return os.MkdirAll(m.Mirror+dir, 0o700) })
	paths, err := m.shownIn(dir)
	for _, p := range paths {
		switch {
		case p == m.Cloned:
			err = errors.Join(err, m.clone(p))
		case fsutil.Within(p, m.Cloned):
			err = errors.Join(err, m.fill(p))
		case !fsutil.Within(m.top, p) && filepath.Base(p) != ".gitignore", p == m.top+"/.git":
			m.Linked[p] = true
			m.build = append(m.build, func() error { return os.Symlink(p, m.Mirror+p) })
		case m.host.AccessAt(p) == view.Hidden:
			err = errors.Join(err, m.fill(p))
		case fsutil.Exists(p):
			err = errors.Join(err, m.clone(p))
		}
	}
	return err
}

// clone plans the copy of p, including the visible paths inside its hidden folders.
func (m mirror) clone(p string) (err error) {
	m.build = append(m.build, func() error {
		err := copyPath(p, m.Mirror+p, m.hidden...)
		if p != m.Cloned && errors.Is(err, fs.ErrPermission) {
			return nil // No command could read the original either.
		}
		return err
	})
	last := ""
	for _, hidden := range m.hidden {
		// A folder comes just before the paths beneath it in the list. Skip those: fill handles
		// them.
		if !fsutil.Within(p, hidden) || last != "" && fsutil.Within(last, hidden) {
			continue
		}
		last = hidden
		if len(m.leadingToShown(hidden)) > 0 {
			err = errors.Join(err, m.fill(hidden))
		}
	}
	return err
}

// shownIn lists the paths in dir that are visible, or have something visible beneath them.
func (m mirror) shownIn(dir string) ([]string, error) {
	paths := m.leadingToShown(dir)
	if m.host.AccessAt(dir) != view.Hidden {
		listing, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		for _, d := range listing {
			if p := filepath.Join(dir, d.Name()); m.host.AccessAt(p) != view.Hidden {
				paths[p] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(paths)), nil
}

// leadingToShown returns the paths in dir at or beneath which an entry shows something.
func (m mirror) leadingToShown(dir string) map[string]bool {
	paths := map[string]bool{}
	for _, e := range m.host {
		if e.Access == view.Hidden || e.Access == view.Read && e.Kind == view.Missing {
			continue
		}
		if rel, inside := fsutil.Rel(dir, e.Path); inside && rel != "." {
			name, _, _ := strings.Cut(rel, "/")
			paths[filepath.Join(dir, name)] = true
		}
	}
	return paths
}

// view returns the host's view, plus a matching entry in the mirror for each entry of a cloned
// path that r does not remove. The original of the scratch folder becomes read-only.
func (m mirror) view(r Request) view.View {
	entries := []view.Entry{{Path: m.Mirror, Access: view.Read, Kind: view.Folder}}
	linked := slices.Collect(maps.Keys(m.Linked))
	for _, e := range m.host {
		outer, _ := m.host.Above(e.Path)
		// An entry of its own would keep a scratch folder from being removed and made again.
		redundant := e.Access == view.Scratch && outer.Access == view.Scratch
		if fsutil.Within(m.top, e.Path) && !fsutil.WithinAny(linked, e.Path) && !redundant && !r.removed(e.Path) {
			twin := e
			twin.Path = m.Mirror + e.Path
			entries = append(entries, twin)
		}
		if fsutil.Within(m.Cloned, e.Path) {
			e.Access = min(e.Access, view.Read)
		}
		entries = append(entries, e)
	}
	return view.New(entries)
}
