// Package workspace looks at the files of a workspace before and after a run:
// which are hidden, which are protected, what a worker changed, and which
// control files it created. It reads the disk and asks no other program.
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

// Control reports whether rel names something that a program on the host would
// run or obey: Git's and Beads' own files, agentflow's, and agents' and
// editors' configuration. Case is ignored, as many disks ignore it.
func Control(rel string) bool { return control(rel, fsutil.Fold(path.Base(rel))) }

// nameIndex holds the names that need special care, in the form that a walk can look
// up for every entry. The names in control and private are folded.
type nameIndex struct {
	control      map[string]scope
	private      []string
	dependencies []string
}

// A scope says where a name is a control path. The zero value means nowhere.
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
	for _, name := range []string{".git", ".gitmodules", ".githooks", ".husky", ".beads", "agentflow.yaml", "agentflow.lock"} {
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
	return index
})

// control is Control for a caller that has already folded rel's last name.
func control(rel, name string) bool {
	where := specialNames().control[name]
	return where == anywhere || where == inGitHubFolder && fsutil.Fold(path.Base(path.Dir(rel))) == catalog.GitHub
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
	return control(rel, name) || kind == fs.ModeSymlink && name == catalog.GitHub
}

const personalSettings = catalog.PersonalSettings

// Private reports whether rel is hidden whatever the policy says: the work
// graph, and the operator's personal settings.
func Private(rel string) bool { return private(rel, fsutil.Fold(path.Base(rel))) }

func private(rel, name string) bool {
	return slices.Contains(specialNames().private, name) || name == personalSettings && InControl(rel) != ""
}

// dependencies reports whether a folder holds other people's packages, whose
// key files and agent configuration are no concern of ours.
func dependencies(name string) bool {
	return slices.Contains(specialNames().dependencies, name)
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
