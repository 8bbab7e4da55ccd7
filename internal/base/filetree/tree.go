// Package filetree holds an asset's files in memory, so that the bytes that are hashed are the same
// bytes that are checked, shown, stored and published. [Read] loads a [Tree] from disk, and a
// [Builder] makes one from an archive's entries.
//
// A digest shows that the bytes are unchanged, not that they are safe.
package filetree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A Digest identifies a tree, as "sha256:" and 64 lower-case hexadecimal digits.
type Digest string

// Valid reports whether d is well formed.
func (d Digest) Valid() bool {
	digits, ok := strings.CutPrefix(string(d), fsutil.DigestPrefix)
	return ok && len(digits) == 2*sha256.Size && strings.Trim(digits, "0123456789abcdef") == ""
}

// FileName returns d in a form that can be a file's name.
func (d Digest) FileName() string { return strings.Replace(string(d), ":", "-", 1) }

// A Kind is the type of an entry. Its text is part of the digest.
type Kind string

// The kinds.
const (
	Plain Kind = "file"
	Exec  Kind = "exec"
	Link  Kind = "link"
)

// A File is a file or a link. Path, and a link's target in Data, are in
// Unicode's composed form, since macOS and Git turn one form into the other.
type File struct {
	Path string
	Kind Kind
	Data []byte
}

// A Tree is the files of one asset, sorted by path.
type Tree struct {
	Files []File
	// Single is set if the asset is one file, which is held under its base name.
	Single bool
	// Extras is set if the source held anything that the digest leaves out, such as an empty
	// folder.
	Extras bool
	// Generated lists the [Ignored] paths that were found on disk.
	Generated []string

	// slab holds the small files, and used says how much of it.
	slab *slab
	used int64
}

// Digest returns a hash of the names, contents, owners' executable bits and link targets. It is the
// same on every system. docs/reference/lock-file.md defines it.
func (t *Tree) Digest() Digest {
	h := sha256.New()
	fmt.Fprint(h, "agentflow-tree-1\n")
	for _, f := range t.Files {
		fmt.Fprintf(h, "%s %x %d %s\n", f.Kind, sha256.Sum256(f.Data), len(f.Path), f.Path)
	}
	return Digest(fsutil.Digest([sha256.Size]byte(h.Sum(nil))))
}

func (t *Tree) search(name string) (int, bool) {
	return slices.BinarySearchFunc(t.Files, name, func(f File, name string) int { return strings.Compare(f.Path, name) })
}

// Find returns the entry at exactly this path, or nil.
func (t *Tree) Find(name string) *File {
	if i, ok := t.search(name); ok {
		return &t.Files[i]
	}
	return nil
}

// Real returns name with every link in it resolved, or "" if the links form a loop. The resulting
// path need not exist.
func (t *Tree) Real(name string) string {
	name = path.Clean(name)
	for hops, end := 0, 0; end < len(name); {
		if next := strings.IndexByte(name[end+1:], '/'); next >= 0 {
			end += 1 + next
		} else {
			end = len(name)
		}
		if f := t.Find(name[:end]); f != nil && f.Kind == Link {
			hops++
			if hops > 40 {
				return ""
			}
			name, end = path.Join(path.Dir(f.Path), string(f.Data), name[end:]), 0
		}
	}
	return name
}

// Resolve returns the regular file that name leads to, or nil.
func (t *Tree) Resolve(name string) *File { return t.Find(t.Real(name)) }

// Under returns the entries beneath the folder dir, with their paths unchanged.
func (t *Tree) Under(dir string) []File {
	dir = path.Clean(dir)
	if dir == "." {
		return t.Files
	}
	from, _ := t.search(dir + "/")
	to, _ := t.search(dir + "0") // '0' follows '/'.
	return t.Files[from:to]
}

// Write creates the folder dir and writes the tree into it, with ordinary permissions.
func (t *Tree) Write(dir string) error { return t.WriteAs(dir, 0o755) }

// WriteAs is like Write, but gives files at most the permissions in maxMode.
func (t *Tree) WriteAs(dir string, maxMode fs.FileMode) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	made := "."
	for _, f := range t.Files {
		if folder := path.Dir(f.Path); folder != made {
			if err := root.MkdirAll(folder, 0o755); err != nil {
				return err
			}
			made = folder
		}
		if err := f.write(root, maxMode); err != nil {
			return err
		}
	}
	return nil
}

func (f File) write(root *os.Root, mode fs.FileMode) error {
	switch f.Kind {
	case Link:
		return root.Symlink(string(f.Data), f.Path)
	case Plain:
		mode &^= 0o111
	}
	out, err := root.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(f.Data)
	return errors.Join(err, out.Chmod(mode), out.Close())
}
