// Package gitview makes the Git folder that a sandbox gets in place of the real one.
//
// A view has the repository's branches, tags and index, and a generated configuration. It has no
// credential, stash, reflog, hook or unreachable object. A hidden file's content is withheld: under
// the same id the view stores an empty blob. So every commit keeps its id.
//
// Filtering a history is slow, so a cache keeps the results:
//
//	KEY/history.json  the history in layers, each a range of commits (history.go, layers.go)
//	KEY/pack/         for each layer, a pack and the list of its files' versions
//	KEY/blanks/       the empty blobs (blanks.go)
//	KEY/snapshots/    for each checkout, its refs, index and settings (snapshot.go)
//
// While nothing has changed, [Make] runs no git process. Nothing here reads a view with git.
// The names and ids of hidden files, and all commit messages, are visible in a view.
package gitview

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// format is the version of the cache. It is part of each key, so releases never share a folder.
const format = 1

// A Source is a repository, and what a view of it may show. Its relative paths start at Repo.Top.
type Source struct {
	Repo *git.Repo
	// Prefix is the one folder whose files are shown, or ".".
	Prefix string
	// Hides reports whether a version of a file is hidden. Its path starts at Prefix.
	Hides func(rel string, content func() ([]byte, error)) bool
	// HideKey must differ whenever Hides does.
	HideKey string
	// Hidden lists the paths that the sandbox hides. Every version of them is withheld.
	Hidden []string
	// Originals is the folder that holds the user's own files at those paths. Their content is
	// withheld under any other name too.
	Originals string
	// Frozen lists further paths that git must assume to be unchanged.
	Frozen []string
	// Unreachable lists the nested checkouts whose own Git folder git cannot read. Git skips one that
	// is a submodule, on which it would fail.
	Unreachable []string
	// Detached, if set, is the commit that the view has checked out, in place of Repo's HEAD and index.
	Detached string
	// Commits must be in the view even if no ref leads to them. Those that the repository lacks are skipped.
	Commits []string
	// Untrusted is set if a worker may have made the repository.
	Untrusted bool
	// Defaults is set if the files were checked out with Git's defaults. The view then lacks the user's
	// attributes, and their settings for modes, links and the line endings of a checkout.
	Defaults bool
}

func (s Source) bare() bool { return s.Repo.Top == s.Repo.GitDir }

// A Target says where a view is made. The folders must not exist yet.
type Target struct {
	// GitDir becomes the Git folder, which the sandbox may write.
	GitDir string
	// Objects receives the history. The sandbox must not be able to write it, since its files are
	// hard links into the cache.
	Objects string
}

// A View describes a Git folder that Make has made.
type View struct {
	// Blanks is a folder of the cache that the sandbox must be able to read, or "".
	Blanks string
	// Harmless is set if no file's content and none of the repository's own settings had to be withheld.
	Harmless bool
	// Since is when the history starts, if it was too large to be shown whole.
	Since time.Time
}

// Make makes a view of src. root is the cache's folder. Any number of processes may call Make at
// once, and may be killed at any point.
func Make(ctx context.Context, root string, src Source, to Target) (View, error) {
	c := cache{dir: filepath.Join(root, digest(format, src.Repo.CommonDir, src.Prefix, src.HideKey))}
	lock, err := c.lock()
	if err != nil {
		return View{}, err
	}
	defer lock.Close()
	if s, ok := c.currentSnapshot(src); ok {
		if view, err := c.install(src, s, to); err == nil {
			return view, nil
		}
		// Another checkout's update has replaced a pack, or the cache is damaged.
		if err := errors.Join(fsutil.RemoveAll(to.GitDir), fsutil.RemoveAll(to.Objects)); err != nil {
			return View{}, err
		}
	}
	s, err := c.update(ctx, src)
	if err != nil {
		// On a full disk, half a pack would keep the disk full.
		h, loadErr := c.loadHistory()
		if loadErr == nil {
			c.removePacksBeyond(h)
		}
		return View{}, errors.Join(err, fsutil.RemoveAll(c.snapshotDir(src)))
	}
	c.prune()
	return c.install(src, s, to)
}

// A cache is the folder for one repository under one set of rules.
type cache struct{ dir string }

func (c cache) packs() string     { return filepath.Join(c.dir, "pack") }
func (c cache) snapshots() string { return filepath.Join(c.dir, "snapshots") }

// lock locks the cache, and marks it as used.
func (c cache) lock() (io.Closer, error) {
	for {
		if err := os.MkdirAll(c.dir, 0o700); err != nil {
			return nil, err
		}
		lock, err := fsutil.LockFolder(c.dir)
		if err == nil {
			if err = os.Chtimes(c.dir, time.Time{}, time.Now()); err == nil {
				return lock, nil
			}
			_ = lock.Close()
		}
		// If the folder is gone, it was pruned meanwhile.
		if !fsutil.Absent(err) {
			return nil, err
		}
	}
}

// maxIdle is how long an unused cache is kept.
const maxIdle = 14 * 24 * time.Hour

// prune removes the snapshots of checkouts that are gone, and the other caches that are idle. What
// it cannot remove, it leaves for the next time.
func (c cache) prune() {
	snapshots, _ := os.ReadDir(c.snapshots())
	for _, d := range snapshots {
		dir := filepath.Join(c.snapshots(), d.Name())
		if s, err := snapshotFile(dir).Load(); err != nil || !fsutil.Exists(s.GitDir) {
			_ = fsutil.RemoveAll(dir)
		}
	}
	root := filepath.Dir(c.dir)
	caches, _ := os.ReadDir(root)
	for _, d := range caches {
		if info, err := d.Info(); err == nil && time.Since(info.ModTime()) > maxIdle {
			// The rename is atomic, so no launch finds half of a cache.
			gone := filepath.Join(root, "pruned-"+digest(d.Name()))
			if os.Rename(filepath.Join(root, d.Name()), gone) == nil {
				_ = fsutil.RemoveAll(gone)
			}
		}
	}
}

// digest returns a file name that stands for the values.
func digest(values ...any) string {
	h := sha256.New()
	for _, v := range values {
		fmt.Fprintf(h, "%#v\n", v)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:12])
}

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// A set holds object ids.
type set map[string]bool

func (s set) add(ids ...string) {
	for _, id := range ids {
		s[id] = true
	}
}
