package discover

import (
	"path"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/fsutil"
)

// A place is a path from which agents load assets.
type place struct {
	catalog.File
	// parent is set for a folder such as .claude, which is not an asset but contains other places.
	parent bool
}

// places indexes every place by its base name. Each Path is case-folded and starts with a slash.
var places = sync.OnceValue(func() map[string][]place {
	index := map[string][]place{}
	add := func(p place) {
		if name := path.Base(p.Path); !slices.Contains(index[name], p) {
			index[name] = append(index[name], p)
		}
	}
	for _, file := range catalog.Files() {
		if file.Layout == catalog.NoAssets {
			continue
		}
		file.Path = "/" + fsutil.Fold(file.Path)
		add(place{File: file})
		for dir := path.Dir(file.Path); dir != "/"; dir = path.Dir(dir) {
			add(place{File: catalog.File{Path: dir, Kind: "settings"}, parent: true})
		}
	}
	return index
})

// placeOf returns the place whose path is a suffix of rel, if there is one.
func placeOf(rel string) (place, bool) {
	for _, p := range places()[fsutil.Fold(path.Base(rel))] {
		if strings.HasSuffix("/"+fsutil.Fold(rel), p.Path) {
			return p, true
		}
	}
	return place{}, false
}

// visitControl searches the control entry at rel, if agents load assets from there.
func (f *finder) visitControl(rel string) {
	if p, ok := placeOf(rel); ok {
		if e, ok := f.stat(rel, p.Kind); ok {
			f.visit(e, p)
		}
	}
}

// visit records the assets at e, according to the layout of the place p. e may be a link.
func (f *finder) visit(e entry, p place) {
	e, ok := f.follow(e, p.Kind)
	if !ok || e.dir == (p.Layout == catalog.OneFile) {
		return
	}
	if p.Layout == catalog.OneFile {
		f.add(e, p.Kind, e.seen, nil)
		return
	}
	for _, child := range f.list(e, p.Kind) {
		if p.parent {
			if inner, ok := placeOf(child.seen); ok {
				f.visit(child, inner)
			}
			continue
		}
		switch p.Layout {
		case catalog.Folder:
			f.add(e, p.Kind, e.seen, nil)
		case catalog.Skills:
			f.visitSkill(child)
		case catalog.Documents:
			f.visitDocument(child, p)
		case catalog.Members:
			f.visitMember(child, p.Kind)
		case catalog.Manifests:
			f.visitManifest(child)
		}
	}
}

// visitSkill records the skills and plugins at or beneath an entry of a skills folder. It does not
// skip folders that are named like dependency folders, since agents load a skill called "vendor"
// like any other.
func (f *finder) visitSkill(e entry) {
	e, ok := f.follow(e, "skill")
	if !ok {
		return
	}
	if !e.dir {
		if e.isNamed("skill.md") {
			f.add(e, "skill", e.seen, nil)
		}
		return
	}
	children := f.list(e, "skill")
	switch {
	case slices.ContainsFunc(children, f.holdsManifest):
		f.add(e, "plugin", path.Base(e.seen), nil)
	case slices.ContainsFunc(children, func(c entry) bool { return !c.dir && c.isNamed("skill.md") }):
		f.add(e, "skill", path.Base(e.seen), nil)
	default:
		for _, child := range children {
			f.visitSkill(child)
		}
	}
}

// holdsManifest reports whether e is a folder such as .claude-plugin that holds a plugin.json. A
// link with such a name counts without being followed. It is checked when the asset is read.
func (f *finder) holdsManifest(e entry) bool {
	if p, _ := placeOf(path.Base(e.seen)); p.Layout != catalog.Manifests {
		return false
	}
	return e.link || e.dir && slices.ContainsFunc(f.list(e, "plugin"), func(c entry) bool { return c.isNamed("plugin.json") })
}

// visitDocument records each file at or beneath e that has the extension of the place p.
func (f *finder) visitDocument(e entry, p place) {
	switch e, ok := f.follow(e, p.Kind); {
	case !ok:
	case e.dir:
		for _, child := range f.list(e, p.Kind) {
			f.visitDocument(child, p)
		}
	case fsutil.Fold(path.Ext(e.seen)) != p.Ext:
	case p.Kind == "settings":
		f.add(e, p.Kind, e.seen, nil)
	default:
		f.add(e, p.Kind, strings.TrimSuffix(stem(e.seen), ".agent"), nil)
	}
}

// visitMember records an entry of a folder in which each entry is one asset.
func (f *finder) visitMember(e entry, kind string) {
	switch e, ok := f.follow(e, kind); {
	case !ok:
	case e.dir:
		if len(f.list(e, kind)) > 0 {
			f.add(e, kind, path.Base(e.seen), nil)
		}
	case kind == "plugin" && e.isNamed("marketplace.json"):
		f.add(e, kind, e.seen, nil)
	case kind == "extension" && stem(e.seen) != "" && !e.isNamed("readme.md"):
		f.add(e, kind, stem(e.seen), nil)
	}
}

// visitManifest handles an entry of a folder such as .claude-plugin. A marketplace.json is an asset
// itself, and a plugin.json makes the enclosing folder a plugin. The workspace's root is an
// exception: it may be a plugin's source, but an agent that starts there does not load it.
func (f *finder) visitManifest(e entry) {
	if e.isNamed("marketplace.json") {
		f.visit(e, place{File: catalog.File{Layout: catalog.OneFile, Kind: "plugin"}})
	}
	owner := path.Dir(path.Dir(e.seen))
	if fsutil.Fold(path.Base(owner)) == catalog.GitHub {
		owner = path.Dir(owner)
	}
	if e.isNamed("plugin.json") && owner != "." {
		if plugin, ok := f.stat(owner, "plugin"); ok {
			if plugin, ok = f.follow(plugin, "plugin"); ok {
				f.add(plugin, "plugin", path.Base(owner), nil)
			}
		}
	}
}

// isNamed reports whether the entry's case-folded base name is name.
func (e entry) isNamed(name string) bool { return fsutil.Fold(path.Base(e.seen)) == name }

func stem(rel string) string { return strings.TrimSuffix(path.Base(rel), path.Ext(rel)) }
