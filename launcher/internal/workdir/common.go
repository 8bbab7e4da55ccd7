package workdir

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"agentflow/internal/git"
	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/internal/workspace"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/review"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/sandbox"
)

// common is what every kind of workspace has and does.
type common struct {
	s       *session.Session
	request Request
	layout  Layout
	// tree is nil unless the workspace is in a worktree.
	tree *worktree.Tree
	// isReset is set once tree is reset for the checks. extra is then what a fresh checkout lacks, from the top.
	isReset bool
	extra   []string
}

// A Baseline is the writable paths before the worker can change them.
type Baseline struct {
	// boundary says where those paths are on the host.
	boundary       workspace.Boundary
	files, scratch *workspace.Snapshot
	// exposed lists the scratch paths that are written on the host's disk.
	exposed []string
	// ignorer holds Git's ignore rules, for a run in place in a repository.
	ignorer *git.Ignorer
}

func (c *common) Layout() Layout { return c.layout }

func (c *common) Baseline(context.Context) (*Baseline, error) {
	b, err := c.snapshot()
	if err != nil {
		return nil, err
	}
	return b, c.announceWorker(b)
}

func (c *common) CheckEarlierWork(context.Context) (*verdict.Verdict, error) { return nil, nil }

func (c *common) snapshot() (b *Baseline, err error) {
	exposed := exposedScratch(c.layout.Place, c.request.Job.Backend)
	b = &Baseline{boundary: c.layout.Place.Boundary, exposed: exposed.Write}
	if b.files, err = c.layout.Place.Snapshot(); err != nil {
		return nil, err
	}
	b.scratch, err = exposed.Snapshot()
	return b, err
}

// exposedScratch returns the scratch paths that are written on the host's disk. They
// hold no work, but need a sweep. A back end with mounts covers every scratch path
// except a new one inside a write path, which stays behind if the launcher dies.
func exposedScratch(p *job.Place, backend sandbox.Backend) workspace.Boundary {
	covered := func(rel string) bool {
		_, err := os.Lstat(p.Abs(rel))
		return backend.Mounts() && (err == nil || job.Under(p.Write, rel) == "")
	}
	return workspace.Boundary{Survey: p.Survey, InWorktree: p.InWorktree, Write: slices.DeleteFunc(slices.Clone(p.Scratch), covered)}
}

// announceWorker completes the baseline, and journals what recovery needs if the
// launcher dies while the worker runs.
func (c *common) announceWorker(b *Baseline) error {
	b.files.WatchMappings()
	b.files.Settle()
	b.scratch.Settle()
	journal := c.s.Journal.Note
	switch {
	case c.request.Task != nil:
		journal = c.s.Journal.Intend
	case len(c.layout.Place.Write)+len(b.exposed) == 0:
		return nil
	}
	scope := newScope(b.boundary, c.request.Job.Deadline, b.files, b.scratch)
	scope.Exposed = run.JoinPaths(b.exposed)
	err := journal(run.Working.With(scope))
	c.s.SweepPending = err == nil
	return err
}

// sweepAfter removes the control files that the worker made, and returns the write
// paths as they then are. safe is false if any control file may be left, or may
// still appear. git must not run in the workspace then.
func (c *common) sweepAfter(before *Baseline, exit Exit) (changes Changes, after *workspace.Snapshot, safe bool) {
	root := before.boundary.Root
	files, filesErr := sweep(c.s, root, before.files, "appeared during the run")
	scratch, scratchErr := sweep(c.s, root, before.scratch, "appeared in scratch during the run")
	// What is new in scratch was there to be thrown away, and does not count against the worker.
	changes.ControlFiles = slices.Concat(files.Removed, files.Altered, scratch.Altered)
	changes.Err = errors.Join(filesErr, scratchErr)
	safe = changes.Err == nil && !exit.MaySurvive
	if safe {
		c.s.SweepPending = false
	}
	return changes, files.After, safe
}

// copyAssets makes a private copy of each of the job's assets, hashed as it is made.
func copyAssets(j *job.Job, runID string) ([]string, error) {
	if j.Gate == nil {
		return nil, nil
	}
	if _, err := j.Gate.Enforce(runID); err != nil {
		return nil, err
	}
	return j.Gate.CachedCopies()
}

// mountAssets shows each verified copy in its asset's place.
func (c *common) mountAssets() {
	for i, a := range c.request.Job.Assets() {
		rule := sandbox.Rule{Path: c.layout.Place.Abs(a.Path), Access: sandbox.Read, Source: c.layout.AssetCopies[i]}
		c.layout.Mounts = append(c.layout.Mounts, rule)
	}
}

// rehashAssets is for a back end without mounts, where the worker saw each asset
// itself and not the private copy. The asset must still be what was verified.
func (c *common) rehashAssets() (err error) {
	if c.request.Job.Backend.Mounts() {
		return nil
	}
	for _, a := range c.request.Job.Assets() {
		_, changed := a.Reread(c.layout.Place.Root)
		err = errors.Join(err, changed)
	}
	return err
}

// mountDiffs writes the diffs of the work under review, and shows them to the worker.
func (c *common) mountDiffs(compare review.Comparer) (err error) {
	if len(c.layout.Review.Items) == 0 {
		return nil
	}
	c.layout.Review, err = c.layout.Review.WriteDiffs(c.s.Journal.Dir, c.request.Task.Graph.Reviewed, c.withoutHiddenVersions(compare))
	c.layout.Mounts = append(c.layout.Mounts, sandbox.Rule{Path: c.layout.Review.DiffsDir, Access: sandbox.Read})
	return err
}

// hidden reports whether a diff must leave out the content of rel, whatever that is. It also asks the
// hide patterns, since a diff may name files that are not in the workspace.
func (c *common) hidden(rel string) bool {
	if !filepath.IsLocal(rel) || job.Under(c.layout.Place.Hidden, rel) != "" || job.Under(c.request.Job.Place.Hidden, rel) != "" {
		return true
	}
	contentDecides := false
	hides := c.request.Job.HidesVersion(rel, func() ([]byte, error) {
		contentDecides = true
		return nil, nil
	})
	return hides && !contentDecides
}

// withoutHiddenVersions leaves out of a diff each file that is hidden for what one of its versions holds.
func (c *common) withoutHiddenVersions(compare review.Comparer) review.Comparer {
	return func(item review.Item, from task.Work) ([]diff.File, bool, error) {
		files, known, err := compare(item, from)
		c.omitHiddenVersions(files)
		return files, known, err
	}
}

func (c *common) omitHiddenVersions(files []diff.File) {
	for i := range files {
		f := &files[i]
		hides := func(side diff.Side) bool {
			return len(side.Content) > 0 && c.request.Job.HidesVersion(f.Path, func() ([]byte, error) { return side.Content, nil })
		}
		if hides(f.Old) || hides(f.New) {
			f.Old, f.New = diff.Side{Mode: f.Old.Mode, Omitted: diff.Hidden}, diff.Side{Mode: f.New.Mode, Omitted: diff.Hidden}
		}
	}
}
