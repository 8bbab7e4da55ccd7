// Package private gives a run its own copy of a workspace's write paths, and publishes the
// worker's changes from that copy to the user's folder.
//
// All that it needs is in the run's folder, so that recovery can finish what a killed launcher began:
//
//	copy/WORKSPACE    the copy, beneath the workspace's whole path
//	publish/index     what was copied; it exists for as long as the copy may hold unpublished work
//	publish/old/      the user's files that have been replaced or deleted so far
//	publish/result    what was published; it exists once every change has been dealt with
//
// At the end, the old files become the run's undo ledger, and the versions that could not be
// published are moved to the folder [run.SetAsideDir].
package private

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"agentflow/internal/base/fsutil"
	"agentflow/internal/base/publish"
	"agentflow/internal/git"
	"agentflow/internal/run"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/hiding"
	"agentflow/internal/workspace/inplace"
)

// A Copy is one run's private copy.
type Copy struct {
	runDir string
	index  index
}

// A Request says what to copy.
type Request struct {
	// Boundary describes the user's folder.
	workspace.Boundary
	// Whole asks for the rest of the workspace too, for a sandbox that cannot mount the copy in its place.
	Whole bool
	// Surveyed is a time before the boundary was surveyed. Inspector judges each file that has changed since.
	Surveyed  time.Time
	Inspector *workspace.Inspector
}

// Make copies the write paths into the run's folder. Hidden paths and Git's folders become empty placeholders.
func Make(ctx context.Context, runDir string, r Request) (_ *Copy, err error) {
	c := &Copy{runDir: runDir, index: index{
		Version: formatVersion, Workspace: r.Root, Write: r.Write, Skipped: slices.Concat(r.Hidden, r.Scratch), Protected: r.Protected,
	}}
	defer func() {
		if err != nil {
			err = errors.Join(err, Discard(runDir))
		}
	}()
	if err := errors.Join(os.MkdirAll(c.Root(), 0o700), os.Mkdir(publishDir(runDir), 0o700)); err != nil {
		return nil, err
	}
	omitted := git.SetOf(r.Hidden)
	if !r.Whole {
		omitted = git.SetOf(c.index.Skipped) // The sandbox mounts the scratch paths.
	}
	treat := func(rel string, stamp fsutil.Stamp) publish.Treatment {
		switch {
		case omitted[rel], stamp.Mode.IsDir() && workspace.IsDotGit(rel):
			return publish.Emptied
		case stamp.Changed >= r.Surveyed.Add(-workspace.ClockLag).UnixNano() && r.Inspector.Verdict(rel) != hiding.Shown:
			return publish.LeftOut
		}
		return publish.Copied
	}
	paths := r.Write
	if r.Whole {
		paths = []string{"."}
	}
	if c.index.Entries, err = publish.Copy(ctx, r.Root, c.Root(), paths, treat); err != nil {
		return nil, err
	}
	if r.Whole {
		write := git.SetOf(r.Write)
		c.index.Entries = slices.DeleteFunc(c.index.Entries, func(e publish.Entry) bool { return !write.Covers(e.Path) })
	}
	return c, save(indexPath(runDir), c.index)
}

// Open returns the copy of a run whose launcher died, or nil if the run has none that is complete.
func Open(runDir string) (*Copy, error) {
	c := &Copy{runDir: runDir}
	if err := load(indexPath(runDir), &c.index); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return c, nil
}

// Discard removes a run's copy, with whatever it holds that is not published.
func Discard(runDir string) error {
	// The index goes first. With it, a half-removed copy would look as if the worker had deleted files.
	if err := os.RemoveAll(indexPath(runDir)); err != nil {
		return err
	}
	return errors.Join(fsutil.RemoveAll(copyDir(runDir)), fsutil.RemoveAll(publishDir(runDir)))
}

func copyDir(runDir string) string    { return filepath.Join(runDir, "copy") }
func publishDir(runDir string) string { return filepath.Join(runDir, "publish") }
func indexPath(runDir string) string  { return filepath.Join(publishDir(runDir), "index") }

// Root returns the folder that stands for the workspace.
func (c *Copy) Root() string { return filepath.Join(copyDir(c.runDir), c.index.Workspace) }

