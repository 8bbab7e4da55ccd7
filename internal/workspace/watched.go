package workspace

import (
	"slices"
	"strings"
)

// Unwatched reports whether the folder rel is, or lies in, one that tools fill and in which a person
// saves no secret: Git's folder, or a package store such as node_modules.
func Unwatched(rel string) bool {
	return slices.ContainsFunc(strings.Split(rel, "/"), func(name string) bool { return name == ".git" || isPackageStore(name) })
}
