package sandbox

import (
	"os"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/sandbox/internal/seatbelt"
)

// A Watch keeps secrets hidden, and protected files protected, while the user changes the folders
// that the sandbox shows. A command for which that fails is killed, with LimitSecret.
//
// On Linux the launcher watches the folders and adds mounts. Seatbelt's rules are about names, so
// they outlast a replaced file by themselves, and Root.Patterns covers the new ones.
type Watch struct {
	// Roots are the user's own folders. Rules decide what is shown of them.
	Roots []Root
	// Since is when the caller began to look for the paths that its rules hide.
	Since time.Time
	// Hides reports whether an entry that has appeared is to be hidden. The folders above it count too.
	Hides func(path string, folder bool) bool
	// Skips reports whether a folder can hold nothing new to hide.
	Skips func(folder string) bool
}

// A Root is one of the user's folders.
type Root struct {
	Path string
	// Patterns stand in for Watch.Hides under Seatbelt, for commands' own files too. They work like
	// those of .gitignore, but ignore case, and match a folder only if they end with a slash.
	Patterns []string
	// Shown are the files and folders to which Patterns do not apply.
	Shown []string
}

func (w *Watch) paths() (paths []string) {
	for _, root := range w.Roots {
		paths = append(paths, root.Path)
	}
	return paths
}

func (s Spec) names() (names []seatbelt.Names) {
	if s.Watch == nil {
		return nil
	}
	for _, root := range s.Watch.Roots {
		n := seatbelt.Names{Root: root.Path, Patterns: root.Patterns, Shown: root.Shown}
		for _, rule := range s.Rules {
			if rule.Access != Write || !fsutil.Within(root.Path, rule.Path) {
				continue
			}
			if info, err := os.Lstat(rule.Path); rule.Folder || err == nil && info.IsDir() {
				n.Writable = append(n.Writable, rule.Path)
			}
		}
		names = append(names, n)
	}
	return names
}

// Masked returns the host's files that Spec.Watch has hidden so far. No command may be running.
func (b *Box) Masked() []string { return b.keeper.masked() }
