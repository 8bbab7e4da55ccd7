package git

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

// The modes of Git's tree entries.
const (
	ModeFile      = "100644"
	ModeProgram   = "100755"
	ModeLink      = "120000"
	ModeSubmodule = "160000"
)

// An Entry is the mode and object id of a file, link or submodule. The zero Entry means "no file".
type Entry struct{ Mode, ID string }

// Regular reports whether e is a regular file, executable or not.
func (e Entry) Regular() bool { return e.Mode == ModeFile || e.Mode == ModeProgram }

// A Listing holds the files, links and submodules of a commit, by path from the top.
type Listing map[string]Entry

// Files lists a commit or a tree.
func (g Runner) Files(ctx context.Context, tree string) (Listing, error) {
	lines, err := g.List(ctx, nil, "ls-tree", "-r", "-z", "--full-tree", tree)
	l := make(Listing, len(lines))
	for _, line := range lines {
		head, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(head)
		if len(fields) != 3 {
			return nil, fmt.Errorf("git ls-tree printed %q", line)
		}
		l[name] = Entry{Mode: fields[0], ID: fields[2]}
	}
	return l, err
}

// Has reports whether l has an entry at name.
func (l Listing) Has(name string) bool {
	_, ok := l[name]
	return ok
}

// Names returns the sorted paths that keep accepts.
func (l Listing) Names(keep func(string, Entry) bool) (names []string) {
	for name, e := range l {
		if keep(name, e) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Submodules returns the sorted paths of the submodules.
func (l Listing) Submodules() []string {
	return l.Names(func(_ string, e Entry) bool { return e.Mode == ModeSubmodule })
}

// Differences returns the sorted paths at which l and other differ.
func (l Listing) Differences(other Listing) []string {
	names := l.Names(func(name string, e Entry) bool { return other[name] != e })
	names = append(names, other.Names(func(name string, _ Entry) bool { return !l.Has(name) })...)
	slices.Sort(names)
	return names
}

// Folders returns every folder that has an entry somewhere below it.
func (l Listing) Folders() PathSet {
	folders := PathSet{}
	for name := range l {
		folders.AddParents(name)
	}
	return folders
}

// A PathSet holds clean relative paths.
type PathSet map[string]bool

// SetOf returns the set of the names in all lists.
func SetOf(lists ...[]string) PathSet {
	names := slices.Concat(lists...)
	s := make(PathSet, len(names))
	for _, name := range names {
		s[name] = true
	}
	return s
}

// AddParents adds every folder above name, including ".".
func (s PathSet) AddParents(name string) {
	for dir := path.Dir(name); !s[dir]; dir = path.Dir(dir) {
		s[dir] = true
	}
}

// Covers reports whether name, or a folder above it, is in the set.
func (s PathSet) Covers(name string) bool {
	for ; len(s) > 0 && name != "." && name != "/"; name = path.Dir(name) {
		if s[name] {
			return true
		}
	}
	return s["."]
}

// Measure returns the Entry that a file or link would have if Git stored its bytes unconverted.
// like is any id from the repository, and selects SHA-1 or SHA-256.
func Measure(root *os.Root, name, like string) (Entry, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return Entry{}, err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := root.Readlink(name)
		if err != nil {
			return Entry{}, err
		}
		return hashBlob(ModeLink, strings.NewReader(target), int64(len(target)), like)
	}
	f, info, err := fsutil.OpenRegular(root.OpenFile, name)
	if err != nil {
		return Entry{}, err
	}
	defer f.Close()
	if info.Mode()&0o100 != 0 {
		return hashBlob(ModeProgram, f, info.Size(), like)
	}
	return hashBlob(ModeFile, f, info.Size(), like)
}

func hashBlob(mode string, content io.Reader, size int64, like string) (Entry, error) {
	h := sha256.New()
	if len(like) == 2*sha1.Size {
		h = sha1.New()
	}
	fmt.Fprintf(h, "blob %d\x00", size)
	_, err := io.CopyN(h, content, size)
	return Entry{Mode: mode, ID: hex.EncodeToString(h.Sum(nil))}, err
}
