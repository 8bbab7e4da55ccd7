// Package workdir prepares the folder in which a worker runs, and collects what the
// worker changed there. It is the only code that knows the kinds of [Workspace]:
//
//   - branch: a task's worktree, whose changes are committed to the task's branch;
//   - copy: a private copy of the write paths, whose changes are published to the user's folder;
//   - in place: the user's own folder, with a backup for `agentflow runs restore`;
//   - view: a throwaway checkout of other tasks' work, for a review or a diagnosis.
//
// [Abandoned] reopens the workspace of a run whose launcher died.
package workdir

import (
	"context"
	"errors"
	"slices"

	"agentflow/internal/job"
	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/internal/workspace/diff"
	"agentflow/internal/workspace/worktree"
	"agentflow/launcher/internal/review"
	"agentflow/launcher/internal/session"
	"agentflow/launcher/internal/verdict"
	"agentflow/sandbox"
)

// A Workspace is the folder in which a worker runs.
type Workspace interface {
	// Layout says what the sandbox must show, and what the worker must be told.
	Layout() Layout
	// Extras makes the Git view and the redacted files for one sandbox.
	Extras(ctx context.Context, use Purpose) (Extras, error)
	// Baseline records the writable paths as they are. It must succeed before the worker starts.
	Baseline(ctx context.Context) (*Baseline, error)
	// Collect removes the control files that the worker made, and then keeps its work.
	Collect(ctx context.Context, before *Baseline, exit Exit) Changes
	// CheckEarlierWork returns why what earlier attempts left keeps the task from closing, or nil.
	CheckEarlierWork(ctx context.Context) (*verdict.Verdict, error)
	// SinceBase returns the sorted paths at which the collected work differs from its base. The base
	// is what the first attempt of the series found.
	SinceBase(ctx context.Context) ([]string, error)
	// Versions returns each of rels as it is at the base, and in the collected work. It follows no link.
	// A side is zero if there is no file, and has Omitted set if the file is unknown.
	Versions(ctx context.Context, rels []string) ([]diff.File, error)
	// CheckLayout returns the layout in which the checks see the collected work, and nothing else
	// that a worker left. Each path in replace has that content instead, or is removed if its side
	// is zero. Call release when the sandbox is closed, and before the next call.
	CheckLayout(ctx context.Context, replace map[string]diff.Side) (layout Layout, release func(), err error)
	// Close releases the workspace. done says that the run's verdict is Done. A branch then
	// records that its task was closed on this commit.
	Close(ctx context.Context, done bool)
}

// A Layout describes an open workspace.
type Layout struct {
	Place *job.Place
	// Mounts are the sandbox rules that the workspace needs, beyond those of the job.
	Mounts []sandbox.Rule
	// Replaced is the sandbox.Spec.Replaced of the checks.
	Replaced map[string]string
	// AssetCopies holds the verified copy of each of the job's assets.
	AssetCopies []string
	// Review is the work of other tasks that the worker is there to look at.
	Review review.Input

	// Base is the commit that a worktree starts from. It is empty in place.
	Base string
	// NewBranch is set if this launch made the task's branch.
	NewBranch bool
	// WithSecrets lists the files that were not committed because an earlier attempt put a secret in them.
	WithSecrets []string
	// Conflicts is set if the task's dependencies conflict.
	Conflicts Conflicts
	// ExtraCommits are the commits under review that Base does not contain.
	ExtraCommits []string

	// Obstacle, if set, is why the task must be blocked and no worker started. The
	// workspace is then the user's folder, so that the sandbox can still be proved.
	Obstacle *verdict.Verdict
}

// An Exit is what Collect needs to know of the worker's end.
type Exit struct {
	// MaySurvive is set if the worker's processes are not known to be gone.
	MaySurvive bool
}

// Changes are what Collect found and kept.
type Changes struct {
	verdict.Changes
	// Commit and its TreeID are set if the task's branch holds work.
	Commit *run.Commit
	TreeID string
	// Digests is Files with digests, for work that is not on a branch.
	Digests []run.File
	// Undo is set if `agentflow runs restore` has something to put back.
	Undo *Undo
}

