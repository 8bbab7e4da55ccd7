package facts

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/preflight/internal/paths"
)

// A typo is a likely mistake in a path, and how to correct it. It is zero if there is none.
type typo struct{ problem, next string }

// findTypo looks at whether a grant that does not exist is a mistake and not a new path.
// With a mistaken grant the worker would run, and be unable to write what it should.
func findTypo(root string, r paths.Resolved) typo {
	const create = "; or, if that is its name, create it first"
	if r.Info != nil || r.Err != nil {
		return typo{}
	}
	words := strings.Fields(r.Text)
	missing := func(word string) bool { return paths.Resolve(root, word).Info == nil }
	switch {
	case strings.ContainsAny(r.Text, "*?"):
		return typo{"is a pattern, and paths are literal", "name each file, or the folder that holds them"}
	case strings.Contains(r.Text, `\`):
		return typo{"does not exist, and holds a backslash", "put / between names" + create}
	case strings.Contains(r.Text, ", "), len(words) > 1 && !slices.ContainsFunc(words, missing):
		return typo{"does not exist, and looks like several paths", "write a list, as in [a, b]" + create}
	}
	if other := otherCase(r.Real); other != "" {
		return typo{fmt.Sprintf("does not exist, but %q does", other), "correct its letter case" + create}
	}
	return typo{}
}

// otherCase takes the first name in p that is missing, and returns the name of an existing file that
// differs only in letter case, or "". For "Src/new.go" it may return "src".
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
