// Package workspace looks at the files of a workspace before and after a run:
// which are hidden, which are protected, what a worker changed, and which
// control files it created. It reads the disk and asks no other program.
package workspace

import (
	"io/fs"
	"path"
	"strings"

	"agentflow/internal/base/fsutil"
)

// Control reports whether rel names something that a program on the host would
// run or obey: Git's and Beads' own files, agentflow's, and agents' and
// editors' configuration. Case is ignored, as many disks ignore it.
func Control(rel string) bool { return control(rel, fsutil.Fold(path.Base(rel))) }

// control, like private, is given rel's last name already folded.
func control(rel, name string) bool {
	switch name {
	case ".git", ".gitmodules", ".githooks", ".husky", ".beads",
		"agentflow.yaml", "agentflow.lock",
		"agents.md", "agents.override.md", "claude.md", "claude.local.md", "gemini.md",
		".agents", ".claude", ".claude-plugin", ".codex", ".codex-plugin", ".copilot", ".cursor", ".cursorrules", ".gemini",
		".opencode", "opencode.json", "opencode.jsonc", ".mcp.json", ".lsp.json", ".vscode":
		return true
	case "agents", "allowed_models.txt", "copilot", "copilot-instructions.md", "extensions",
		"hooks", "instructions", "lsp.json", "mcp.json", "plugin", "prompts", "skills":
		return fsutil.Fold(path.Base(path.Dir(rel))) == ".github"
	}
	return false
}

// InControl returns the control path at or above rel, or "".
func InControl(rel string) string {
	for ; rel != "." && rel != "/"; rel = path.Dir(rel) {
		if Control(rel) {
			return rel
		}
	}
	return ""
}

// controlEntry adds to Control a link that would stand in for .github.
func controlEntry(rel, name string, kind fs.FileMode) bool {
	return control(rel, name) || kind == fs.ModeSymlink && name == ".github"
}

const personalSettings = "settings.local.json"

// Private reports whether rel is hidden whatever the policy says: the work
// graph, and the operator's personal settings.
func Private(rel string) bool { return private(rel, fsutil.Fold(path.Base(rel))) }

func private(rel, name string) bool {
	switch name {
	case ".beads", "claude.local.md":
		return true
	case personalSettings:
		return InControl(rel) != ""
	}
	return false
}

// dependencies reports whether a folder holds other people's packages, whose
// key files and agent configuration are no concern of ours.
func dependencies(name string) bool {
	switch name {
	case "node_modules", "bower_components", "vendor", ".venv", "venv", "site-packages", ".tox", "Pods":
		return true
	}
	return false
}

// InDependencies returns the outermost dependency folder above rel, or "".
func InDependencies(rel string) string {
	for start := 0; ; {
		n := strings.IndexByte(rel[start:], '/')
		if n < 0 {
			return ""
		}
		if dependencies(rel[start : start+n]) {
			return rel[:start+n]
		}
		start += n + 1
	}
}

// bareRepository reports whether git would take a folder with these entries
// for a repository, and so obey a config file in it.
func bareRepository(listing []dirent) bool {
	var head, objects, refs, common bool
	for _, d := range listing {
		switch fsutil.Fold(d.name) {
		case "head":
			head = true
		case "objects":
			objects = true
		case "refs":
			refs = true
		case "commondir":
			common = true
		}
	}
	return head && (objects && refs || common)
}
