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

// An index finds the last rule that matches an entry. It holds positions in
// Hider.rules counted from 1, so that 0 is no rule. Nearly every pattern is a
// name, an extension or a path, and those cost one look-up however many there are.
type index struct {
	names, extensions, paths map[string]int
	globs                    []int
}

// NewHider compiles patterns, which read like .gitignore's but ignore case. A
// pattern with no slash matches that name at any depth, and any other is
// anchored at the workspace; ** spans folders; a trailing slash matches folders
// only; a leading ! exposes again; and the last match wins.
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
	case !r.anchored && extension != "" && r.glob == "*"+extension && !strings.ContainsAny(extension, special):
		x.extensions[extension] = position
	default:
		x.globs = append(x.globs, position)
	}
}

// Hides reports whether the entry at rel, a clean slash-separated path from the
// workspace, is hidden. It speaks of that entry alone: the caller must treat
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
		r, subject := &h.rules[position-1], name
		if r.anchored {
			if whole == "" {
				whole = fold(rel)
			}
			subject = whole
		}
		if strings.HasPrefix(subject, r.prefix) && doublestar.MatchUnvalidated(r.glob, subject) {
			return !r.reveal
		}
	}
	return last > 0 && !h.rules[last-1].reveal
}
