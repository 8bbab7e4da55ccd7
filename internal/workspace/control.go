package workspace

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"agentflow/internal/agent/catalog"
	"agentflow/internal/base/fsutil"
	"agentflow/internal/toolchain"
)

// Control reports whether rel is a control file: one that a program on the host would execute or
// take instructions from. These are the files of Git, Beads and agentflow, and the configuration of
// agents and editors. Case is ignored, because many file systems ignore it.
func Control(rel string) bool { return isControlName(rel, fsutil.Fold(path.Base(rel))) }

// A nameIndex holds the file names that a walk treats specially, in a form that is fast to look up.
// The names in control and private are case-folded.
type nameIndex struct {
	control map[string]scope
	// controlInitials marks the first byte of each name in control. It spares most files the lookup in that map.
	controlInitials [256]bool
	private         []string
	dependencies    []string
}

// A scope says in which folders a name is that of a control file. The zero value means in none.
type scope int

const (
	inGitHubFolder scope = iota + 1
	anywhere
)

var specialNames = sync.OnceValue(func() *nameIndex {
	index := &nameIndex{
		control: make(map[string]scope, 64), private: []string{".beads"},
		dependencies: append(toolchain.DependencyFolders(), "Pods"), // CocoaPods has no preset.
	}
	for _, name := range []string{".git", ".gitmodules", ".lfsconfig", ".githooks", ".husky", ".beads", "agentflow.yaml", "agentflow.yml", "agentflow.lock"} {
		index.control[name] = anywhere
	}
	for _, agent := range catalog.All() {
		for _, file := range agent.Files {
			rest, inGitHub := strings.CutPrefix(fsutil.Fold(file.Path), catalog.GitHub+"/")
			name, _, _ := strings.Cut(rest, "/")
			where := anywhere
			if inGitHub {
				where = inGitHubFolder
			}
			index.control[name] = max(index.control[name], where)
			if file.Personal {
				index.private = append(index.private, path.Base(rest))
			}
		}
	}
	for name := range index.control {
		index.controlInitials[name[0]] = true
	}
	return index
})

// isControlName is Control for a caller that already has name, the case-folded last element of rel.
func isControlName(rel, name string) bool {
	index := specialNames()
	if name == "" || !index.controlInitials[name[0]] {
		return false
	}
	where := index.control[name]
	return where == anywhere || where == inGitHubFolder && fsutil.Fold(path.Base(path.Dir(rel))) == catalog.GitHub
}

// InControl returns rel or its nearest ancestor that is a control file, or "" if there is none.
func InControl(rel string) string {
	for ; rel != "." && rel != "/"; rel = path.Dir(rel) {
		if Control(rel) {
			return rel
		}
	}
	return ""
}

// isControlEntry is isControlName, but is also true for a link named .github. Such a link would
// make the files of another folder control files.
func isControlEntry(rel, name string, kind fs.FileMode) bool {
	return isControlName(rel, name) || kind == fs.ModeSymlink && name == catalog.GitHub
}

const personalSettings = catalog.PersonalSettings

// Private reports whether rel is hidden whatever the policy says. That is true of the Beads store
// and of the operator's personal agent settings.
func Private(rel string) bool { return isPrivateName(rel, fsutil.Fold(path.Base(rel))) }

func isPrivateName(rel, name string) bool {
	return slices.Contains(specialNames().private, name) || name == personalSettings && InControl(rel) != ""
}

// isDependencyFolder reports whether a folder of this name, such as node_modules, holds third-party
// packages. Key files and agent configuration inside such a folder get no special treatment.
func isDependencyFolder(name string) bool {
	return slices.Contains(specialNames().dependencies, name)
}

// InDependencies returns the outermost dependency folder above rel, or "".
func InDependencies(rel string) string {
	for start := 0; ; {
		n := strings.IndexByte(rel[start:], '/')
		if n < 0 {
			return ""
		}
		if isDependencyFolder(rel[start : start+n]) {
			return rel[:start+n]
		}
		start += n + 1
	}
}

// isBareRepository reports whether git would treat a folder with these entries as a repository, and
// so would read a config file in it.
func isBareRepository(listing []dirent) bool {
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
