package discover

import (
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A shape is how a place holds its assets.
type shape int

const (
	nothing   shape = iota
	named           // a folder whose entries are places, by name
	file            // one file
	whole           // one folder
	skills          // folders with a SKILL.md, at any depth
	documents       // files with one extension, at any depth
	members         // each entry
	manifests       // a folder such as .claude-plugin, which speaks for its parent
)

type place struct {
	shape     shape
	kind, ext string
}

// placeOf says what agents load from a path, by its last names.
func placeOf(rel string) place {
	rel = fsutil.Fold(rel)
	switch path.Base(rel) {
	case ".agents", ".claude", ".codex", ".github", ".vscode":
		return place{shape: named, kind: "settings"}
	case ".claude-plugin", ".codex-plugin":
		return place{shape: manifests, kind: "plugin"}
	case ".mcp.json":
		return place{shape: file, kind: "mcp"}
	case ".lsp.json":
		return place{shape: file, kind: "lsp"}
	}
	if strings.HasSuffix("/"+rel, "/.github/copilot/settings.json") {
		return place{shape: file, kind: "settings"}
	}
	switch path.Base(path.Dir(rel)) + "/" + path.Base(rel) {
	case ".agents/skills", ".claude/skills", ".codex/skills", ".github/skills":
		return place{shape: skills, kind: "skill"}
	case ".claude/commands":
		return place{documents, "command", ".md"}
	case ".claude/agents", ".github/agents":
		return place{documents, "agent", ".md"}
	case ".codex/agents":
		return place{documents, "agent", ".toml"}
	case ".codex/rules":
		return place{documents, "settings", ".rules"}
	case ".agents/plugins":
		return place{shape: members, kind: "plugin"}
	case ".agents/mcp":
		return place{shape: members, kind: "mcp"}
	case ".claude/workflows", ".github/extensions":
		return place{shape: members, kind: "extension"}
	case ".claude/hooks", ".codex/hooks", ".github/hooks":
		return place{shape: whole, kind: "hooks"}
	case ".codex/hooks.json":
		return place{shape: file, kind: "hooks"}
	case ".claude/settings.json", ".claude/scheduled_tasks.json", ".codex/config.toml":
		return place{shape: file, kind: "settings"}
	case ".github/mcp.json", ".vscode/mcp.json":
		return place{shape: file, kind: "mcp"}
	case ".github/lsp.json":
		return place{shape: file, kind: "lsp"}
	case ".github/copilot":
		return place{shape: named, kind: "settings"}
	case ".github/plugin":
		return place{shape: manifests, kind: "plugin"}
	}
	return place{}
}

func (f *finder) control(rel string) {
	if p := placeOf(rel); p.shape != nothing {
		if e, ok := f.stat(rel, p.kind); ok {
			f.visit(e, p)
		}
	}
}

// visit looks at e, which may be a link, as the place p.
func (f *finder) visit(e entry, p place) {
	e, ok := f.follow(e, p.kind)
	if !ok || e.dir == (p.shape == file) {
		return
	}
	if p.shape == file {
		f.add(e, p.kind, e.seen, nil)
		return
	}
	for _, child := range f.list(e, p.kind) {
		switch p.shape {
		case named:
			if inner := placeOf(child.seen); inner.shape != nothing {
				f.visit(child, inner)
			}
		case whole:
			f.add(e, p.kind, e.seen, nil)
		case skills:
			f.skill(child)
		case documents:
			f.document(child, p)
		case members:
			f.member(child, p.kind)
		case manifests:
			f.manifest(child)
		}
	}
}

// skill searches a folder named like a dependency folder too, since agents
// load a skill called "vendor" like any other.
func (f *finder) skill(e entry) {
	e, ok := f.follow(e, "skill")
	if !ok {
		return
	}
	if !e.dir {
		if e.is("skill.md") {
			f.add(e, "skill", e.seen, nil)
		}
		return
	}
	children := f.list(e, "skill")
	switch {
	case slices.ContainsFunc(children, f.holdsManifest):
		f.add(e, "plugin", path.Base(e.seen), nil)
	case slices.ContainsFunc(children, func(c entry) bool { return !c.dir && c.is("skill.md") }):
		f.add(e, "skill", path.Base(e.seen), nil)
	default:
		for _, child := range children {
			f.skill(child)
		}
	}
}

// holdsManifest takes a link for a yes, and leaves it to whoever reads the asset.
func (f *finder) holdsManifest(e entry) bool {
	if !e.is(".claude-plugin") && !e.is(".codex-plugin") {
		return false
	}
	return e.link || e.dir && slices.ContainsFunc(f.list(e, "plugin"), func(c entry) bool { return c.is("plugin.json") })
}

func (f *finder) document(e entry, p place) {
	switch e, ok := f.follow(e, p.kind); {
	case !ok:
	case e.dir:
		for _, child := range f.list(e, p.kind) {
			f.document(child, p)
		}
	case fsutil.Fold(path.Ext(e.seen)) != p.ext:
	case p.kind == "settings":
		f.add(e, p.kind, e.seen, nil)
	default:
		f.add(e, p.kind, strings.TrimSuffix(stem(e.seen), ".agent"), nil)
	}
}

func (f *finder) member(e entry, kind string) {
	switch e, ok := f.follow(e, kind); {
	case !ok:
	case e.dir:
		if len(f.list(e, kind)) > 0 {
			f.add(e, kind, path.Base(e.seen), nil)
		}
	case kind == "plugin" && e.is("marketplace.json"):
		f.add(e, kind, e.seen, nil)
	case kind == "extension" && stem(e.seen) != "" && !e.is("readme.md"):
		f.add(e, kind, stem(e.seen), nil)
	}
}

// manifest looks at an entry of a folder such as .claude-plugin. The workspace
// itself may be a plugin's source, which no agent loads by starting there.
func (f *finder) manifest(e entry) {
	if e.is("marketplace.json") {
		f.visit(e, place{shape: file, kind: "plugin"})
	}
	owner := path.Dir(path.Dir(e.seen))
	if fsutil.Fold(path.Base(owner)) == ".github" {
		owner = path.Dir(owner)
	}
	if e.is("plugin.json") && owner != "." {
		if plugin, ok := f.stat(owner, "plugin"); ok {
			if plugin, ok = f.follow(plugin, "plugin"); ok {
				f.add(plugin, "plugin", path.Base(owner), nil)
			}
		}
	}
}

func (e entry) is(name string) bool { return fsutil.Fold(path.Base(e.seen)) == name }

func stem(rel string) string { return strings.TrimSuffix(path.Base(rel), path.Ext(rel)) }
