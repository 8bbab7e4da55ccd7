package workspace

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentflow/internal/fsutil"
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

	skipped, protected map[string]bool
	// unlock lets the walk open folders that a worker closed to it.
	unlock bool
}

// Snapshot walks the writable paths.
func (b Boundary) Snapshot() (*Snapshot, error) { return b.snapshot(false) }

func (b Boundary) snapshot(unlock bool) (*Snapshot, error) {
	s := &Snapshot{
		boundary: b, files: map[string]fsutil.Stamp{}, control: map[string]fsutil.Stamp{},
		folders: map[string]fsutil.Stamp{}, sums: map[string][sha256.Size]byte{},
		skipped: set(b.Hidden, b.Scratch), protected: set(b.Protected), unlock: unlock, covered: b.coveredControls(),
	}
	var err error
	for _, rel := range b.Write {
		err = errors.Join(err, s.start(rel))
	}
	return s, err
}

func set(lists ...[]string) map[string]bool {
	members := map[string]bool{}
	for _, member := range slices.Concat(lists...) {
		members[member] = true
	}
	return members
}

// start visits a grant, or the link that has taken the place of its parent.
func (s *Snapshot) start(rel string) error {
	foreign, at := false, "."
	for name := range strings.SplitSeq(rel, "/") {
		at = path.Join(at, name)
		info, err := os.Lstat(s.abs(at))
		if err != nil {
			return ignoreMissing(err)
		}
		if at == rel || !info.IsDir() {
			return s.visit(at, fs.FileInfoToDirEntry(info), foreign, false)
		}
		s.folders[at], foreign = fsutil.StampOf(info), foreign || dependencies(name)
	}
	return nil
}

func (s *Snapshot) abs(rel string) string { return filepath.Join(s.boundary.Root, rel) }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// visit records one entry. Among dependencies only Git's files are control files.
func (s *Snapshot) visit(rel string, d fs.DirEntry, foreign, inRepository bool) error {
	if s.skipped[rel] {
		return nil
	}
	info, err := d.Info()
	if err != nil {
		return ignoreMissing(err)
	}
	switch {
	case s.protected[rel], fold(d.Name()) == ".git", !foreign && controlEntry(rel, d), inRepository && fold(d.Name()) == "head":
		s.control[rel] = fsutil.StampOf(info)
	case d.IsDir():
		return s.descend(rel, info, foreign || rel != "." && dependencies(d.Name()))
	case d.Type().IsRegular(), d.Type() == fs.ModeSymlink:
		s.files[rel] = fsutil.StampOf(info)
		s.size += info.Size()
	default:
		s.special = append(s.special, rel)
	}
	return nil
}

func (s *Snapshot) descend(dir string, info fs.FileInfo, foreign bool) error {
	if s.unlock && info.Mode()&0o500 != 0o500 {
		_ = os.Chmod(s.abs(dir), info.Mode()|0o500) // If it fails, so does the listing.
		if opened, err := os.Lstat(s.abs(dir)); err == nil {
			info = opened
		}
	}
	s.folders[dir] = fsutil.StampOf(info)
	listing, err := list(s.abs(dir))
	inRepository := bareRepository(listing)
	for _, d := range listing {
		if visitErr := s.visit(path.Join(dir, d.Name()), d, foreign, inRepository); err == nil {
			err = visitErr
		}
	}
	return err
}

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
	for rel, stamp := range s.files {
		if sum, err := s.sum(rel, stamp); err == nil {
			s.sums[rel] = sum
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

// Changed lists the files and links that were added, removed or changed since before.
func (s *Snapshot) Changed(before *Snapshot) []string {
	var changed []string
	for rel, now := range s.files {
		if then, existed := before.files[rel]; !existed || then != now && !s.sameContent(rel, before) {
			changed = append(changed, rel)
		}
	}
	for rel := range before.files {
		if _, exists := s.files[rel]; !exists {
			changed = append(changed, rel)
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
