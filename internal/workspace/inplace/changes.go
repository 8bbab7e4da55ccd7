package inplace

import (
	"cmp"

	"agentflow/internal/workspace"
)

// A Change is what a run found and left at one path: a digest, or "" for no file.
type Change struct{ Before, After string }

// unknown stands for the digest of a file that was not read.
const unknown = "?"

// Changes tells what a run in root did to those of paths that it alone changed.
// A run that has no sealed copies has changed nothing.
func Changes(runDir, root string, paths []string) map[string]Change {
	l, _ := load(dirIn(runDir))
	if l == nil || l.Root != root {
		return nil
	}
	changes := map[string]Change{}
	for _, rel := range paths {
		if after, changed := l.After[rel]; changed && !l.Later[rel] {
			changes[rel] = Change{l.Before[rel].content(), after.content()}
		}
	}
	return changes
}

func (s state) content() string {
	if !s.exists() || s.Stamp.Mode.IsDir() {
		return ""
	}
	return cmp.Or(s.Sum, unknown)
}

// Stands reports whether the change is one of content, and rel is still as it left it.
func (c Change) Stands(rel string, now *workspace.Snapshot) bool {
	return c.Before != c.After && now.Has(rel) == (c.After != "") && now.Digest(rel) == c.After
}
