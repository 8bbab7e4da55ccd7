package live

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"agentflow/sandbox/internal/mounts"
)

const (
	// settleTime is how long an entry that may change again is left before it is examined.
	settleTime = 25 * time.Millisecond
	// clockSlack allows for file systems that round their time stamps.
	clockSlack = 2 * time.Second
)

// A postponed entry is examined again at a later time.
type postponed struct {
	until time.Time
	cause cause
}

func (k *Keeper) postpone(c change) {
	if _, waiting := k.later[c.path]; !waiting {
		k.later[c.path] = postponed{time.Now().Add(settleTime), c.cause}
	}
}

// unreachable reports whether err means that a path is gone, or leads nowhere for a command either.
func unreachable(err error) bool {
	return slices.ContainsFunc([]error{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EACCES, unix.ENAMETOOLONG, unix.ESTALE},
		func(target error) bool { return errors.Is(err, target) })
}

// exposure returns the error for a path that could not be dealt with, or nil.
func exposure(path string, err error) error {
	if err == nil || unreachable(err) {
		return nil
	}
	return &Exposure{Path: path, Err: err}
}

// handle deals with one change, and with everything in a folder that has appeared.
func (k *Keeper) handle(ctx context.Context, c change) error {
	if ctx.Err() != nil {
		return nil
	}
	if c.cause == growing { // Judging a log after each of its lines would keep a processor busy.
		_, waiting := k.later[c.path]
		k.postpone(c)
		if waiting {
			return nil
		}
	}
	descend, err := k.examine(c)
	if err != nil || !descend {
		return exposure(c.path, err)
	}
	return k.scan(ctx, []string{c.path}, c.cause&(moved|rescan))
}

// scan watches and examines all that is beneath some folders, the shallowest first.
func (k *Keeper) scan(ctx context.Context, folders []string, why cause) error {
	visited := map[string]bool{}
	for queue := slices.Clone(folders); len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		folder := queue[0]
		if visited[folder] || !k.needed[folder] && k.Skips(k.onHost(folder)) {
			continue
		}
		visited[folder] = true
		k.events.watch(k.onHost(folder), folder) // Before the listing, so that no change falls between the two.
		changed := why&rescan == 0 || k.isRecent(folder)
		listing, err := k.list(folder)
		if err := exposure(folder, err); err != nil {
			return err
		}
		for _, d := range listing {
			if !changed && !d.IsDir() {
				continue
			}
			p := filepath.Join(folder, d.Name())
			descend, err := k.examine(change{p, why})
			if err := exposure(p, err); err != nil {
				return err
			}
			if descend {
				queue = append(queue, p)
			}
		}
	}
	return nil
}

// list returns a folder's entries, unsorted. For a shield it adds the entries that the shield has.
func (k *Keeper) list(folder string) ([]fs.DirEntry, error) {
	f, err := os.OpenFile(k.onHost(folder), os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	listing, err := f.ReadDir(-1)
	if dir := k.shields[folder]; dir != "" && err == nil {
		var shown []fs.DirEntry
		shown, err = os.ReadDir(dir)
		listing = append(listing, shown...)
	}
	return listing, err
}

func (k *Keeper) isRecent(p string) bool {
	info, err := k.stat(p)
	return err != nil || k.changedLately(info)
}

func (k *Keeper) changedLately(info *unix.Statx_t) bool {
	return nanoseconds(info.Ctime) >= k.Since.Add(-clockSlack).UnixNano()
}

// examine hides or protects one entry if it needs that. It reports whether the entry is a folder
// whose contents the sandbox shows.
func (k *Keeper) examine(c change) (descend bool, err error) {
	if dir := k.shields[filepath.Dir(c.path)]; dir != "" {
		if err := k.updateShield(dir, c); err != nil {
			return false, err
		}
	}
	host, err := k.stat(c.path)
	if err != nil {
		return false, err
	}
	seen, err := k.in.see(c.path)
	if err != nil {
		return false, err
	}
	step, hasStep := k.steps[c.path]
	folder := isFolder(host)
	switch {
	case seen.isMount() && !seen.shows(host):
		return folder && k.showsOriginal(step), nil
	case hasStep && !seen.isMount() && !step.Writable && k.shields[c.path] == "" && step.Kind != mounts.Link && !k.isShieldLink(c.path, host):
		return k.restore(step, host)
	case c.cause&rescan != 0 && !k.changedLately(host):
		return folder, nil
	case seen.writable:
		return folder, k.maskIfUsers(c, host)
	case k.isSecret(c.path, host):
		return false, k.mask(c.path, host)
	}
	return folder, nil
}

// restore mounts a step again, after the user has replaced what it was mounted on.
func (k *Keeper) restore(step mounts.Step, host *unix.Statx_t) (descend bool, err error) {
	p := string(step.Target)
	switch {
	case k.showsOriginal(step):
		return isFolder(host), k.in.mount(cover{source: string(step.Source), onHost: true}, p)
	case step.Kind == mounts.Bind && step.Folder == isFolder(host):
		return false, k.in.mount(cover{source: string(step.Source), onHost: true}, p)
	case k.authors.seenWriting(k.identify(p, host)): // The user has removed the file, and the worker has made its own.
		return false, nil
	}
	return false, k.mask(p, host)
}

// maskIfUsers masks a secret in a folder that the worker can write, unless the file is the worker's
// or the worker could read it all along. A folder is never masked there; its files are.
func (k *Keeper) maskIfUsers(c change, host *unix.Statx_t) error {
	if host.Mode&unix.S_IFMT != unix.S_IFREG || host.Size == 0 {
		return nil
	}
	id := k.identify(c.path, host)
	renamed := c.cause&(moved|rescan) != 0 && writtenAt(host) < k.Since.UnixNano()
	if !k.secrets[id] && (renamed || k.authors.byWorker(id, host) || !k.Hides(k.onHost(c.path), false)) {
		return nil
	}
	return k.mask(c.path, host)
}

// isSecret reports whether an entry that the worker cannot have made is to be hidden.
func (k *Keeper) isSecret(p string, host *unix.Statx_t) bool {
	if kind := host.Mode & unix.S_IFMT; kind == unix.S_IFSOCK || kind == unix.S_IFIFO {
		return k.in.User != nil // gVisor reaches neither.
	}
	return k.secrets[k.identify(p, host)] || k.Hides(k.onHost(p), isFolder(host))
}

func (k *Keeper) mask(p string, host *unix.Statx_t) error {
	return k.maskAt(p, p, host)
}

// maskAt masks the user's file that belongs at p, and is for now at target.
func (k *Keeper) maskAt(target, p string, host *unix.Statx_t) error {
	k.secrets[k.identify(p, host)] = true
	if !slices.Contains(k.Masked, k.onHost(p)) {
		k.Masked = append(k.Masked, k.onHost(p))
	}
	return k.in.mount(maskFor(host), target)
}

func maskFor(host *unix.Statx_t) cover {
	if isFolder(host) {
		return cover{source: mounts.BlankFolder}
	}
	return cover{source: mounts.BlankFile}
}

func isFolder(info *unix.Statx_t) bool { return info.Mode&unix.S_IFMT == unix.S_IFDIR }

func isLink(info *unix.Statx_t) bool { return info.Mode&unix.S_IFMT == unix.S_IFLNK }
