package worktree

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
	"agentflow/internal/git"
)

// A pristine records the files of a worktree that has just been checked out. While a file has the
// same stamp, it need not be read to know that it is as Git wrote it.
type pristine struct {
	// listings holds the commit at ".", and each submodule's at its folder.
	listings map[string]git.Listing
	stamps   map[string]fsutil.Stamp
}

// recordPristine stamps the files in top. The caller must let the disk's clock tick before a worker starts.
func recordPristine(top string, files git.Listing) pristine {
	p := pristine{map[string]git.Listing{}, make(map[string]fsutil.Stamp, len(files))}
	p.add(top, ".", files)
	return p
}

// add stamps the files that were checked out at dir. It does nothing for the zero pristine.
func (p pristine) add(top, dir string, files git.Listing) {
	if p.listings == nil {
		return
	}
	p.listings[dir] = files
	names := slices.Collect(maps.Keys(files))
	for i, stamp := range stampsOf(filepath.Join(top, dir), names) {
		p.stamps[path.Join(dir, names[i])] = stamp
	}
}

// restamp stamps files of the commit that were checked out later than the rest.
func (p pristine) restamp(top string, names []string) {
	if p.stamps == nil {
		return
	}
	for i, stamp := range stampsOf(top, names) {
		p.stamps[names[i]] = stamp
	}
}

// stampsOf returns the stamp of each name in top, or zero if it cannot be had.
func stampsOf(top string, names []string) []fsutil.Stamp {
	return parallel.Map(names, func(name string) fsutil.Stamp {
		info, err := os.Lstat(filepath.Join(top, name))
		if err != nil {
			return fsutil.Stamp{}
		}
		return fsutil.StampOf(info)
	})
}

// tempDir makes an empty folder on the worktree's disk, which lasts until the slot is released.
func (f *folder) tempDir() (string, error) {
	if err := os.MkdirAll(f.tmp, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(f.tmp, "")
}

// withDefaults returns the Runner that converts the folder's files as a fresh clone does.
func (f *folder) withDefaults(ctx context.Context, like string) (git.Runner, error) {
	dir, err := f.tempDir()
	if err != nil {
		return git.Runner{}, err
	}
	g, err := f.git.WithDefaults(ctx, f.repo, dir, like)
	return g.With("GIT_INDEX_FILE=" + filepath.Join(f.gitDir, "index")), err
}
