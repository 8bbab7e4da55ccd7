package worktree

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/git"
)

// injections are what a launch changes in a worktree for its own use, and restores afterwards.
//
// An injected path holds something other than the branch's version, such as the checkout's manifest
// or a mount point. Each one is saved in the record first, so that it is restored even after a crash.
type injections struct {
	slot   *slot
	folder *folder
	// files holds each injected regular file as it was placed, to tell whether the worker edited it.
	files git.Listing
	// vacant holds each injected path at which nothing was placed. A file there is the worker's.
	vacant git.PathSet
}

func newInjections(s *slot, f *folder) *injections {
	return &injections{slot: s, folder: f, files: git.Listing{}, vacant: git.PathSet{}}
}

// add injects rel, which is a path from the folder dir of the worktree. See [Tree.Inject].
func (in *injections) add(ctx context.Context, dir, rel string, place func(dst *os.Root, rel string) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	rel = path.Clean(rel)
	if !validPath(rel) {
		return fmt.Errorf("cannot lend %q, which is not a path inside the worktree", rel)
	}
	name := path.Join(dir, rel)
	cleared := name
	if parent := in.folder.blockedAt(name); parent != "" {
		cleared = parent
	}
	// What this launch has injected is nobody's work.
	if !git.SetOf(in.slot.record.injected()).Covers(cleared) {
		if err := in.folder.rescue(ctx, cleared); err != nil {
			return err
		}
	}
	in.slot.record.Injected = append(in.slot.record.Injected, quoted(cleared))
	if err := in.slot.save(); err != nil {
		return err
	}
	if err := in.folder.remove(cleared); err != nil {
		return err
	}
	if err := in.folder.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	dst, err := in.folder.root.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer dst.Close()
	delete(in.files, name)
	if err := place(dst, rel); err != nil {
		return err
	}
	info, err := in.folder.root.Lstat(name)
	in.vacant[name] = fsutil.Absent(err)
	if err == nil && info.Mode().IsRegular() && cleared == name {
		in.files[name], err = git.Measure(in.folder.root, name, in.folder.tip.id)
		return err
	}
	return nil
}

// restore gives each injected path the version in the index. Open and
// Commit keep the index at the branch's tip.
func (in *injections) restore(ctx context.Context) error {
	in.folder.dropPipes(nil)
	names := in.slot.record.injected()
	for _, name := range names {
		if err := in.remove(name); err != nil {
			return err
		}
	}
	indexed, err := in.folder.git.List(ctx, nil, "ls-files", "-z")
	if err != nil {
		return err
	}
	injected := git.SetOf(names)
	// A parent folder that the worker has replaced is the worker's work, and stays as it is.
	tracked := slices.DeleteFunc(indexed, func(name string) bool { return !injected.Covers(name) || in.folder.blockedAt(name) != "" })
	// This also makes the index whole, if a person's git has split it.
	if err := in.folder.refresh(ctx); err != nil {
		return err
	}
	if err := in.folder.plain.Feed(ctx, tracked, "checkout-index", "--force", "--index"); err != nil {
		return err
	}
	err = in.folder.fillSubmodules(ctx, func(dir string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return overlaps(dir, name) })
	})
	if err != nil {
		return err
	}
	// Once the record forgets them, nothing would repair these files after a power cut.
	if err := fsutil.Sync(in.folder.top, append(tracked, names...)...); err != nil {
		return err
	}
	in.slot.record.Injected = nil
	return nil
}

// remove deletes an injected path, and the parent folders that this leaves empty.
func (in *injections) remove(name string) error {
	if in.folder.blockedAt(name) != "" {
		return nil
	}
	if err := in.folder.remove(name); err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "." && dir != in.folder.prefix; dir = path.Dir(dir) {
		if in.folder.root.Remove(dir) != nil {
			break
		}
	}
	return nil
}

// overlaps reports whether one of the two paths is at or inside the other.
func overlaps(a, b string) bool { return fsutil.Within(a, b) || fsutil.Within(b, a) }
