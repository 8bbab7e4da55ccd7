package worktree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/ui"
)

// The most that is kept of the ignored files that one removal takes away.
const (
	keptIgnoredFiles = 1000
	keptIgnoredBytes = 32 << 20
)

// Ignored describes files that Git ignores, and that are removed.
type Ignored struct {
	// Names are files, with a count in place of a large folder or a kind of
	// build litter. What is most likely to be work comes first.
	Names []string `json:"names"`
	// Kept is the folder that holds the copies, if there are any.
	Kept string `json:"kept,omitempty"`
	// Lost are the files, other than litter, of which there is no copy.
	Lost []string `json:"lost,omitempty"`

	keep []string
}

// String stays short however many files there are.
func (i Ignored) String() string {
	text := ui.Some(i.Names, 10)
	if len(i.Lost) > 0 {
		text += fmt.Sprintf("; unreadable, or beyond the %d files and %d MiB that are kept: %s", keptIgnoredFiles, keptIgnoredBytes>>20, ui.Some(i.Lost, 3))
	}
	return text
}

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

// planDiscard chooses which of rels, in root, to keep: those in the smallest
// groups first, since a build makes many files and an author few.
func planDiscard(root *os.Root, rels []string, tracked func(rel string) bool) (i Ignored) {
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
	room := int64(keptIgnoredBytes)
	for _, group := range slices.SortedFunc(maps.Keys(groups), bySize) {
		members := groups[group]
		if len(members) > 5 {
			i.Names = append(i.Names, fmt.Sprintf("%s/ (%d files)", group, len(members)))
		} else {
			i.Names = append(i.Names, members...)
		}
		for _, rel := range members {
			if info, err := root.Lstat(rel); err == nil && info.Size() <= room && len(i.keep) < keptIgnoredFiles {
				i.keep, room = append(i.keep, rel), room-info.Size()
			} else {
				i.Lost = append(i.Lost, rel)
			}
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		i.Names = append(i.Names, fmt.Sprintf("%s (%d generated)", kind, kinds[kind]))
	}
	return i
}

// copyTo copies what the plan keeps. Only a file that cannot be read is given up.
func (i *Ignored) copyTo(root *os.Root, dir string) error {
	if len(i.keep) == 0 {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	dst, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer dst.Close()
	i.Kept = dir
	for _, rel := range i.keep {
		if err := errors.Join(dst.RemoveAll(rel), dst.MkdirAll(path.Dir(rel), 0o700)); err != nil {
			return err
		}
		if err := fsutil.Copy(root, rel, dst, rel); errors.Is(err, fs.ErrPermission) {
			i.Lost = append(i.Lost, rel)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Discard removes the ignored files rels, after copying as many as the bounds
// allow to the folder keepIn. If the copying fails it removes nothing.
func (t *Task) Discard(rels []string, keepIn string) (Ignored, error) {
	root, err := t.Tree.folder.root.OpenRoot(t.Tree.folder.prefix)
	if err != nil {
		return Ignored{}, err
	}
	defer root.Close()
	i := planDiscard(root, rels, t.Tree.Committed)
	if err := i.copyTo(root, keepIn); err != nil {
		t.Keep()
		return Ignored{}, fmt.Errorf("keeping the files that Git ignores: %w", err)
	}
	for _, rel := range rels {
		err = errors.Join(err, removeWithParents(root, rel))
	}
	return i, err
}

// removeWithParents also gets into read-only folders, as package caches are,
// and takes away those that it empties.
func removeWithParents(root *os.Root, rel string) error {
	err := root.Remove(rel)
	if errors.Is(err, fs.ErrPermission) {
		err = errors.Join(root.Chmod(path.Dir(rel), 0o700), root.Remove(rel))
	}
	for dir := path.Dir(rel); dir != "." && root.Remove(dir) == nil; {
		dir = path.Dir(dir)
	}
	return err
}
