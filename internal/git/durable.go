package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/fsutil"
)

// By default git syncs neither loose objects nor refs, and no setting makes it sync their folders.
// So this file does, in the same way for every version of git.

// unsyncedFor is how long after its last write an object file may still be only in memory. Systems
// write files out within about half a minute.
const unsyncedFor = 10 * time.Minute

// Advance moves ref from the commit from to the new commit to. It fails unless each object that
// to adds can be read. The objects reach the disk before the ref moves, and the ref before Advance
// returns. reason goes into the reflog.
func (g Runner) Advance(ctx context.Context, reason, ref, to, from string) error {
	if err := g.Objects().read(ctx, to, "^"+from); err != nil {
		return err
	}
	if err := g.Objects().Sync(ctx); err != nil {
		return err
	}
	return g.SetRef(ctx, reason, ref, to, from)
}

// SetRef moves ref from the commit from, or from nothing if that is "", to a commit that is on disk
// already. The ref is on disk when SetRef returns.
func (g Runner) SetRef(ctx context.Context, reason, ref, to, from string) error {
	// From Git 2.36 on, the new file is then whole before it replaces the old one.
	g = g.overriding("core.fsync", "reference").overriding("core.fsyncMethod", "fsync")
	if err := g.Run(ctx, "update-ref", "-m", reason, ref, to, from); err != nil {
		return err
	}
	dir, err := g.Query(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return err
	}
	// The user's git may pack the ref at any moment. A repository with reftables has no file for it.
	tables, _ := fs.Glob(os.DirFS(dir), "reftable/*")
	return notSynced(dir, fsutil.Sync(dir, append(tables, ref, path.Join("logs", ref), "packed-refs")...))
}

// Sync syncs every recent object file and pack, whoever wrote it. A task's commit also needs
// the objects of its base, which the user may have committed a moment ago. Git renews a file's time
// when it is asked to write an object that exists.
func (o Objects) Sync(ctx context.Context) error {
	var recent []string
	dir, err := o.eachFile(ctx, func(_, rel string, info fs.FileInfo) error {
		if time.Since(info.ModTime()) < unsyncedFor {
			recent = append(recent, rel)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return notSynced(dir, fsutil.Sync(dir, recent...))
}

// RemoveEmpty removes the empty object files that a power cut leaves. Git takes such a file
// for the object, and would never write that object again.
func (o Objects) RemoveEmpty(ctx context.Context) error {
	_, err := o.eachFile(ctx, func(dir, rel string, info fs.FileInfo) error {
		if info.Size() > 0 || !IsID(strings.Replace(rel, "/", "", 1)) {
			return nil
		}
		return os.RemoveAll(filepath.Join(dir, rel))
	})
	return err
}

// eachFile calls visit for each file among the loose objects and the packs. It returns the
// object folder, dir, from which rel starts.
func (o Objects) eachFile(ctx context.Context, visit func(dir, rel string, info fs.FileInfo) error) (dir string, err error) {
	if dir, err = o.git.Query(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects"); err != nil {
		return "", err
	}
	return dir, fs.WalkDir(os.DirFS(dir), ".", func(rel string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		switch {
		case err != nil:
		case entry.IsDir() && len(rel) > 2 && rel != "pack":
			return fs.SkipDir
		case entry.Type().IsRegular():
			if info, err = entry.Info(); err == nil {
				return visit(dir, rel, info)
			}
		}
		if fsutil.Absent(err) { // Another git has removed it.
			return nil
		}
		return err
	})
}

func notSynced(dir string, err error) error {
	if err == nil {
		return nil
	}
	return finding.Unwritable(finding.GitFailed, "the commit cannot be written to disk", dir, err)
}

// CheckReadable fails unless git can read all of commit's trees and files, and all that the commits
// since base have added.
func (o Objects) CheckReadable(ctx context.Context, commit, base string) error {
	if err := o.read(ctx, commit, "^"+base); err != nil {
		return err
	}
	if o.git.Partial() {
		return o.read(ctx, commit, "--no-walk", "--missing=allow-promisor")
	}
	return o.read(ctx, commit, "--no-walk")
}

// read reads to its end each object that `git rev-list` finds for commit and limits.
func (o Objects) read(ctx context.Context, commit string, limits ...string) error {
	// A commit graph would stand in for a commit that cannot be read.
	o.git = o.git.overriding("core.commitGraph", "false")
	ids, err := o.git.Lines(ctx, nil, slices.Concat([]string{"rev-list", "--objects", "--no-object-names", commit}, limits, []string{"--"})...)
	if err == nil {
		err = o.Blobs(ctx, ids, 0, func(int, []byte) {})
	}
	if err == nil || ctx.Err() != nil {
		return errors.Join(ctx.Err(), err)
	}
	return finding.Finding{
		Code: finding.GitFailed, Problem: fmt.Sprintf("the commit %.12s cannot be read in full: %s", commit, finding.From(err)[0].Problem),
		Next: "run `git fsck`, move the object files that it calls empty or corrupt out of the repository, and launch again",
	}
}
