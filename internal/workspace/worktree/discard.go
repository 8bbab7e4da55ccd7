package worktree

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// Ignored describes files that Git ignores, and that are moved out of a worktree.
type Ignored struct {
	// Names are files, with a count in place of a large folder or a kind of
	// build litter. What is most likely to be work comes first.
	Names []string `json:"names"`
	// Kept is the folder that now holds the files. The litter is in its folder generatedName.
	Kept string `json:"kept,omitempty"`
}

// generatedName keeps build litter apart from the ignored files that someone may look for.
const generatedName = "(generated)"

// String stays short however many files there are.
func (i Ignored) String() string { return ui.Some(i.Names, 10) }

// litter names the kind of generated file that rel is, or returns "".
func litter(rel string) string {
	for dir := range strings.SplitSeq(path.Dir(rel), "/") {
		switch dir {
		case "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".venv", "node_modules", ".gradle":
			return dir + "/"
		}
	}
	switch ext := path.Ext(rel); ext {
	case ".pyc", ".o", ".class", ".gcda", ".gcno", ".tsbuildinfo":
		return "*" + ext
	}
	return ""
}

// describeIgnored names rels, the smallest groups first, since a build makes many files and an
// author few.
func describeIgnored(rels []string, tracked func(rel string) bool) (i Ignored) {
	groups, kinds := map[string][]string{}, map[string]int{}
	for _, rel := range rels {
		if kind := litter(rel); kind != "" {
			kinds[kind]++
			continue
		}
		group := rel
		for dir := path.Dir(rel); dir != "." && !tracked(dir); dir = path.Dir(dir) {
			group = dir
		}
		groups[group] = append(groups[group], rel)
	}
	bySize := func(a, b string) int { return cmp.Or(len(groups[a])-len(groups[b]), strings.Compare(a, b)) }
	for _, group := range slices.SortedFunc(maps.Keys(groups), bySize) {
		members := groups[group]
		if len(members) > 5 {
			i.Names = append(i.Names, fmt.Sprintf("%s/ (%d files)", group, len(members)))
		} else {
			i.Names = append(i.Names, members...)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		i.Names = append(i.Names, fmt.Sprintf("%s (%d generated)", kind, kinds[kind]))
	}
	return i
}

// moveTo moves rels from the folder top into dir. It stops at the first file that cannot be moved.
func (i *Ignored) moveTo(top string, rels []string, dir string) error {
	if len(rels) == 0 {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	src, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer dst.Close()
	i.Kept = dir
	for _, rel := range rels {
		to := rel
		if litter(rel) != "" {
			to = path.Join(generatedName, rel)
		}
		// Package caches make their folders read-only.
		move := func() error { return fsutil.MoveIn(src, rel, dst, fsutil.FreeName(dst, to)) }
		if err := fsutil.UnlockEntry(top, filepath.Join(top, rel), 0o700, move); err != nil {
			return fmt.Errorf("moving the files that Git ignores to %s: %w", dir, err)
		}
	}
	// Remove the folders that are empty now, the deepest first.
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(fsutil.Lineage(parents(rels))))) {
		_ = src.Remove(dir)
	}
	return nil
}

func parents(rels []string) []string {
	dirs := make([]string, len(rels))
	for i, rel := range rels {
		dirs[i] = path.Dir(rel)
	}
	return dirs
}

// Discard moves the ignored files rels to the folder keepIn. If that fails, the worktree is kept.
func (t *Task) Discard(rels []string, keepIn string) (Ignored, error) {
	i := describeIgnored(rels, t.Tree.Committed)
	err := i.moveTo(t.Tree.Dir, rels, keepIn)
	if err != nil {
		t.Keep()
	}
	return i, err
}
