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

// A fileSet holds the files and links of each folder, sorted. Two sets compare a
// folder at a time, and filling one map of all paths would cost half a walk.
type fileSet map[string][]file

// add takes sorted files of one folder.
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

// stamp is zero for a path that is not in the set.
func (s fileSet) stamp(rel string) fsutil.Stamp {
	files := s[path.Dir(rel)]
	if i, found := slices.BinarySearchFunc(files, file{rel: rel}, byPath); found {
		return files[i].stamp
	}
	return fsutil.Stamp{}
}

func (s fileSet) delete(unwanted func(file) bool) {
	for dir, files := range s {
		s[dir] = slices.DeleteFunc(slices.Clone(files), unwanted) // Another set may share it.
	}
}

// all has the same order for the same paths.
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

// without returns, unsorted, the files that other lacks or has with another stamp.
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
