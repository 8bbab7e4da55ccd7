package toolchain

import (
	"slices"
	"strings"
)

// Names returns the names of the presets, sorted.
func Names() (names []string) {
	for _, p := range presets {
		names = append(names, p.name)
	}
	return names
}

// Canonical returns the name of the preset that word plainly means, such as go for "Golang" and
// java for "maven". It reports false if word means none.
func Canonical(word string) (name string, ok bool) {
	word = strings.ToLower(strings.TrimSpace(word))
	for _, p := range presets {
		if word == p.name || slices.Contains(p.aliases, word) {
			return p.name, true
		}
	}
	return "", false
}

// WithImplied returns the names, each once, and before each the preset that it builds on.
// For pnpm it returns node and pnpm. A later preset's variables replace an earlier one's.
func WithImplied(names []string) (all []string) {
	for _, name := range names {
		for _, next := range []string{presetNamed(name).implies, name} {
			if next != "" && !slices.Contains(all, next) {
				all = append(all, next)
			}
		}
	}
	return all
}

// Companion returns the preset of the package manager that a project uses with the preset name, if
// that manager is installed. Otherwise it returns "". So node alone serves a project that uses pnpm.
func Companion(name string, o Options) string {
	for _, p := range presets {
		if p.implies == name && p.used(o.project()) && o.host().find(p.name) != "" {
			return p.name
		}
	}
	return ""
}

// presetNamed returns the zero preset if there is none with this name.
func presetNamed(name string) preset {
	if i := slices.Index(Names(), name); i >= 0 {
		return presets[i]
	}
	return preset{}
}
