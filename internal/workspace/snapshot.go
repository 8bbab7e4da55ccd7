package workspace

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/fsutil"
	"agentflow/internal/parallel"
)

// A Boundary is what one worker may write. Paths are relative to the survey's root.
type Boundary struct {
	*Survey
	Write, Scratch []string
	// Requested holds the paths that were asked for, before links were followed.
	Requested []string
}

// A Snapshot is the state of the writable paths at one moment.
type Snapshot struct {
	boundary Boundary
	files    map[string]fsutil.Stamp
	folders  map[string]fsutil.Stamp
	control  map[string]fsutil.Stamp
	covered  map[string]fsutil.Stamp
	// special holds sockets and pipes.
	special []string
	sums    map[string][sha256.Size]byte
	size    int64
}

// Snapshot walks the writable paths.
func (b Boundary) Snapshot() (*Snapshot, error) { return b.snapshot(false) }

func (b Boundary) snapshot(unlock bool) (*Snapshot, error) {
	w := walker{root: b.Root, skipped: set(b.Hidden, b.Scratch), protected: set(b.Protected), unlock: unlock}
	parts, files := w.walk(b.Write), 0
	for _, p := range parts {
		files += len(p.files)
	}
	s := &Snapshot{
		boundary: b, files: make(map[string]fsutil.Stamp, files), control: map[string]fsutil.Stamp{},
		folders: make(map[string]fsutil.Stamp, len(parts)), sums: map[string][sha256.Size]byte{}, covered: b.coveredControls(),
	}
	var errs []error
	for _, p := range parts {
		for _, e := range p.files {
			s.files[e.rel], s.size = e.stamp, s.size+e.stamp.Size
		}
		for _, e := range p.folders {
			s.folders[e.rel] = e.stamp
		}
		for _, e := range p.control {
			s.control[e.rel] = e.stamp
		}
		s.special, errs = append(s.special, p.special...), append(errs, p.err)
	}
	return s, errors.Join(errs...)
}

func set(lists ...[]string) map[string]bool {
	members := map[string]bool{}
	for _, member := range slices.Concat(lists...) {
		members[member] = true
	}
	return members
}

func (s *Snapshot) abs(rel string) string { return filepath.Join(s.boundary.Root, rel) }

// The most that Small allows.
const (
	smallFiles = 1000
	smallBytes = 8 << 20
)

// Small reports whether HashContents would take only milliseconds.
func (s *Snapshot) Small() bool { return len(s.files) <= smallFiles && s.size <= smallBytes }

// HashContents lets Changed pass over files that were only touched, or written
// again with the same bytes.
func (s *Snapshot) HashContents() {
	rels := slices.Collect(maps.Keys(s.files))
	sums, errs := make([][sha256.Size]byte, len(rels)), make([]error, len(rels))
	parallel.Each(len(rels), func(i int) { sums[i], errs[i] = s.sum(rels[i], s.files[rels[i]]) })
	for i, rel := range rels {
		if errs[i] == nil {
			s.sums[rel] = sums[i]
		}
	}
}

func (s *Snapshot) sum(rel string, stamp fsutil.Stamp) ([sha256.Size]byte, error) {
	if stamp.Mode.IsRegular() {
		return fsutil.Hash(s.abs(rel), io.Discard)
	}
	target, err := os.Readlink(s.abs(rel))
	return sha256.Sum256([]byte(target)), err
}

// Files lists the regular files and links.
func (s *Snapshot) Files() []string { return sortedKeys(s.files) }

// Named lists, unsorted, the files and links that have this name, and the hidden
// and protected paths that do.
func (s *Snapshot) Named(name string) (rels []string) {
	for _, all := range []iter.Seq[string]{maps.Keys(s.files), maps.Keys(s.control), slices.Values(s.boundary.Hidden)} {
		for rel := range all {
			if strings.HasSuffix(rel, name) && path.Base(rel) == name {
				rels = append(rels, rel)
			}
		}
	}
	return rels
}

// Changed lists the files and links that were added, removed or changed since before.
func (s *Snapshot) Changed(before *Snapshot) []string {
	var changed []string
	remaining := 0
	for rel, now := range s.files {
		then, existed := before.files[rel]
		if existed {
			remaining++
		}
		if !existed || then != now && !s.sameContent(rel, before) {
			changed = append(changed, rel)
		}
	}
	if remaining < len(before.files) {
		for rel := range before.files {
			if !s.Has(rel) {
				changed = append(changed, rel)
			}
		}
	}
	// Merely running Python writes these.
	changed = slices.DeleteFunc(changed, func(rel string) bool {
		return path.Ext(rel) == ".pyc" && path.Base(path.Dir(rel)) == "__pycache__"
	})
	slices.Sort(changed)
	return changed
}

func (s *Snapshot) sameContent(rel string, before *Snapshot) bool {
	const meaningful = fs.ModeType | 0o100
	then, now := before.files[rel], s.files[rel]
	want, hashed := before.sums[rel]
	if !hashed || then.Size != now.Size || then.Mode&meaningful != now.Mode&meaningful {
		return false
	}
	got, err := s.sum(rel, now)
	return err == nil && got == want
}
