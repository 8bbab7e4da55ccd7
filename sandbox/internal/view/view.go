// Package view describes the files that a confined process sees. It is the
// input of every back end's renderer, and does no I/O.
package view

import (
	"path"
	"slices"
	"strings"
)

// Access is what a confined process may do at a path and beneath it.
type Access int

// The kinds of access. A path that no entry covers is Hidden.
const (
	Hidden Access = iota
	Read
	Write
	// Scratch is writable, and what is written is not kept.
	Scratch
)

// Writable reports whether a process may change files under this access.
func (a Access) Writable() bool { return a == Write || a == Scratch }

// Kind is what was at an entry's path when the view was made.
type Kind int

// The kinds of file. A Link entry concerns the symbolic link, not its target.
const (
	Missing Kind = iota
	Folder
	File
	Link
)

// An Entry sets the access at one path.
type Entry struct {
	// Path is absolute and clean, and none of its parents is a symbolic link.
	Path   string
	Access Access
	Kind   Kind
	// Source, if set, is the host path whose content appears at Path. A back
	// end that cannot mount applies Access to what is at Path already.
	Source string
	// Inline is as in sandbox.Rule. Layer is set on the scratch folder above such entries, once they
	// have been staged. It is the host's folder that holds their sources.
	Inline bool
	Layer  string
	// Removable lets a process remove a writable folder and make it again, on a back end that cannot mount.
	Removable bool
}

// A View is a list of entries with distinct paths, each folder directly
// followed by the entries beneath it. The deepest entry over a path decides.
type View []Entry

// New orders entries. Of several with one path, the last is kept.
func New(entries []Entry) View {
	v := slices.Clone(entries)
	slices.Reverse(v)
	slices.SortStableFunc(v, func(a, b Entry) int { return compare(a.Path, b.Path) })
	return slices.CompactFunc(v, func(a, b Entry) bool { return a.Path == b.Path })
}

// compare orders paths by component, so that "a/b" comes before "a.txt".
func compare(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return int(a[i]) - int(b[i])
		}
	}
	return strings.Compare(a, b)
}

// Find returns the entry whose path is exactly p.
func (v View) Find(p string) (Entry, bool) {
	i, ok := slices.BinarySearchFunc(v, p, func(e Entry, p string) int { return compare(e.Path, p) })
	if !ok {
		return Entry{}, false
	}
	return v[i], true
}

// Above returns the deepest entry whose path is an ancestor of p.
func (v View) Above(p string) (Entry, bool) {
	for p != "/" {
		p = path.Dir(p)
		if e, ok := v.Find(p); ok {
			return e, true
		}
	}
	return Entry{}, false
}

// AccessAt returns the access of the deepest entry at or above p.
func (v View) AccessAt(p string) Access {
	e, ok := v.Find(p)
	if !ok {
		e, _ = v.Above(p)
	}
	return e.Access
}

// Pinned lists the folders that must not be renamed or removed: those between a Write entry and a
// protected entry beneath it. For example, if /w is writable and /w/a/b is read-only, /w/a is
// pinned. Otherwise a process could move /w/a away and create its own /w/a/b. An entry with a Source
// counts as protected, since it covers what the host has at its path.
func (v View) Pinned() []string {
	var pinned []string
	for _, e := range v {
		outer, ok := v.Above(e.Path)
		if !ok || outer.Access != Write || e.Kind == Missing || e.Access.Writable() && e.Source == "" {
			continue
		}
		for p := path.Dir(e.Path); p != outer.Path; p = path.Dir(p) {
			pinned = append(pinned, p)
		}
	}
	slices.SortFunc(pinned, compare)
	return slices.Compact(pinned)
}
