// Package lfs reads and writes the local objects of Git LFS, and serves them to git as a filter.
//
// The real git-lfs is never run. It obeys a .lfsconfig in the working tree, which a worker may have
// written, and it downloads. This package reads no settings and uses no network.
package lfs

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A pointer's size lies between these.
const (
	minPointer = 120
	MaxPointer = 1024
)

const version = "version https://git-lfs.github.com/spec/v1"

// A Pointer is what a commit holds in place of a file's content.
type Pointer struct {
	// ID is the content's SHA-256, in hexadecimal.
	ID   string
	Size int64
}

// Parse reads a pointer. It reports false for any other content, and for a pointer that needs an
// LFS extension.
func Parse(text []byte) (p Pointer, ok bool) {
	if len(text) > MaxPointer {
		return p, false
	}
	lines := strings.FieldsFunc(strings.TrimPrefix(string(text), "\ufeff"), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) != 3 || lines[0] != version && lines[0] != "version https://hawser.github.com/spec/v1" {
		return p, false
	}
	id, hasID := strings.CutPrefix(lines[1], "oid sha256:")
	digits, hasSize := strings.CutPrefix(lines[2], "size ")
	size, err := strconv.ParseUint(digits, 10, 63)
	if !hasID || !hasSize || err != nil || len(id) != 2*sha256.Size || strings.Trim(id, "0123456789abcdef") != "" {
		return p, false
	}
	return Pointer{id, int64(size)}, true
}

// PointerIn returns the pointer that the regular file name holds, if it holds one.
func PointerIn(root *os.Root, name string) (Pointer, bool) {
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() < minPointer || info.Size() > MaxPointer {
		return Pointer{}, false
	}
	f, _, err := fsutil.OpenRegular(root.OpenFile, name)
	if err != nil {
		return Pointer{}, false
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, MaxPointer+1)) // Half a pointer does not parse.
	return Parse(text)
}

func (p Pointer) String() string {
	return fmt.Sprintf("%s\noid sha256:%s\nsize %d\n", version, p.ID, p.Size)
}

func (p Pointer) path() string { return path.Join("objects", p.ID[:2], p.ID[2:4], p.ID) }

// A Store lists the folders that hold a repository's LFS objects, such as .git/lfs. New objects go
// to the first. The nil Store has no objects.
type Store []string

// Open returns an object's content. It reports false if no folder has the object undamaged.
func (s Store) Open(p Pointer) (io.ReadCloser, bool) {
	for _, dir := range s {
		f, info, err := fsutil.OpenRegular(os.OpenFile, filepath.Join(dir, p.path()))
		if err != nil {
			continue
		}
		if info.Size() == p.Size {
			if got, err := measure(io.NewSectionReader(f, 0, p.Size)); err == nil && got == p {
				return f, true
			}
		}
		_ = f.Close()
	}
	return nil, false
}

// Has reports whether Open would succeed.
func (s Store) Has(p Pointer) bool {
	content, ok := s.Open(p)
	if ok {
		_ = content.Close()
	}
	return ok
}

// Content returns the content that a blob stands for. That is the blob itself, unless it is a
// pointer to an object in the store.
func (s Store) Content(blob []byte) io.ReadCloser {
	if p, ok := Parse(blob); ok {
		if content, ok := s.Open(p); ok {
			return content
		}
	}
	return io.NopCloser(bytes.NewReader(blob))
}

// add stores content, and returns its pointer once the object is on disk.
func (s Store) add(content io.Reader) (Pointer, error) {
	dir := s[0]
	if err := os.MkdirAll(filepath.Join(dir, "tmp"), 0o777); err != nil {
		return Pointer{}, err
	}
	f, err := os.OpenFile(filepath.Join(dir, "tmp", rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return Pointer{}, err
	}
	defer os.Remove(f.Name())
	p, err := measure(io.TeeReader(content, f))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return p, err
	}
	object := filepath.Join(dir, p.path())
	if err := os.MkdirAll(filepath.Dir(object), 0o777); err != nil {
		return p, err
	}
	if err := os.Rename(f.Name(), object); err != nil {
		return p, err
	}
	return p, fsutil.Sync(dir, p.path())
}

func measure(content io.Reader) (Pointer, error) {
	h := sha256.New()
	size, err := io.Copy(h, content)
	return Pointer{hex.EncodeToString(h.Sum(nil)), size}, err
}
