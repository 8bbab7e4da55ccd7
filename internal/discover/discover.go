// Package discover finds what in a workspace an agent would load. It reads
// names and links, never content.
package discover

import (
	"maps"
	"path"
	"slices"
	"strings"

	"agentflow/internal/fsutil"
	"agentflow/internal/workspace"
)

// A Found is one asset, or a place where one cannot be ruled out.
type Found struct {
	Name, Kind string
	// Path is relative to the workspace, and has no link on its way.
	Path string
	// Aliases are the other paths at which agents meet it, through links.
	Aliases []string
	// Err is a finding, for a link that cannot be followed or a folder that
	// cannot be listed. Path is then that link or folder.
	Err error
}

// Find returns the assets at and beneath controls, which are the control
// entries that a walk of the workspace has met. They are sorted by path, and
// none lies inside another.
func Find(root string, controls []string) []Found {
	f := &finder{found: map[string]*Found{}, budget: maxEntries}
	var err error
	if f.root, err = fsutil.Canonical(root); err != nil {
		return []Found{{Name: ".", Kind: "settings", Path: ".", Err: unreadable(".", err)}}
	}
	for _, rel := range slices.Compact(slices.Sorted(slices.Values(controls))) {
		if workspace.InDependencies(rel) == "" && !strings.Contains(fold("/"+rel), "/.claude/worktrees/") {
			f.control(rel)
		}
	}
	return f.outermost()
}

type finder struct {
	root   string
	found  map[string]*Found
	budget int
}

// add records e. An asset takes its name and kind from its own place, if
// agents look there, and a plugin outranks the rest.
func (f *finder) add(e entry, kind, name string, err error) {
	a := f.found[e.real]
	if a == nil {
		a = &Found{Name: name, Kind: kind, Path: e.real}
		f.found[e.real] = a
	}
	if e.seen != e.real {
		a.Aliases = append(a.Aliases, e.seen)
	}
	if kind == "plugin" || a.Kind != "plugin" && e.seen == e.real {
		a.Kind = kind
	}
	if e.seen == e.real {
		a.Name = name
	}
	if a.Err == nil {
		a.Err = err
	}
}

func (f *finder) outermost() (all []Found) {
	for _, rel := range slices.Sorted(maps.Keys(f.found)) {
		dir := path.Dir(rel)
		for dir != "." && f.found[dir] == nil {
			dir = path.Dir(dir)
		}
		if a := f.found[rel]; dir == "." {
			slices.Sort(a.Aliases)
			a.Aliases = slices.Compact(a.Aliases)
			all = append(all, *a)
		}
	}
	return all
}

// fold goes through upper case so that "ſ" meets "s", as it does on APFS.
func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }
