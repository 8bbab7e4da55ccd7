package worktree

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
	modeFile      = "100644"
	modeProgram   = "100755"
	modeLink      = "120000"
	modeSubmodule = "160000"
)

type entry struct{ mode, id string }

func (e entry) regular() bool { return e.mode == modeFile || e.mode == modeProgram }

// A listing is all that a commit holds, by path from the top, without folders.
type listing map[string]entry

func (g git) listing(ctx context.Context, tree string) (listing, error) {
	lines, err := g.list(ctx, nil, "ls-tree", "-r", "-z", "--full-tree", tree)
	l := make(listing, len(lines))
	for _, line := range lines {
		head, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(head)
		if len(fields) != 3 {
			return nil, fmt.Errorf("git ls-tree printed %q", line)
		}
		l[name] = entry{mode: fields[0], id: fields[2]}
	}
	return l, err
}

func (l listing) has(name string) bool {
	_, ok := l[name]
	return ok
}

// names returns, in order, the paths that keep accepts.
func (l listing) names(keep func(string, entry) bool) (names []string) {
	for name, e := range l {
		if keep(name, e) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (l listing) submodules() []string {
	return l.names(func(_ string, e entry) bool { return e.mode == modeSubmodule })
}

// differences returns, in order, the paths at which l and other differ.
func (l listing) differences(other listing) []string {
	names := l.names(func(name string, e entry) bool { return other[name] != e })
	names = append(names, other.names(func(name string, _ entry) bool { return !l.has(name) })...)
	slices.Sort(names)
	return names
}

func (l listing) folders() pathSet {
	folders := pathSet{}
	for name := range l {
		folders.addParents(name)
	}
	return folders
}

// A pathSet holds clean relative paths.
type pathSet map[string]bool

func setOf(names []string) pathSet {
	s := make(pathSet, len(names))
	for _, name := range names {
		s[name] = true
	}
	return s
}

func (s pathSet) addParents(name string) {
	for dir := path.Dir(name); !s[dir]; dir = path.Dir(dir) {
		s[dir] = true
	}
}

// covers reports whether name, or a folder above it, is in the set.
func (s pathSet) covers(name string) bool {
	for ; len(s) > 0 && name != "." && name != "/"; name = path.Dir(name) {
		if s[name] {
			return true
		}
	}
	return s["."]
}

// measure returns the entry that the file or link would have if Git stored its
// bytes unconverted, in a repository whose ids are as long as like.
func measure(root *os.Root, name, like string) (entry, error) {
	info, err := root.Lstat(name)
	if err != nil {
		return entry{}, err
	}
	if info.Mode().Type() == fs.ModeSymlink {
		target, err := root.Readlink(name)
		if err != nil {
			return entry{}, err
		}
		return hashBlob(modeLink, strings.NewReader(target), int64(len(target)), like)
	}
	f, info, err := fsutil.OpenRegular(root.OpenFile, name)
	if err != nil {
		return entry{}, err
	}
	defer f.Close()
	if info.Mode()&0o100 != 0 {
		return hashBlob(modeProgram, f, info.Size(), like)
	}
	return hashBlob(modeFile, f, info.Size(), like)
}

func hashBlob(mode string, content io.Reader, size int64, like string) (entry, error) {
	h := sha256.New()
	if len(like) == 2*sha1.Size {
		h = sha1.New()
	}
	fmt.Fprintf(h, "blob %d\x00", size)
	_, err := io.CopyN(h, content, size)
	return entry{mode: mode, id: hex.EncodeToString(h.Sum(nil))}, err
}
