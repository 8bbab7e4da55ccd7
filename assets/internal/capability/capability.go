// Package capability works out what an asset can make an agent do. It looks at all the asset's
// files, whatever kind the asset claims to be. It parses configuration fully, but searches scripts
// only for URLs and environment variables. It does not say what a script does.
//
// [Derive] is the entry point. The files are:
//   - files.go walks the asset and chooses how to read each file.
//   - parse.go and node.go turn JSON, YAML and TOML into one kind of tree.
//   - config.go, server.go, plugin.go and frontmatter.go read declarations.
//   - command.go and floating.go check the commands that an asset declares.
//   - text.go scans Markdown and scripts.
//   - collect.go gathers the capabilities and findings.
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
	// Value is one line of limited length. It does not depend on the order of keys or on line
	// numbers.
	Value string `json:"value"`
	// File is a path in the tree. Line is 0 where the whole file is meant.
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Mention marks a URL that appears only in prose. A mention grants nothing.
	Mention bool `json:"mention,omitempty"`
}

// String returns the capability's kind and value, which are what a reviewer signs.
func (c Capability) String() string { return c.Kind + " " + c.Value }

// Declaration returns the capability as it is written in the lock file.
func (c Capability) Declaration() string { return strings.TrimSpace(ui.Line(c.String())) }

// A Report is the result of Derive. The paths in its findings start with the asset's path.
type Report struct {
	// Kind is the kind that was passed to Derive, or "plugin" if the tree has a plugin manifest.
	Kind string
	// Entry is the entry point, as a path in the tree.
	Entry string
	// Capabilities are sorted by kind and value, without duplicates.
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

// Derive returns the capabilities and problems of an asset. kind is the asset's expected kind, and
// rel is its path in the workspace. Either may be "". If mentions is set, the report also lists the
// URLs in prose.
func Derive(t *filetree.Tree, kind, rel string, mentions bool) Report {
	d := derive(t, kind, rel, mentions)
	entry := d.entry()
	return Report{
		Kind: d.kind, Entry: entry, Capabilities: d.out.capabilities(),
		Problems: sortedUnique(d.out.problems), Warnings: sortedUnique(d.out.warnings), Servers: lastOfEachName(d.servers),
	}
}

// lastOfEachName sorts servers by name, and keeps only the last one declared with each name.
func lastOfEachName(all []Server) []Server {
	slices.Reverse(all) // The last duplicate wins, as in JSON.
	slices.SortStableFunc(all, func(a, b Server) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b Server) bool { return a.Name == b.Name })
}

// Classify returns an asset's kind from its files alone, or "" if it recognises no kind.
func Classify(t *filetree.Tree) string {
	if t.Single && len(t.Files) == 1 {
		return classifyFile(fsutil.Fold(t.Files[0].Path))
	}
	has := func(names ...string) bool { return firstPresent(t, names...) != "" }
	switch {
	case has(catalogNames().manifests...):
		return "plugin"
	case has("SKILL.md"):
		return "skill"
	case has("plugin.json", "hooks/hooks.json", ".claude-plugin/marketplace.json"),
		slices.ContainsFunc(t.Files, func(f filetree.File) bool { return isPluginComponent(fsutil.Fold(f.Path)) }):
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

// isPluginComponent reports whether a case-folded path is one of a plugin's skills, commands or
// agents.
func isPluginComponent(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return top == "skills" && path.Base(name) == "skill.md" || (top == "commands" || top == "agents") && path.Ext(name) == ".md"
}

var mcpFiles = []string{".mcp.json", "mcp.json", "mcp-config.json"}

// firstPresent returns the path of the first of names that the tree holds, or "". It ignores case,
// and returns the path as the tree has it.
func firstPresent(t *filetree.Tree, names ...string) string {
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

// entry returns the path of the asset's entry point. If there is none, it records a problem and
// returns "".
func (d *deriver) entry() string {
	t := d.tree
	var entry, lack string
	switch {
	case len(t.Files) == 0:
		lack = "it holds no file"
	case d.kind == "mcp" && !t.Single && !d.hasServer:
		lack = "no .mcp.json in it declares a server"
	case t.Single:
		entry = t.Files[0].Path
	case d.kind == "skill":
		entry, lack = firstPresent(t, "SKILL.md"), "it has no SKILL.md"
	case d.kind == "plugin":
		entry = cmp.Or(firstPresent(t, catalogNames().manifests...), firstPresent(t, "plugin.json", "SKILL.md"), d.firstLoaded)
		lack = "it has no plugin manifest, and nothing that a plugin loads"
	case d.kind == "mcp":
		entry = cmp.Or(d.serverScript, firstPresent(t, mcpFiles...), d.firstLoaded)
	default:
		entry = cmp.Or(firstPresent(t, "hooks.json", "extension.mjs", "index.js"), d.firstLoaded, d.firstFile)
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
