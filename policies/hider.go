package policies

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentflow/internal/base/finding"
)

// A Hider decides which entries of a workspace a worker cannot read. It is
// safe for concurrent use.
type Hider struct {
	rules          []rule
	files, folders index
}

// An index finds the last rule that matches an entry. It holds positions in Hider.rules, counted
// from 1 so that 0 means no rule. Nearly every pattern is a plain name, an extension or a path, and
// each of those kinds needs only one map look-up. The remaining patterns are in globs.
type index struct {
	names, extensions, paths map[string]int
	globs                    []int
}

// NewHider compiles hide patterns. They work like those of .gitignore, but ignore case:
//   - A pattern with no slash matches that name at any depth. Any other pattern is anchored at the
//     workspace.
//   - ** spans folders.
//   - A trailing slash matches folders only.
//   - A leading ! reveals what an earlier pattern hid.
//   - The last matching pattern wins.
func NewHider(patterns []string) (*Hider, error) {
	h := &Hider{files: newIndex(), folders: newIndex()}
	var found finding.List
	for _, pattern := range patterns {
		r, bad := compile(pattern)
		if bad != nil {
			found = append(found, *bad)
			continue
		}
		h.rules = append(h.rules, r)
		h.folders.add(r, len(h.rules))
		if !r.foldersOnly {
			h.files.add(r, len(h.rules))
		}
	}
	if err := found.Err(); err != nil {
		return nil, err
	}
	return h, nil
}

func newIndex() index {
	return index{names: map[string]int{}, extensions: map[string]int{}, paths: map[string]int{}}
}

func (x *index) add(r rule, position int) {
	extension := path.Ext(r.glob)
	switch {
	case r.anchored && r.prefix == r.glob:
		x.paths[r.glob] = position
	case r.prefix == r.glob:
		x.names[r.glob] = position
	case !r.anchored && extension != "" && r.glob == "*"+extension && !strings.ContainsAny(extension, globChars):
		x.extensions[extension] = position
	default:
		x.globs = append(x.globs, position)
	}
}

// Hides reports whether the entry at rel is hidden. rel is a clean, slash-separated path relative
// to the workspace. Hides does not check the entry's parent folders, so the caller must treat
// everything inside a hidden folder as hidden.
func (h *Hider) Hides(rel string, folder bool) bool {
	if rel == "." {
		return false
	}
	x := &h.files
	if folder {
		x = &h.folders
	}
	name := fold(rel[strings.LastIndexByte(rel, '/')+1:])
	last := max(x.names[name], x.extensions[path.Ext(name)])
	var whole string
	if len(x.paths) > 0 {
		whole = fold(rel)
		last = max(last, x.paths[whole])
	}
	for _, position := range slices.Backward(x.globs) {
		if position < last {
			break
		}
		r, candidate := &h.rules[position-1], name
		if r.anchored {
			if whole == "" {
				whole = fold(rel)
			}
			candidate = whole
		}
		if strings.HasPrefix(candidate, r.prefix) && doublestar.MatchUnvalidated(r.glob, candidate) {
			return !r.reveal
		}
	}
	return last > 0 && !h.rules[last-1].reveal
}
