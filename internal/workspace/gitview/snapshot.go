package gitview

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/state"
	"agentflow/internal/git"
	"agentflow/internal/workspace"
)

// A snapshot is all that a view of one checkout needs. Its folder holds the files of the Git
// folder, and a pack with the objects that no layer has.
type snapshot struct {
	Version int    `json:"version"`
	GitDir  string `json:"git_dir"`
	// Key stands for the Source.
	Key string `json:"key"`
	// Inputs are the files and folders from which the snapshot was made, as they were then.
	Inputs inputs `json:"inputs"`
	// Index is one more input. Staged stands for its entries.
	Index  inputs `json:"index"`
	Staged string `json:"staged"`
	// Files has the size of each file of the Git folder.
	Files map[string]int64 `json:"files"`
	// Packs are relative to the cache.
	Packs    []string `json:"packs"`
	Blanks   bool     `json:"blanks"`
	Harmless bool     `json:"harmless"`
	Since    int64    `json:"since"`
}

func snapshotFile(dir string) state.File[snapshot] {
	file := filepath.Join(dir, "snapshot.json")
	return state.File[snapshot]{Path: file, Version: format, TempPath: file + ".new"}
}

func (c cache) snapshotDir(src Source) string {
	return filepath.Join(c.snapshots(), digest(src.Repo.GitDir, src.Detached != ""))
}

func snapshotKey(src Source) string {
	return digest(src.Repo.Top, src.Hidden, src.Originals, src.Frozen, src.Unreachable, src.Detached, src.Commits, src.Untrusted, src.Defaults,
		os.Getenv("HOME"), os.Getenv("XDG_CONFIG_HOME"))
}

// currentSnapshot returns the checkout's snapshot, if nothing that it was made from has changed.
func (c cache) currentSnapshot(src Source) (snapshot, bool) {
	file := snapshotFile(c.snapshotDir(src))
	s, err := file.Load()
	if err != nil || s.Key != snapshotKey(src) || !s.Inputs.unchanged() {
		return s, false
	}
	if s.Index.unchanged() {
		return s, true
	}
	// Git has rewritten the index, perhaps only to note the times of files.
	staged := s.Staged
	s.watchIndex(src)
	return s, s.Staged != "" && s.Staged == staged && file.Create(s) == nil
}

// watchIndex notes the state of the checkout's index, which is about to be read.
func (s *snapshot) watchIndex(src Source) {
	if src.Detached == "" {
		file := filepath.Join(src.Repo.GitDir, "index")
		s.Index = nil
		s.Index.watch(file)
		s.Staged = git.IndexDigest(file)
	}
}

// install makes a view from a snapshot.
func (c cache) install(src Source, s snapshot, to Target) (view View, err error) {
	view.Harmless = s.Harmless
	if s.Since != 0 {
		view.Since = time.Unix(s.Since, 0)
	}
	packs := filepath.Join(to.Objects, "pack")
	for _, dir := range []string{packs, filepath.Join(to.GitDir, "refs"), filepath.Join(to.GitDir, "objects/info")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return view, err
		}
	}
	for _, pack := range s.Packs {
		if !hasPack(filepath.Join(c.dir, pack)) {
			return view, fmt.Errorf("the cache has lost %s", pack)
		}
		for _, file := range []string{pack + ".pack", pack + ".idx"} {
			from, link := filepath.Join(c.dir, file), filepath.Join(packs, filepath.Base(file))
			if os.Link(from, link) != nil {
				_, copyErr := copyFile(from, link)
				err = errors.Join(err, copyErr)
			}
		}
	}
	for name, want := range s.Files {
		size, copyErr := copyFile(filepath.Join(c.snapshotDir(src), name), filepath.Join(to.GitDir, name))
		if copyErr == nil && size != want {
			copyErr = fmt.Errorf("the cached %s has %d bytes in place of %d", name, size, want)
		}
		err = errors.Join(err, copyErr)
	}
	alternates := alternate(to.Objects)
	if s.Blanks {
		view.Blanks = c.blanks()
		_, statErr := os.Stat(view.Blanks)
		err, alternates = errors.Join(err, statErr), alternates+alternate(view.Blanks)
	}
	return view, errors.Join(err, os.WriteFile(filepath.Join(to.GitDir, "objects/info/alternates"), []byte(alternates), 0o600))
}

// copyFile copies a regular file, and returns its size. It keeps the modification time, by which
// git decides whether to trust the times in an index.
func copyFile(from, to string) (int64, error) {
	src, info, err := openRegular(from)
	if err != nil {
		return 0, err
	}
	defer src.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return 0, err
	}
	size := info.Size()
	if !fsutil.CloneOpen(src, to) {
		dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return 0, err
		}
		size, err = io.Copy(dst, src)
		if err := errors.Join(err, dst.Close()); err != nil {
			return 0, err
		}
	}
	return size, os.Chtimes(to, time.Time{}, info.ModTime())
}

// openRegular opens a regular file, and refuses a link, which could lead to any file of the host.
func openRegular(name string) (*os.File, os.FileInfo, error) {
	return fsutil.OpenRegular(func(name string, flag int, mode os.FileMode) (*os.File, error) {
		return os.OpenFile(name, flag|syscall.O_NOFOLLOW, mode)
	}, name)
}

// readText returns the text of a regular file that is no link, or "".
func readText(name string) string {
	f, _, err := openRegular(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, 16<<20))
	return string(text)
}

// alternate returns the line for an absolute path in a list of alternates. `git clone` takes a quoted
// path for a relative one, so a path is quoted only if it must be.
func alternate(dir string) string {
	if strings.Contains(dir, "\n") {
		dir = quote(dir)
	}
	return dir + "\n"
}

// quote returns text in double quotes, as Git's configuration and its list of alternates read them.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

// inputs holds a stamp for each path. A missing file has the zero stamp.
type inputs []input

type input struct {
	// Path is in bytes, since JSON would change a string that is not UTF-8.
	Path  []byte       `json:"path"`
	Stamp fsutil.Stamp `json:"stamp"`
}

func stampOf(path string) fsutil.Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return fsutil.Stamp{}
	}
	return fsutil.StampOf(info)
}

// watch adds paths that are about to be read. It returns once any further change to them is
// certain to change their stamps.
func (in *inputs) watch(paths ...string) {
	var wait time.Duration
	for _, path := range paths {
		stamp := stampOf(path)
		*in = append(*in, input{[]byte(path), stamp})
		if stamp.Changed <= time.Now().UnixNano() { // A time in the future comes from another clock.
			wait = max(wait, time.Until(workspace.SettledAt(stamp)))
		}
	}
	time.Sleep(wait)
}

func (in inputs) unchanged() bool {
	return !slices.ContainsFunc(in, func(i input) bool { return stampOf(string(i.Path)) != i.Stamp })
}
