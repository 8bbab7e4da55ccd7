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
	// globs groups patterns by the first byte of the names that they match, or else by the last
	// byte. The last group holds those that fix neither.
	globs [2*256 + 1][]int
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
		group := r.group()
		x.globs[group] = append(x.globs[group], position)
	}
}

// group returns the rule's place in index.globs.
func (r rule) group() int {
	name := path.Base(r.glob)
	switch first, last := name[0], name[len(name)-1]; {
	case strings.ContainsAny(r.glob, `[\`):
	case first != '*' && first != '?':
		return int(first)
	case last != '*' && last != '?':
		return 256 + int(last)
	}
	return 2 * 256
}

// Hides reports whether the entry at rel is hidden. rel is a clean, slash-separated path relative
// to the workspace. Hides does not check the entry's parent folders, so the caller must treat
// everything inside a hidden folder as hidden.
func (h *Hider) Hides(rel string, folder bool) bool {
	last := h.Match(rel, folder)
	return last > 0 && !h.rules[last-1].reveal
}

// Match returns the position of the last pattern that matches the entry at rel, counted from 1. It
// returns 0 if none matches. The pattern may be one that starts with "!".
func (h *Hider) Match(rel string, folder bool) int {
	name := fold(rel[strings.LastIndexByte(rel, '/')+1:])
	if name == "." || name == "" {
		return 0
	}
	x := &h.files
	if folder {
		x = &h.folders
	}
	last := max(x.names[name], x.extensions[path.Ext(name)])
	if len(x.paths) > 0 {
		last = max(last, x.paths[fold(rel)])
	}
	for _, group := range [...]int{int(name[0]), 256 + int(name[len(name)-1]), 2 * 256} {
		for _, position := range slices.Backward(x.globs[group]) {
			if position > last && h.rules[position-1].matches(rel, name) {
				last = position
			}
		}
	}
	return last
}

// matches reports whether the rule matches rel. name is the last element of rel, case-folded.
func (r *rule) matches(rel, name string) bool {
	if !strings.Contains(name, r.literal) {
		return false
	}
	if r.anchored {
		name = fold(rel)
	}
	return strings.HasPrefix(name, r.prefix) && doublestar.MatchUnvalidated(r.glob, name)
}
