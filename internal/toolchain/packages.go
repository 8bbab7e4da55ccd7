package toolchain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
)

const (
	maxLockBytes = 64 << 20
	// keepUnused is how long a copy of the packages outlives its last launch. It is far longer than a run.
	keepUnused = 3 * 24 * time.Hour
)

// A download is one package that a lock file names, and the operator's cache may hold.
//
// The cache holds every project's packages, and a lock file can name any of them. So a package
// is copied only if the lock file also has its checksum, which only someone who had it can know.
type download struct {
	// claim is the package's name and checksum, as the lock file has them.
	claim string
	// files are where the cache would hold it. It is copied again when one appears or goes.
	files []string
	// copy checks the claim. If it is true, copy copies the package.
	copy func(copier) error
}

// Packages returns a folder in dir with a copy of the operator's downloads that the lock files
// beneath roots name. It returns "" if there are none. The folder is named after its contents and
// never changes, so launches can share it. A sandbox must not be allowed to write in dir.
func (s Setup) Packages(dir string, roots ...string) (string, error) {
	if s.downloads == nil {
		return "", nil
	}
	downloads, digest := cached(s.downloads(roots))
	if len(downloads) == 0 {
		return "", nil
	}
	dir = filepath.Join(dir, s.Name)
	folder, now := filepath.Join(dir, digest), time.Now()
	if os.Chtimes(folder, now, now) == nil {
		return folder, nil
	}
	if err := copyPackages(folder, downloads); err != nil {
		return "", fmt.Errorf("cannot copy the project's %s packages to %s: %w", s.Name, dir, err)
	}
	return folder, nil
}

// cached returns the downloads of which the cache has any file, each once, and a digest of them.
func cached(all []download) (found []download, digest string) {
	slices.SortFunc(all, func(a, b download) int { return strings.Compare(a.claim, b.claim) })
	sum := sha256.New()
	for _, d := range slices.CompactFunc(all, func(a, b download) bool { return a.claim == b.claim }) {
		if present := slices.DeleteFunc(slices.Clone(d.files), func(file string) bool { return !fsutil.Exists(file) }); len(present) > 0 {
			found = append(found, d)
			fmt.Fprintf(sum, "%q %q\n", d.claim, present)
		}
	}
	return found, fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

// copyPackages creates folder, whole or not at all. It removes the copies beside it that are no longer used.
func copyPackages(folder string, downloads []download) error {
	dir := filepath.Dir(folder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock, err := fsutil.LockFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if fsutil.Exists(folder) { // Another launch was first.
		return nil
	}
	c := copier{to: dir + "/partial"}
	if err := errors.Join(fsutil.RemoveAll(c.to), os.Mkdir(c.to, 0o700)); err != nil {
		return err
	}
	var unused []string
	var latest time.Time
	for _, other := range entries(dir, "*") {
		info, err := os.Stat(other)
		if err != nil || other == c.to {
			continue
		}
		if info.ModTime().After(latest) {
			c.earlier, latest = other, info.ModTime()
		}
		if time.Since(info.ModTime()) > keepUnused {
			unused = append(unused, other)
		}
	}
	for _, err := range parallel.Map(downloads, func(d download) error { return d.copy(c) }) {
		if err != nil {
			return errors.Join(err, fsutil.RemoveAll(c.to))
		}
	}
	if err := os.Rename(c.to, folder); err != nil {
		return err
	}
	for _, other := range unused {
		// A copy that is partly removed must not keep its name. The next copy removes what is left.
		if os.Rename(other, c.to) == nil {
			_ = fsutil.RemoveAll(c.to)
		}
	}
	return nil
}

// A copier fills the folder to. Several goroutines may use it at once.
type copier struct {
	to string
	// earlier is the last copy, or "". Files that it already has are linked from there. Nothing is
	// linked from the operator's cache, where a link would change the file's status.
	earlier string
}

// copy copies a file or folder to the relative path rel. It does nothing if from is missing or rel exists.
func (c copier) copy(from, rel string) error {
	to := filepath.Join(c.to, rel)
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return c.copyEntry(from, rel)
}

func (c copier) copyEntry(from, rel string) error {
	to := filepath.Join(c.to, rel)
	info, err := os.Lstat(from)
	switch {
	case fsutil.Absent(err):
		return nil
	case err != nil:
		return err
	case !info.IsDir() && !info.Mode().IsRegular(), c.linkEarlier(info, rel):
		return nil
	}
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	if fsutil.CloneOpen(in, to) {
		return nil
	}
	if !info.IsDir() {
		return create(to, in, info)
	}
	names, err := in.Readdirnames(-1)
	if err := errors.Join(err, os.MkdirAll(to, 0o700)); err != nil {
		return err
	}
	for _, name := range names {
		if err := c.copyEntry(from+"/"+name, rel+"/"+name); err != nil {
			return err
		}
	}
	return nil
}

// linkEarlier links the earlier copy's file at rel, if it has the original's size and time.
func (c copier) linkEarlier(original fs.FileInfo, rel string) bool {
	if c.earlier == "" || original.IsDir() {
		return false
	}
	file := filepath.Join(c.earlier, rel)
	info, err := os.Lstat(file)
	return err == nil && info.Size() == original.Size() && info.ModTime().Equal(original.ModTime()) && os.Link(file, filepath.Join(c.to, rel)) == nil
}

func create(to string, content io.Reader, like fs.FileInfo) error {
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, like.Mode().Perm()|0o400)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close(), os.Chtimes(to, like.ModTime(), like.ModTime()))
}

// appendLine adds a line to the file at rel, which it creates if needed.
func (c copier) appendLine(rel, line string) error {
	to := filepath.Join(c.to, rel)
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(line + "\n")
	return errors.Join(err, out.Close())
}

// lockFiles returns the contents of the files beneath roots whose names match a pattern, without
// byte order marks. It follows no link, since one could lead to another project's lock file.
func lockFiles(roots []string, patterns ...string) (contents []string) {
	for _, dir := range roots {
		for _, rel := range projectFiles(dir) {
			if matchesAny(patterns, path.Base(rel)) {
				contents = append(contents, projectText(dir, rel))
			}
		}
	}
	slices.Sort(contents)
	return slices.Compact(contents)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		match, _ := path.Match(pattern, name) // The patterns are constants.
		return match
	})
}

// listing returns the entries of a folder, unsorted, or none if it cannot be read.
func listing(dir string) []fs.DirEntry {
	f, err := os.Open(dir + "/.") // The dot keeps a named pipe from being opened.
	if err != nil {
		return nil
	}
	defer f.Close()
	list, _ := f.ReadDir(-1)
	return list
}
