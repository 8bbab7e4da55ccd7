// Package fsutil holds the file operations that several packages need and the
// standard library lacks.
package fsutil

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"
)

// Within reports whether the clean path p is dir or lies beneath it. Either both paths are
// absolute, or both are relative to the same folder. In the second case dir may be ".".
func Within(dir, p string) bool {
	if dir == "/" || dir == "." {
		return true
	}
	return strings.HasPrefix(p, dir) && (len(p) == len(dir) || p[len(dir)] == '/')
}

// WithinAny reports whether p is within one of dirs.
func WithinAny(dirs []string, p string) bool {
	for _, dir := range dirs {
		if Within(dir, p) {
			return true
		}
	}
	return false
}

// Lineage returns the set of the clean paths and of every folder above them.
func Lineage(paths []string) map[string]bool {
	all := make(map[string]bool, len(paths))
	for _, p := range paths {
		for ; !all[p]; p = filepath.Dir(p) {
			all[p] = true
		}
	}
	return all
}

// maxLinks is the kernel's own limit on links in one path.
const maxLinks = 40

// Resolve follows every symbolic link in the absolute path p. It returns where
// p leads, whether or not anything is there, and each link on the way.
func Resolve(p string) (resolved string, links []string, err error) {
	if strings.ContainsRune(p, 0) {
		// Readlink would return EINVAL, which the loop below takes to mean "not a link".
		return "", nil, errors.New("the path holds a NUL byte")
	}
	resolved = "/"
	for rest := p; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		if name == "" || name == "." || name == ".." {
			resolved = next
			continue
		}
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, syscall.EINVAL), errors.Is(err, fs.ErrNotExist):
			resolved = next
			continue
		case err != nil:
			return "", nil, err
		case len(links) == maxLinks:
			return "", nil, &fs.PathError{Op: "resolve", Path: p, Err: syscall.ELOOP}
		case filepath.IsAbs(target):
			resolved = "/"
		}
		links = append(links, next)
		rest = target + "/" + rest
	}
	return diskSpelling(resolved), links, nil
}

// Rel returns the clean absolute path p relative to dir, if it is within it.
func Rel(dir, p string) (string, bool) {
	if !Within(dir, p) {
		return "", false
	}
	rel, err := filepath.Rel(dir, p)
	return rel, err == nil
}

// Canonical is like Resolve, but fails if the path does not exist.
func Canonical(p string) (string, error) {
	resolved, _, err := Resolve(p)
	if err == nil {
		_, err = os.Lstat(resolved)
	}
	return resolved, err
}

// Real returns the absolute path, without links, of a file that exists.
func Real(p string) (string, error) {
	p, err := filepath.Abs(p)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(p)
}

// Absolute expands a leading "~" to HOME, and joins a relative path to base. It does not clean the
// path, because cleaning changes the meaning of ".." after a link.
func Absolute(base, p string) string {
	if p == "~" || strings.HasPrefix(p, "~/") {
		p = os.Getenv("HOME") + p[1:]
	}
	if !filepath.IsAbs(p) {
		p = base + "/" + p
	}
	return p
}

// Exists reports whether anything is at p. A broken link counts.
func Exists(p string) bool {
	_, err := os.Lstat(p)
	return err == nil
}

// Fold returns the same string for names that differ only in case. It converts to upper case first
// so that "ſ" equals "s", as it does on APFS.
func Fold(name string) string {
	for i := range len(name) {
		if c := name[i]; c >= utf8.RuneSelf || 'A' <= c && c <= 'Z' {
			return strings.ToLower(strings.ToUpper(name))
		}
	}
	return name
}
