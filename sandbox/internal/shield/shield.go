// Package shield keeps a hidden name hidden while the user replaces its file.
//
// The kernel detaches a mask when a process outside the sandbox renames another file over the masked
// one, as editors do. So a read-only folder that holds a hidden file is shown through a shield: a
// private folder with a mount point for each entry. The mask then lies on a file that nobody
// replaces, and a new entry is invisible until package live has judged it.
package shield

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/stage"
	"agentflow/sandbox/internal/view"
)

// maxEntries bounds the entries of all shields together, since each costs a mount.
const maxEntries = 256

// A Shield stands in for one folder of the user.
type Shield struct {
	// Folder is the user's folder, and Dir the private one that is mounted over it.
	Folder, Dir string
	entries     []fs.DirEntry
}

// Plan adds shields to v, for the shallowest folders first. Only folders at or beneath roots get one.
func Plan(v view.View, roots []string, private string) (view.View, []Shield) {
	var shields []Shield
	var siblings, own []view.Entry
	room := maxEntries
	for _, folder := range candidates(v, roots) {
		listing, err := os.ReadDir(folder)
		if err != nil || len(listing) > room {
			continue // Its masks are restored by package live.
		}
		room -= len(listing)
		s := Shield{Folder: folder, Dir: filepath.Join(private, fmt.Sprint("shield-", len(shields))), entries: listing}
		shields = append(shields, s)
		own = append(own, view.Entry{Path: folder, Source: s.Dir, Access: view.Read, Kind: view.Folder})
		for _, d := range listing {
			if kind := stage.KindOf(d.Type()); kind != view.Link {
				siblings = append(siblings, view.Entry{Path: filepath.Join(folder, d.Name()), Access: view.Read, Kind: kind})
			}
		}
	}
	if len(shields) == 0 {
		return v, nil
	}
	return view.New(slices.Concat(siblings, v, own)), shields
}

// candidates returns the read-only folders that hold a file which is hidden, or is shown with other
// content. It adds those above a private copy, whose mount goes if the user removes the original.
func candidates(v view.View, roots []string) (folders []string) {
	for _, e := range v {
		// A copy has the name of its original. Other writable sources, such as a Git view, are not worth a shield's cost.
		isCopy := e.Access == view.Write && e.Source != "" && filepath.Base(e.Source) == filepath.Base(e.Path)
		for p := e.Path; isCopy && fsutil.WithinAny(roots, filepath.Dir(p)) && showsOriginal(v, p); p = filepath.Dir(p) {
			folders = append(folders, filepath.Dir(p))
		}
		replaced := e.Access == view.Hidden || e.Access == view.Read && e.Source != ""
		if folder := filepath.Dir(e.Path); replaced && e.Kind == view.File && fsutil.WithinAny(roots, folder) && showsOriginal(v, e.Path) {
			folders = append(folders, folder)
		}
	}
	slices.SortFunc(folders, func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	})
	return slices.Compact(folders)
}

// showsOriginal reports whether the folder above p is the host's own, and read-only.
func showsOriginal(v view.View, p string) bool {
	e, _ := v.Above(p)
	return e.Access == view.Read && e.Source == ""
}

// Build creates the private folder and its mount points.
func (s Shield) Build() error {
	if err := os.Mkdir(s.Dir, 0o755); err != nil {
		return err
	}
	first := ""
	for _, d := range s.entries {
		point := filepath.Join(s.Dir, d.Name())
		// A hard link is several times cheaper than a new file.
		if d.Type().IsRegular() && first != "" && os.Link(first, point) == nil {
			continue
		}
		if err := MakePoint(point, filepath.Join(s.Folder, d.Name()), d.Type()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if d.Type().IsRegular() {
			first = point
		}
	}
	return nil
}

// MakePoint creates a mount point for the entry original, whose type is kind. A link needs no
// mount, so it is copied.
func MakePoint(point, original string, kind fs.FileMode) error {
	switch kind {
	case fs.ModeDir:
		return os.Mkdir(point, 0o755)
	case fs.ModeSymlink:
		text, err := os.Readlink(original)
		if err != nil {
			return err
		}
		return os.Symlink(text, point)
	}
	return os.WriteFile(point, nil, 0)
}
