// Package discover finds the assets in a workspace: the files and folders that an agent would load.
// It reads names and links, never content. places.go matches paths against the agent catalogue, and
// walk.go lists folders and follows links within limits.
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

// A Found is one asset, or a path that could not be searched and so may hold an asset.
type Found struct {
	Name, Kind string
	// Path is relative to the workspace and has its links resolved.
	Path string
	// Aliases are the other paths at which agents find the asset, through links.
	Aliases []string
	// Err is a finding, for a link that cannot be followed or a folder that
	// cannot be listed. Path is then that link or folder.
	Err error
}

// Find returns the assets at and beneath controls, which are the paths of the workspace's control
// files and folders. The assets are sorted by path, and none lies inside another.
func Find(root string, controls []string) []Found {
	f := &finder{found: map[string]*Found{}, budget: maxEntries}
	var err error
	if f.root, err = fsutil.Canonical(root); err != nil {
		return []Found{{Name: ".", Kind: "settings", Path: ".", Err: unreadable(".", err)}}
	}
	for _, rel := range slices.Compact(slices.Sorted(slices.Values(controls))) {
		if workspace.InDependencies(rel) == "" && !inAgentsWorktree(rel) {
			f.visitControl(rel)
		}
	}
	f.refuseDisguisingLinks()
	return f.outermost()
}

// inAgentsWorktree reports whether rel is in a checkout that an agent made for itself.
func inAgentsWorktree(rel string) bool {
	return slices.ContainsFunc(catalog.All(), func(a catalog.Agent) bool {
		return a.Worktrees != "" && strings.Contains(fsutil.Fold("/"+rel), "/"+a.Worktrees+"/")
	})
}

// A finder holds the state of one search.
type finder struct {
	root  string
	found map[string]*Found
	// budget is how much of maxEntries is left.
	budget int
	// linked lists the assets that were reached through a link.
	linked []linkedEntry
}

// add records e as an asset. One asset can be reached by several paths. It takes its name and kind
// from its real path if agents look there, and otherwise from the first link. The kind "plugin"
// overrides any other kind.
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
		f.linked = append(f.linked, linkedEntry{e, kind})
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

// A linkedEntry is an entry that agents reach through a link, with the kind as which they load it.
type linkedEntry struct {
	entry
	kind string
}

// refuseDisguisingLinks reports each link that makes agents load a file as a different kind from
// the one it is reviewed as. Without this check, a skill's data file could be pinned as text and
// then run as a server.
func (f *finder) refuseDisguisingLinks() {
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

// owner returns the path of the outermost asset that contains rel, or else rel itself.
func (f *finder) owner(rel string) string {
	for dir := path.Dir(rel); dir != "."; dir = path.Dir(dir) {
		if f.found[dir] != nil {
			rel = dir
		}
	}
	return rel
}

// outermost returns the assets that are not inside another asset, sorted by path.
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
