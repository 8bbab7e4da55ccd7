package worktree

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/parallel"
	"agentflow/internal/git"
)

// Reset makes each of the latest commit's files and folders what a fresh clone would hold, in content,
// mode and the order of its times. An injected path stays unless the commit has its own version. A file
// that holds an uncommitted edit is moved to [Tree.Rescued].
//
// Reset returns the paths from Top that such a clone would lack, and leaves them where they are. A
// folder stands for all that it holds. No process may be writing to the worktree.
func (t *Tree) Reset(ctx context.Context) (extra []string, err error) {
	r, err := newResetter(ctx, t)
	if err != nil {
		return nil, err
	}
	if err := r.resetFolders(); err != nil {
		return nil, err
	}
	for _, p := range r.projects {
		if err := r.resetFiles(ctx, p); err != nil {
			return nil, err
		}
	}
	if err := r.orderTimes(ctx); err != nil {
		return nil, err
	}
	return r.extras()
}

// Lent reports whether Reset leaves the injected path name, from Top, as it is. That is so unless the commit
// has a folder there, or a file for an injected file. A folder that was injected in place of a link holds a mount point.
func (t *Tree) Lent(name string) bool {
	tip := t.folder.tip
	return !tip.hasFolder(name) && (!tip.files.Has(name) || !t.injections.files.Has(name))
}

// A resetter carries out [Tree.Reset]. Its paths start at the top, unless they are a project's.
type resetter struct {
	*folder
	tree *Tree
	// projects are the commit itself, and its submodules.
	projects []superproject
	// files and folders are what a fresh clone holds, apart from what is lent or sparse.
	files   git.Listing
	folders git.PathSet
	// injected holds the injected paths, and lent those of them that stay.
	injected, lent git.PathSet
	// perm is the permissions of a new folder, which the umask decides.
	perm fs.FileMode
	// touched holds the files that are not known to be as they were checked out.
	touched git.PathSet
}

func newResetter(ctx context.Context, t *Tree) (*resetter, error) {
	f := t.folder
	r := &resetter{folder: f, tree: t, files: git.Listing{}, lent: git.PathSet{}, touched: git.PathSet{}}
	r.injected = git.SetOf(t.injections.slot.record.injected())
	for name := range r.injected {
		r.lent[name] = t.Lent(name)
	}
	r.folders = git.PathSet{f.prefix: true}
	r.folders.AddParents(f.prefix)
	err := topProject(f.repo, f.plain, f.tip).each(ctx, f.repo.Top, func(p superproject) {
		r.projects = append(r.projects, p)
		for name, e := range p.files {
			switch name = path.Join(p.dir, name); {
			case r.lent.Covers(name), f.skipped.Covers(name):
				continue
			case e.Mode == git.ModeSubmodule:
				r.folders[name] = true
			default:
				r.files[name] = e
			}
			r.folders.AddParents(name)
		}
	})
	if err != nil {
		return nil, err
	}
	r.perm, err = f.newFolderPerm()
	return r, err
}

func (f *folder) newFolderPerm() (fs.FileMode, error) {
	dir, err := f.tempDir()
	if err != nil {
		return 0, err
	}
	probe := filepath.Join(dir, "folder")
	if err := os.Mkdir(probe, fs.ModePerm); err != nil {
		return 0, err
	}
	info, err := os.Lstat(probe)
	if err != nil {
		return 0, err
	}
	return info.Mode().Perm(), nil
}

