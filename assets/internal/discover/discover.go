// Package discover finds what in a workspace an agent would load. It reads
// names and links, never content.
package discover

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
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
		if workspace.InDependencies(rel) == "" && !inAgentsWorktree(rel) {
			f.control(rel)
		}
	}
	f.disguises()
	return f.outermost()
}

// inAgentsWorktree reports whether rel is in a checkout that an agent made for itself.
func inAgentsWorktree(rel string) bool {
	return slices.ContainsFunc(catalog.All(), func(a catalog.Agent) bool {
		return a.Worktrees != "" && strings.Contains(fsutil.Fold("/"+rel), "/"+a.Worktrees+"/")
	})
}

type finder struct {
	root   string
	found  map[string]*Found
	budget int
	linked []use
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
	if e.via != "" && err == nil {
		f.linked = append(f.linked, use{e, kind})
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

// A use is an entry that agents reach through a link, and load as this kind.
type use struct {
	entry
	kind string
}

// disguises refuses links that have agents load one thing as another. A data
// file of a skill could otherwise be pinned as text and then run as a server.
func (f *finder) disguises() {
	refused := map[string]Found{}
	for _, u := range f.linked {
		owner := f.found[f.owner(u.real)]
		sameName := path.Base(u.seen) == path.Base(u.real)
		switch prose := fsutil.Fold(path.Ext(u.real)) == ".md"; {
		case owner.Path == u.real && owner.Kind == u.kind, owner.Err != nil:
		case u.dir && (u.kind == "skill" || u.kind == "plugin"):
		case prose && !u.dir && (u.kind == "command" || u.kind == "agent") && (owner.Path != u.real || owner.Kind == "command" || owner.Kind == "agent"):
		case sameName && owner.Path != u.real && (u.kind == "mcp" || u.kind == "lsp") && !u.dir:
		default:
			refused[u.via] = Found{Name: u.via, Kind: u.kind, Path: u.via, Err: finding.Finding{
				Code: finding.AssetAmbiguous, Path: u.via, Next: "replace the link with a copy of its target",
				Problem: fmt.Sprintf("through this link agents load %s as %s, but it is reviewed as part of the %s %s", u.real, u.kind, owner.Kind, owner.Path),
			}}
		}
	}
	for link, a := range refused {
		f.found[link] = &a
	}
}

// owner returns the outermost asset at or above rel.
func (f *finder) owner(rel string) string {
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		if f.found[dir] != nil {
			rel = dir
		}
	}
	return rel
}

func (f *finder) outermost() (all []Found) {
	for _, rel := range slices.Sorted(maps.Keys(f.found)) {
		if a := f.found[rel]; f.owner(rel) == rel {
			slices.Sort(a.Aliases)
			a.Aliases = slices.Compact(a.Aliases)
			all = append(all, *a)
		}
	}
	return all
}
