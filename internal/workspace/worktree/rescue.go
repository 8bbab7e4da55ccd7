package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"agentflow/internal/base/fsutil"
)

// A rescuer moves uncommitted files out of the way of an injection, which would remove them. A
// reused worktree may hold a person's files, or work that could not be committed.
type rescuer struct {
	// dir is the folder beside the worktree that gets the files. It is "" for a new worktree.
	dir string
	// uncommitted lists the files and ignored folders that the branch lacks, or is nil until needed.
	uncommitted []string
	used        bool
}

// rescue moves away whatever is uncommitted at or beneath name. Its first call must come before
// the first injection.
func (f *folder) rescue(ctx context.Context, name string) error {
	r := &f.rescuer
	if r.dir == "" {
		return nil
	}
	if r.uncommitted == nil {
		lines, err := f.git.List(ctx, nil,
			"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=all")
		if err != nil {
			return err
		}
		r.uncommitted = make([]string, len(lines))
		for i, line := range lines {
			r.uncommitted[i] = strings.TrimSuffix(line[len("XY "):], "/")
		}
	}
	for _, loose := range r.uncommitted {
		if !overlaps(loose, name) {
			continue
		}
		// The longer of the two paths lies within the other.
		if len(name) > len(loose) {
			loose = name
		}
		if _, err := f.root.Lstat(loose); err != nil || f.blockedAt(loose) != "" {
			continue
		}
		if err := f.moveTo(r.dir, loose); err != nil {
			return err
		}
		r.used = true
	}
	return nil
}

// moveTo moves name to the same path in dir.
func (f *folder) moveTo(dir, name string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	dst, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer dst.Close()
	return fsutil.UnlockEntry(f.top, filepath.Join(f.top, name), 0o700, func() error {
		return fsutil.MoveIn(f.root, name, dst, fsutil.FreeName(dst, name))
	})
}

// Rescued returns the folder that holds the uncommitted files which were in the way of Inject, or
// "" if there were none.
func (t *Tree) Rescued() string {
	if r := t.folder.rescuer; r.used {
		return r.dir
	}
	return ""
}
