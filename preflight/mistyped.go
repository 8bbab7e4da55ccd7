package preflight

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

// mistyped says why a path that does not exist is unlikely to be meant as a new
// one. A worker would otherwise run, and be unable to write what it should.
func (r resolved) mistyped(root string) (problem, next string) {
	const create = "; or, if that is its name, create it first"
	if r.info != nil {
		return "", ""
	}
	words := strings.Fields(r.text)
	switch {
	case strings.ContainsAny(r.text, "*?"):
		return "is a pattern, and paths are literal", "name each file, or the folder that holds them"
	case strings.Contains(r.text, `\`):
		return "does not exist, and holds a backslash", "put / between names" + create
	case strings.Contains(r.text, ", "), len(words) > 1 && !slices.ContainsFunc(words, func(w string) bool { return resolve(root, w).info == nil }):
		return "does not exist, and looks like several paths", "write a list, as in [a, b]" + create
	}
	if other := otherCase(r.real); other != "" {
		return fmt.Sprintf("does not exist, but %q does", other), "correct its letter case" + create
	}
	return "", ""
}

// otherCase returns the usual spelling that exists of p's first missing name.
func otherCase(p string) string {
	dir, name := filepath.Dir(p), filepath.Base(p)
	if !fsutil.Exists(dir) {
		return otherCase(dir)
	}
	lower := strings.ToLower(name)
	for _, other := range []string{lower, strings.ToUpper(lower[:1]) + lower[1:], strings.ToUpper(name)} {
		// Another launch may have made p itself since it was found missing.
		if other != name && fsutil.Exists(filepath.Join(dir, other)) && !fsutil.Exists(p) {
			return other
		}
	}
	return ""
}
