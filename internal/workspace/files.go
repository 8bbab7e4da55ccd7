package workspace

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

type file struct {
	rel   string
	stamp fsutil.Stamp
}

func byPath(a, b file) int { return strings.Compare(a.rel, b.rel) }

// A fileSet maps each folder to its files and links, sorted by path. Two sets are compared one
// folder at a time. A single map of all paths would take half as long to fill as the walk itself.
type fileSet map[string][]file

// add adds files, which must be sorted and all in one folder.
func (s fileSet) add(files []file) {
	if len(files) == 0 {
		return
	}
	dir := path.Dir(files[0].rel)
	if others, again := s[dir]; again {
		files = slices.Concat(others, files)
		slices.SortFunc(files, byPath)
		files = slices.CompactFunc(files, func(a, b file) bool { return a.rel == b.rel })
	}
	s[dir] = files
}

// stamp returns the stamp of rel, or zero if rel is not in the set.
func (s fileSet) stamp(rel string) fsutil.Stamp {
	files := s[path.Dir(rel)]
	if i, found := slices.BinarySearchFunc(files, file{rel: rel}, byPath); found {
		return files[i].stamp
	}
	return fsutil.Stamp{}
}

func (s fileSet) delete(unwanted func(file) bool) {
	for dir, files := range s {
		s[dir] = slices.DeleteFunc(slices.Clone(files), unwanted) // Another set may share the slice.
	}
}

// all yields every file, in an order that depends only on the paths.
func (s fileSet) all() iter.Seq[file] {
	return func(yield func(file) bool) {
		for _, dir := range slices.Sorted(maps.Keys(s)) {
			for _, f := range s[dir] {
				if !yield(f) {
					return
				}
			}
		}
	}
}

func (s fileSet) len() (n int) {
	for _, files := range s {
		n += len(files)
	}
	return n
}

// without returns, unsorted, the files of s that are missing from other or have a different stamp
// there.
func (s fileSet) without(other fileSet) (rest []file) {
	for dir, files := range s {
		if same := other[dir]; len(same) == len(files) && (len(same) == 0 || &same[0] == &files[0]) {
			continue
		}
		for _, f := range files {
			if other.stamp(f.rel) != f.stamp {
				rest = append(rest, f)
			}
		}
	}
	return rest
}