// resetFolders goes from the top down, so that afterwards no path of the commit leads through a link.
func (r *resetter) resetFolders() error {
	for _, dir := range slices.Sorted(maps.Keys(r.folders)) {
		p := filepath.Join(r.top, dir)
		info, err := os.Lstat(p)
		switch {
		case dir == ".":
		case errors.Is(err, fs.ErrNotExist):
			err = os.Mkdir(p, fs.ModePerm)
		case err != nil:
		case !info.IsDir():
			if err = r.clearAway(dir); err == nil {
				err = os.Mkdir(p, fs.ModePerm)
			}
		case info.Mode()&(fs.ModePerm|fs.ModeSticky) != r.perm:
			err = os.Chmod(p, r.perm|info.Mode()&fs.ModeSetgid)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// clearAway takes away what is at name. Only a reused worktree can hold a person's work.
func (r *resetter) clearAway(name string) error {
	if r.rescuer.dir == "" || r.injected.Covers(name) {
		return r.remove(name)
	}
	r.rescuer.used = true
	return r.moveTo(r.rescuer.dir, name)
}

// resetFiles checks out again those files of one project that differ from a fresh checkout.
func (r *resetter) resetFiles(ctx context.Context, p superproject) error {
	suspects := r.suspects(p)
	if len(suspects) == 0 {
		return nil
	}
	// In an empty folder, git can find no attributes but the commit's.
	staging, err := r.tempDir()
	if err != nil {
		return err
	}
	g, err := r.withIndex(p.git.In(staging))
	if err != nil {
		return err
	}
	if err := g.Run(ctx, "read-tree", p.commit); err != nil {
		return err
	}
	converted, err := convertedAtCheckout(ctx, g, suspects)
	if err != nil {
		return err
	}
	var stale, present []string
	for i, exact := range parallel.Map(suspects, func(name string) bool { return r.matchesBlob(path.Join(p.dir, name)) }) {
		if name := suspects[i]; !exact || converted[name] {
			stale = append(stale, name)
			if fsutil.Exists(filepath.Join(r.top, p.dir, name)) {
				present = append(present, path.Join(p.dir, name))
			}
		}
	}
	if err := r.clearEdits(ctx, present); err != nil {
		return err
	}
	if err := g.Feed(ctx, stale, "checkout-index"); err != nil || len(stale) == 0 {
		return err
	}
	// After a power cut, the next attempt would commit a file that is empty.
	if err := fsutil.Sync(staging, stale...); err != nil {
		return err
	}
	for _, name := range stale {
		to := filepath.Join(r.top, p.dir, name)
		if err := fsutil.UnlockEntry(r.top, to, 0o700, func() error { return os.Rename(filepath.Join(staging, name), to) }); err != nil {
			return err
		}
	}
	return nil
}

// suspects returns the project's files that are not known to be as a fresh checkout has them.
func (r *resetter) suspects(p superproject) (suspects []string) {
	names := p.files.Names(func(name string, _ git.Entry) bool { return r.files.Has(path.Join(p.dir, name)) })
	known := r.pristine.listings[p.dir]
	// New attributes can change every file at and below their folder.
	reattributed := git.PathSet{}
	for _, name := range p.files.Differences(known) {
		if path.Base(name) == ".gitattributes" {
			reattributed[path.Dir(name)] = true
		}
	}
	for i, stamp := range stampsOf(filepath.Join(r.top, p.dir), names) {
		name, fromTop := names[i], path.Join(p.dir, names[i])
		if stamp != r.pristine.stamps[fromTop] || p.files[name] != known[name] || reattributed.Covers(name) {
			suspects, r.touched[fromTop] = append(suspects, name), true
		}
	}
	return suspects
}

// convertedAtCheckout returns the names whose attributes can make a file differ from its blob.
func convertedAtCheckout(ctx context.Context, g git.Runner, names []string) (git.PathSet, error) {
	answers, err := g.List(ctx, names, "check-attr", "--cached", "-z", "--stdin", "eol", "ident", "working-tree-encoding", "filter")
	converted := git.PathSet{}
	for answer := range slices.Chunk(answers, 3) {
		if value := answer[len(answer)-1]; value != "unspecified" && value != "unset" && value != "lf" {
			converted[answer[0]] = true
		}
	}
	return converted, err
}

// matchesBlob reports whether name holds its blob, and is in every other way like a file that git has just written.
func (r *resetter) matchesBlob(name string) bool {
	want, perm := r.files[name], r.perm
	if want.Mode == git.ModeFile {
		perm &= 0o666
	}
	p := filepath.Join(r.top, name)
	info, err := os.Lstat(p)
	if err != nil || want.Regular() && (info.Mode() != perm || hasOwnAttributes(p)) {
		return false
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || stat.Nlink != 1 {
		return false
	}
	got, err := git.Measure(r.root, name, want.ID)
	return err == nil && got == want
}

// hasOwnAttributes reports whether a file has an ACL or an extended attribute of the kind that users set on Linux.
func hasOwnAttributes(p string) bool {
	var buffer [1024]byte
	n, err := unix.Llistxattr(p, buffer[:])
	if err != nil {
		return errors.Is(err, unix.ERANGE)
	}
	names := "\x00" + string(buffer[:n])
	return strings.Contains(names, "\x00user.") || strings.Contains(names, "\x00system.posix_acl")
}

// clearEdits takes away those of names that Git would not store as they are in the commit.
func (r *resetter) clearEdits(ctx context.Context, names []string) error {
	names = slices.DeleteFunc(names, func(name string) bool {
		got, err := git.Measure(r.root, name, r.tip.id)
		return err == nil && got.ID == r.files[name].ID
	})
	r.dropPipes(names)
	for _, name := range (comparer{r.tree.injections.slot, r.git}).withoutConverted(ctx, r.root, names, r.files) {
		if !fsutil.Exists(filepath.Join(r.top, name)) {
			continue
		}
		if err := r.clearAway(name); err != nil {
			return err
		}
	}
	return nil
}

// extras lists what is in the commit's folders, and is neither the commit's nor lent.
func (r *resetter) extras() (extra []string, err error) {
	folders := maps.Clone(r.folders)
	for name, stays := range r.lent {
		if stays && !r.lent.Covers(path.Dir(name)) {
			for dir := range fsutil.Lineage([]string{path.Dir(name)}) {
				folders[dir] = true
			}
		}
	}
	for dir := range folders {
		listing, err := os.ReadDir(filepath.Join(r.top, dir))
		if err != nil && !fsutil.Absent(err) {
			return nil, err
		}
		for _, d := range listing {
			if name := path.Join(dir, d.Name()); !r.files.Has(name) && !folders[name] && !r.lent[name] && name != ".git" {
				extra = append(extra, name)
			}
		}
	}
	slices.Sort(extra)
	return r.withoutAliases(extra), nil
}

// withoutAliases leaves out a name that is one of the commit's own, on a disk that ignores case.
func (r *resetter) withoutAliases(extra []string) []string {
	if len(extra) == 0 {
		return nil
	}
	byFold := map[string]string{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(r.files)), slices.Collect(maps.Keys(r.folders))) {
		byFold[fsutil.Fold(name)] = name
	}
	return slices.DeleteFunc(extra, func(name string) bool {
		own, found := byFold[fsutil.Fold(name)]
		a, errA := r.root.Lstat(name)
		b, errB := r.root.Lstat(own)
		return found && errA == nil && errB == nil && os.SameFile(a, b)
	})
}