// Largest returns the entry directly inside a write path that holds the most of what was copied. Each
// file counts as at least one block, since many small files take as long to copy as a large one.
func (c *Copy) Largest() (rel string) {
	sizes, write := map[string]int64{}, git.SetOf(c.index.Write)
	for _, e := range c.index.Entries {
		top := e.Path
		for !write[top] && !write[path.Dir(top)] {
			top = path.Dir(top)
		}
		if sizes[top] += max(e.Original.Size, 4096); sizes[top] > sizes[rel] {
			rel = top
		}
	}
	return rel
}

// An Outcome says what became of the worker's changes.
type Outcome struct {
	// Files are the files and links that were published, sorted.
	Files []string
	// Undoable is set if anything was published.
	Undoable  bool
	Conflicts []Conflict
}

// A Conflict is a change that was not published.
type Conflict struct {
	Path, Cause string
	// KeptAt is where the worker's version is. It is empty if the worker deleted the path.
	KeptAt string
}

// Publish moves the worker's changes into the user's folder. The copy must have been swept. After
// an error or a kill, call it again to finish.
func (c *Copy) Publish() (Outcome, error) {
	job := publish.Job{
		Copy: c.Root(), Original: c.index.Workspace, Paths: c.index.Write, Index: c.index.Entries,
		Skip: c.skipper(), Old: filepath.Join(publishDir(c.runDir), "old"),
	}
	stored, resultPath := result{Version: formatVersion}, filepath.Join(publishDir(c.runDir), "result")
	err := load(resultPath, &stored)
	if errors.Is(err, fs.ErrNotExist) {
		if stored.Result, err = job.Publish(); err == nil {
			err = save(resultPath, stored)
		}
		// After a power cut the copy may be damaged. The result keeps recovery from publishing it again.
		if err == nil && len(stored.Result.Published) > 0 {
			err = fsutil.Sync(publishDir(c.runDir), filepath.Base(indexPath(c.runDir)), filepath.Base(resultPath))
		}
	}
	if err != nil {
		return Outcome{}, err
	}
	out := Outcome{Undoable: len(stored.Result.Published) > 0}
	for _, change := range stored.Result.Published {
		if isFile(change.Before) || isFile(change.After) {
			out.Files = append(out.Files, change.Path)
		}
	}
	if out.Conflicts, err = c.setAside(stored.Result.Conflicts); err != nil {
		return out, err
	}
	return out, inplace.RecordPublished(c.runDir, job, stored.Result.Published)
}

func isFile(v publish.Version) bool { return v.Exists() && !v.Mode.IsDir() }

// skipper returns the test for what is never published. The sweep has taken new control files out
// of the copy. Testing their names again covers one that the user made while it was being copied.
func (c *Copy) skipper() func(rel string) bool {
	skipped := git.SetOf(c.index.Skipped, c.index.Protected)
	return func(rel string) bool {
		return skipped[rel] || workspace.IsDotGit(rel) || workspace.Control(rel) && workspace.InDependencies(rel) == ""
	}
}

// setAside moves the worker's version of each conflict out of the copy. A folder takes the conflicts beneath it along.
func (c *Copy) setAside(conflicts []publish.Conflict) (kept []Conflict, err error) {
	moved := git.PathSet{}
	for _, conflict := range conflicts {
		if moved.Covers(conflict.Path) {
			continue
		}
		k := Conflict{Path: conflict.Path, Cause: conflict.Cause}
		// Of a folder that was there before, only the permissions are in conflict.
		if conflict.After.Exists() && (!conflict.After.Mode.IsDir() || !conflict.Before.Mode.IsDir()) {
			from := filepath.Join(c.Root(), k.Path)
			k.KeptAt, moved[k.Path] = filepath.Join(c.runDir, run.SetAsideDir, k.Path), true
			if err := os.MkdirAll(filepath.Dir(k.KeptAt), 0o700); err != nil {
				return nil, err
			}
			err := fsutil.UnlockEntry(c.Root(), from, 0o700, func() error { return os.Rename(from, k.KeptAt) })
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // An earlier call has moved it.
				return nil, err
			}
		}
		kept = append(kept, k)
	}
	return kept, nil
}
