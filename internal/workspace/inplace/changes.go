package inplace

import (
	"cmp"

	"agentflow/internal/workspace"
)

// A Change holds the digests of one path before and after a run. "" means that there was no file.
type Change struct{ Before, After string }

// unknown stands for the digest of a file that was not read.
const unknown = "?"

// Changes returns what a run in root did to each of paths. It leaves out paths that were also
// changed after the launcher died. A run without a sealed backup has no changes.
func Changes(runDir, root string, paths []string) map[string]Change {
	l, _ := load(backupDir(runDir))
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

// StillApplies reports whether the change altered the content, and rel is still as the run left it.
func (c Change) StillApplies(rel string, now *workspace.Snapshot) bool {
	return c.Before != c.After && now.Has(rel) == (c.After != "") && now.Digest(rel) == c.After
}
