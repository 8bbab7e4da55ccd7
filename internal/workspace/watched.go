package workspace

import (
	"slices"
	"strings"
)

// UnwatchedNames returns the names of the folders that tools fill, and in which a person saves no
// secret: Git's folder, and package stores such as node_modules.
func UnwatchedNames() []string {
	return []string{".git", "node_modules", "bower_components", "site-packages"}
}

// Unwatched reports whether the folder rel is, or lies in, one of UnwatchedNames.
func Unwatched(rel string) bool {
	return slices.ContainsFunc(strings.Split(rel, "/"), func(name string) bool { return slices.Contains(UnwatchedNames(), name) })
}