// A Request says which workspace a launch needs.
type Request struct {
	Job *job.Job
	// Task is nil for a launch without one.
	Task *Task
	// InPlace is set by --in-place, and Plain for launch -- COMMAND.
	InPlace, Plain bool
	// Typed is set if the command comes from the command line, and not from the manifest.
	Typed bool
}

// A Task is what a workspace needs to know of the launch's task.
type Task struct {
	ID, Title, LastRun string
	DependsOn          []string
	Graph              task.Context
}

// Series returns the id of the task on whose branch this task's work belongs.
func (t *Task) Series() string {
	if t.Graph.Task.Amends() {
		return t.Graph.Task.Link.Series
	}
	return t.ID
}

// reviewsOtherWork reports whether the worker is there to look at other tasks' work.
func (r Request) reviewsOtherWork() bool { return r.Task != nil && r.Job.Role.Traits().SeesWork }

// InWorktree reports whether the worker runs away from the user's folder. A task
// that reviews or amends other work runs where that work is, whatever InPlace says.
func (r Request) InWorktree() bool {
	switch {
	case r.Task == nil || r.Job.Repo == nil:
		return false
	case r.reviewsOtherWork():
		return !slices.ContainsFunc(r.Task.Graph.Subjects, review.DoneInPlace)
	case r.Task.Graph.Task.Amends() && !r.Task.Graph.Series.Last.Empty():
		return !review.DoneInPlace(r.Task.Graph.Series)
	}
	return !r.InPlace
}

// InCopy reports whether the worker writes a private copy, which is published afterwards.
func (r Request) InCopy() bool {
	return !r.InWorktree() && !r.InPlace && !r.Plain && len(r.Job.Place.Write) > 0
}

func (r Request) worktrees() worktree.Store {
	return worktree.Store{Repo: r.Job.Repo, StateDir: r.Job.State, Workspace: r.Job.Workspace}
}

// Open prepares the workspace that the request calls for.
func Open(ctx context.Context, s *session.Session, r Request) (Workspace, error) {
	copies, err := copyAssets(r.Job, s.Journal.ID)
	if err != nil {
		return nil, err
	}
	c := common{s: s, request: r, layout: Layout{Place: r.Job.Place, AssetCopies: copies}}
	c.layout.Review, err = r.chooseWork(ctx, s)
	if obstacle, ok := errors.AsType[verdict.Obstacle](err); ok {
		c.layout.Obstacle = &obstacle.Verdict
		return &inPlace{common: c}, nil
	}
	switch {
	case err != nil:
		return nil, err
	case r.InCopy():
		return openCopy(ctx, c)
	case !r.InWorktree():
		return openInPlace(c)
	case r.reviewsOtherWork():
		return openView(ctx, c)
	}
	return openBranch(ctx, c)
}

// chooseWork finds the other tasks' work that the worker looks at or amends.
func (r Request) chooseWork(ctx context.Context, s *session.Session) (review.Input, error) {
	if r.reviewsOtherWork() {
		return review.Choose(ctx, s, review.Request{
			TaskID: r.Task.ID, Graph: r.Task.Graph, NeedsVerdict: r.Job.Role.Traits().NeedsVerdict, Worktrees: r.worktrees(),
		})
	}
	if r.Task != nil && r.Job.Repo == nil && r.Task.Graph.Task.Amends() && r.Task.Graph.Series.Last.Commit != "" {
		return review.Input{}, review.NotInGit(r.Task.Graph.Series)
	}
	return review.Input{}, nil
}

// union returns the different members of both lists, sorted.
func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// outside returns those of rels that lie in none of the sorted paths.
func outside(paths, rels []string) []string {
	return slices.DeleteFunc(slices.Clone(rels), func(rel string) bool { return job.Under(paths, rel) != "" })
}
