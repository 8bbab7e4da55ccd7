package facts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/policies"
	"agentflow/preflight/internal/paths"
)

// System is the host's folders, such as /usr, that the policy shows to every worker.
type System struct {
	// Home is HOME's real path.
	Home  string
	shown []paths.Resolved
	// dirs are the real paths of those that exist here.
	dirs []string
	// private are the settings and data beneath dirs, which stay hidden. public are the
	// certificates and the like beneath those, which are shown again.
	private, public []string
}

// findSystem expands the policy's system patterns.
func findSystem(policy *policies.Policy, b backend, workspace string) System {
	system, patterns := System{Home: paths.Resolve("/", "~").Real}, policy.System
	if b.image != nil {
		// An image has its own system folders. It leaves this file to the runtime, and localhost needs it.
		patterns = []string{"/etc/hosts"}
	}
	for _, p := range expand(patterns, !b.kind.RunsHere()) {
		if !b.kind.RunsHere() {
			// A dry run for another system shows paths that this one lacks.
			system.shown = append(system.shown, paths.Resolved{Real: p})
		} else if r := paths.Resolve("/", p); r.Info != nil {
			system.shown, system.dirs = append(system.shown, r), append(system.dirs, r.Real)
		}
	}
	system.findPrivate(workspace, patterns)
	return system
}

// expand replaces each pattern that has a * in one of its names with the paths that it matches.
// It lists a folder only once, since many patterns of every launch are in /etc. It also uses that
// listing to drop the paths in /etc that this machine lacks, unless keepMissing is set.
func expand(patterns []string, keepMissing bool) (expanded []string) {
	listings := map[string][]string{}
	list := func(dir string) []string {
		if _, listed := listings[dir]; !listed {
			listings[dir] = namesIn(dir)
		}
		return listings[dir]
	}
	for _, pattern := range patterns {
		beforeStar, _, isPattern := strings.Cut(pattern, "*")
		if !isPattern {
			rest, inEtc := strings.CutPrefix(pattern, "/etc/")
			if name, _, _ := strings.Cut(rest, "/"); !inEtc || keepMissing || len(list("/etc/")) == 0 || slices.Contains(list("/etc/"), name) {
				expanded = append(expanded, pattern)
			}
			continue
		}
		dir, _ := filepath.Split(beforeStar)
		name, rest, _ := strings.Cut(pattern[len(dir):], "/")
		first := len(expanded)
		for _, entry := range list(dir) {
			if matches, _ := filepath.Match(name, entry); matches { // Built-in patterns are well formed.
				expanded = append(expanded, filepath.Join(dir, entry, rest))
			}
		}
		slices.Sort(expanded[first:])
	}
	return expanded
}

// namesIn returns the names in a folder, unsorted. What cannot be listed is not shown to a worker.
func namesIn(dir string) []string {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(-1)
	return names
}

// holdsHome reports whether HOME is a person's folder beneath a system folder.
// /usr/home/NAME is one, and a service account's /usr/sbin is not.
func (s System) holdsHome() bool { return fsutil.WithinAny(s.dirs, filepath.Dir(filepath.Dir(s.Home))) }

// Shows reports whether every worker can read the real path p.
func (s System) Shows(p string) bool {
	if fsutil.WithinAny(s.private, p) && !fsutil.WithinAny(s.public, p) {
		return false
	}
	return fsutil.WithinAny(s.dirs, p) && (!fsutil.Within(s.Home, p) || !s.holdsHome())
}
