// Package capability says what an asset can make an agent do, judged from its
// whole tree whatever it calls itself. It reads declarations closely and
// scripts only for URLs and variables: it does not say what a script does.
package capability

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/filetree"
	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// A Capability is one thing that an asset asks for.
type Capability struct {
	Kind string `json:"kind"`
	// Value is one line of bounded length, and depends on no order or position.
	Value string `json:"value"`
	// File is a path in the tree. Line is 0 where the whole file is meant.
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Mention marks a URL that only prose names. It grants nothing.
	Mention bool `json:"mention,omitempty"`
}

// String is what a reviewer signs.
func (c Capability) String() string { return c.Kind + " " + c.Value }

// Declaration returns the capability as it is written in the lock file.
func (c Capability) Declaration() string { return strings.TrimSpace(ui.Line(c.String())) }

// A Report is what Derive found. Its findings' paths start with the asset's.
type Report struct {
	// Kind is the one given, unless the tree shows that it is a plugin.
	Kind string
	// Entry is the entry point, as a path in the tree.
	Entry string
	// Capabilities are sorted by kind and value, and hold each pair once.
	Capabilities []Capability
	// Problems block approval and launch.
	Problems finding.List
	Warnings finding.List
	// Servers are the MCP servers that loading the asset starts, sorted by name.
	// Disabled ones, examples, and those of a sub-agent are left out.
	Servers []Server
}

// InstructionOnly reports whether the asset is text and data that grant nothing.
func (r Report) InstructionOnly() bool {
	return !slices.ContainsFunc(r.Capabilities, func(c Capability) bool { return !c.Mention })
}

// Derive reports on a tree that is said to be of this kind. rel is its path in
// the workspace, or "". URLs in prose are looked for only if mentions is set.
func Derive(t *filetree.Tree, kind, rel string, mentions bool) Report {
	d := derive(t, kind, rel, mentions)
	entry := d.entry()
	return Report{Kind: d.kind, Entry: entry, Capabilities: d.out.capabilities(), Problems: tidy(d.out.problems), Warnings: tidy(d.out.warnings), Servers: lastOfEachName(d.servers)}
}

func lastOfEachName(all []Server) []Server {
	slices.Reverse(all) // The last of a name wins, as in JSON.
	slices.SortStableFunc(all, func(a, b Server) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b Server) bool { return a.Name == b.Name })
}

// Classify returns the kind of a tree that is met with no context, or "".
func Classify(t *filetree.Tree) string {
	if t.Single && len(t.Files) == 1 {
		return classifyFile(fsutil.Fold(t.Files[0].Path))
	}
	has := func(names ...string) bool { return first(t, names...) != "" }
	switch {
	case has(known().manifests...):
		return "plugin"
	case has("SKILL.md"):
		return "skill"
	case has("plugin.json", "hooks/hooks.json", ".claude-plugin/marketplace.json"),
		slices.ContainsFunc(t.Files, func(f filetree.File) bool { return component(fsutil.Fold(f.Path)) }):
		return "plugin"
	case has(mcpFiles...):
		return "mcp"
	case has(".lsp.json", "lsp.json"):
		return "lsp"
	case has("hooks.json"):
		return "hooks"
	case has("extension.mjs"):
		return "extension"
	}
	return ""
}

func classifyFile(name string) string {
	switch r := roleOf(name); {
	case name == "skill.md":
		return "skill"
	case strings.HasSuffix(name, ".agent.md"):
		return "agent"
	case r == markdown:
		return "command"
	case r == manifest, r == marketplace:
		return "plugin"
	case r == mcp, r == lsp, r == hooks, r == settings:
		return string(r)
	case r == rules, name == "config.toml":
		return "settings"
	}
	return ""
}

// component reports whether a plugin loads the file at this folded path.
func component(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return top == "skills" && path.Base(name) == "skill.md" || (top == "commands" || top == "agents") && path.Ext(name) == ".md"
}

var mcpFiles = []string{".mcp.json", "mcp.json", "mcp-config.json"}

// first returns the tree's spelling of the first of names that it holds, or "".
func first(t *filetree.Tree, names ...string) string {
	for _, name := range names {
		if t.Resolve(name) != nil {
			return name
		}
		for _, f := range t.Files {
			if strings.EqualFold(f.Path, name) && t.Resolve(f.Path) != nil {
				return f.Path
			}
		}
	}
	return ""
}

func (d *deriver) entry() string {
	t := d.tree
	var entry, lack string
	switch {
	case len(t.Files) == 0:
		lack = "it holds no file"
	case d.kind == "mcp" && !t.Single && !d.declares:
		lack = "no .mcp.json in it declares a server"
	case t.Single:
		entry = t.Files[0].Path
	case d.kind == "skill":
		entry, lack = first(t, "SKILL.md"), "it has no SKILL.md"
	case d.kind == "plugin":
		entry = cmp.Or(first(t, known().manifests...), first(t, "plugin.json", "SKILL.md"), d.loaded)
		lack = "it has no plugin manifest, and nothing that a plugin loads"
	case d.kind == "mcp":
		entry = cmp.Or(d.script, first(t, mcpFiles...), d.loaded)
	default:
		entry = cmp.Or(first(t, "hooks.json", "extension.mjs", "index.js"), d.loaded, d.someFile)
	}
	if entry == "" {
		d.out.problems = append(d.out.problems, finding.Finding{
			Code: finding.AssetEntryMissing, Path: d.rel, Problem: "the asset has no entry point: " + cmp.Or(lack, "it holds no file"),
			Next: "add that file, or name the folder that holds it",
		})
	}
	return entry
}

// among reports whether word is one of the space-separated words.
func among(word, words string) bool {
	for from := 0; word != ""; {
		i := strings.Index(words[from:], word)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(word)
		if (start == 0 || words[start-1] == ' ') && (end == len(words) || words[end] == ' ') {
			return !strings.Contains(word, " ")
		}
		from = start + 1
	}
	return false
}
