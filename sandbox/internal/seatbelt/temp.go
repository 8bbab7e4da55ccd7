package seatbelt

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

const alnum = "[0-9A-Za-z]"

// tempName matches the temporary names that programs write before renaming to the real name. A
// prefix alone would be too wide: for a granted file called "mcp", the prefix ".mcp." admits
// ".mcp.json". No tool loads configuration from a name of these shapes, whatever the granted file
// is called. Seatbelt's regular expressions have no counted repeats.
const tempName = `(\.![0-9]+![^/]+` + // BSD sed
	`|sed` + alnum + alnum + alnum + alnum + alnum + alnum + // GNU sed
	`|[^/]*\.tmp[^/]*` + // agents, and most libraries
	`|[^/]+[0-9][0-9][0-9][0-9][0-9]` + // a random number, as from gofmt
	`|[^/]+(~|\.bak|\.new|\.orig|\.sw[a-px]))` // backups and swap files

// TempPrefixes returns the absolute prefixes of the temporary siblings that a
// grant for the single name p lets a process write, so that p can be saved by
// rename. Seatbelt cannot tell a new file from an old one: each sibling that
// exists already and passes IsTemp needs an entry with the access it should keep.
func TempPrefixes(p string) []string {
	dir, name := path.Split(p)
	return []string{p + ".", p + "~", dir + "." + name + ".", dir + ".!", dir + ".tmp", dir + "sed"}
}

// IsTemp reports whether a grant for p lets a process write a regular file at sibling. The name
// must have one of TempPrefixes and also match tempName. A file with only the prefix cannot have
// been written under the grant.
func IsTemp(p, sibling string) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(sibling, prefix) }
	return sibling != p && slices.ContainsFunc(TempPrefixes(p), hasPrefix) &&
		regexp.MustCompile(tempPattern(p)).MatchString(sibling)
}

// tempPattern returns the regular expression for the temporary siblings of p. It fixes the depth,
// because a prefix also matches the files inside a folder of that name. It holds no part of p, so
// nothing needs escaping.
func tempPattern(p string) string {
	return "^" + strings.Repeat("/[^/]+", depth(path.Dir(p))) + "/" + tempName + "$"
}

func (w *writer) tempSiblings(p string) filter {
	return wrap("require-all",
		fixed("(vnode-type REGULAR-FILE)"),
		wrap("require-any", w.paths("prefix", TempPrefixes(p))...),
		fixed(`(regex #"`+tempPattern(p)+`")`))
}
