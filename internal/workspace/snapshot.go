package workspace

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
	"agentflow/internal/git"
)

// A Boundary is what one worker may write. Paths are relative to the survey's root.
type Boundary struct {
	*Survey
	Write, Scratch []string
	// Requested holds the write paths as they were requested, before links were resolved.
	Requested []string
	// InWorktree is set if the root is in a task's worktree. Git must be able to read and replace
	// every file there, so the sweep removes any file flag or ACL that the worker set.
	InWorktree bool
}

// A Snapshot is the state of the writable paths at one moment.
type Snapshot struct {
	boundary      Boundary
	files         fileSet
	folders       []file
	control       map[string]fsutil.Stamp
	hiddenControl map[string]fsutil.Stamp
	// special holds sockets and pipes.
	special []string
	sums    map[string][sha256.Size]byte
	// inMemory is set by WatchMappings.
	inMemory bool
}

// Snapshot walks the writable paths and records their state.
func (b Boundary) Snapshot() (*Snapshot, error) { return b.snapshot(nil) }

// snapshot implements Snapshot. earlier is nil before a run. After a run it holds the files from
// before, and the walk then also undoes permissions that block it.
func (b Boundary) snapshot(earlier fileSet) (*Snapshot, error) {
	w := walker{root: b.Root, skipped: git.SetOf(b.Hidden, b.Scratch), protected: git.SetOf(b.Protected), unlock: earlier != nil, earlier: earlier}
	parts := w.walk(b.Write)
	s := &Snapshot{
		boundary: b, files: make(fileSet, len(parts)), control: map[string]fsutil.Stamp{},
		folders: make([]file, 0, len(parts)), sums: map[string][sha256.Size]byte{}, hiddenControl: b.hiddenControlStamps(),
	}
	var errs []error
	for _, p := range parts {
		s.files.add(p.files)
		s.folders = append(s.folders, p.folders...)
		for _, e := range p.control {
			s.control[e.rel] = e.stamp
		}
		s.special = append(s.special, p.special...)
		errs = append(errs, p.err)
	}
	return s, errors.Join(errs...)
}

func (s *Snapshot) abs(rel string) string { return filepath.Join(s.boundary.Root, rel) }

// The limits of Small.
const (
	smallFiles = 1000
	smallBytes = 8 << 20
)

// Small reports whether HashContents would take only milliseconds.
func (s *Snapshot) Small() bool {
	if s.files.len() > smallFiles {
		return false
	}
	var size int64
	for f := range s.files.all() {
		size += f.stamp.Size
	}
	return size <= smallBytes
}

// HashContents hashes every file, so that Changed can ignore files that were only touched, or were
// rewritten with the same bytes.
func (s *Snapshot) HashContents() {
	files := slices.Collect(s.files.all())
	sums, errs := make([][sha256.Size]byte, len(files)), make([]error, len(files))
	parallel.Each(len(files), func(i int) {
		sums[i], errs[i] = fsutil.HashEntry(nil, s.abs(files[i].rel), files[i].stamp.Mode)
	})
	for i, f := range files {
		if errs[i] == nil {
			s.sums[f.rel] = sums[i]
		}
	}
}

// Files lists the regular files and links.
func (s *Snapshot) Files() (rels []string) {
	for f := range s.files.all() {
		rels = append(rels, f.rel)
	}
	slices.Sort(rels)
	return rels
}

// Named returns, unsorted, the paths whose last element is name. It searches the files, the links,
// and the hidden and protected paths.
func (s *Snapshot) Named(name string) []string {
	rels := slices.AppendSeq(slices.Clone(s.boundary.Hidden), maps.Keys(s.control))
	for dir := range s.files {
		if rel := join(dir, name); s.Has(rel) {
			rels = append(rels, rel)
		}
	}
	return slices.DeleteFunc(rels, func(rel string) bool { return path.Base(rel) != name })
}

// Changed lists the files and links that were added, removed or changed since before.
func (s *Snapshot) Changed(before *Snapshot) []string {
	var changed []string
	for _, f := range s.files.without(before.files) {
		if !before.Has(f.rel) || !s.sameContent(f.rel, before) {
			changed = append(changed, f.rel)
		}
	}
	for _, f := range before.files.without(s.files) {
		if !s.Has(f.rel) {
			changed = append(changed, f.rel)
		}
	}
	changed = slices.DeleteFunc(changed, IsBytecode)
	slices.Sort(changed)
	return changed
}

// IsBytecode reports whether rel is in Python's bytecode cache. Merely running Python writes
// there, so such a file does not count as work.
func IsBytecode(rel string) bool {
	return path.Ext(rel) == ".pyc" && path.Base(path.Dir(rel)) == "__pycache__"
}

// sameContent reports whether rel has the same content, type and executable bit as in before. It
// reports false if before has no hash of rel.
func (s *Snapshot) sameContent(rel string, before *Snapshot) bool {
	const meaningful = fs.ModeType | 0o100
	then, now := before.Stamp(rel), s.Stamp(rel)
	want, hashed := before.sums[rel]
	if !hashed || then.Size != now.Size || then.Mode&meaningful != now.Mode&meaningful {
		return false
	}
	got, err := fsutil.HashEntry(nil, s.abs(rel), now.Mode)
	return err == nil && got == want
}
