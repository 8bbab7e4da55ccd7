package worktree

import (
	"context"
	"os"
	"slices"
	"strings"

	"agentflow/internal/base/ui"
	"agentflow/internal/git"
)

// A work is the latest commit of another task.
type work struct {
	task, tip string
	// onBranch is false if only the task's record still names the commit.
	onBranch bool
	// fetched says that the commit came from elsewhere, and no local branch is at it.
	fetched bool
	// merged says that the checkout's HEAD holds it.
	merged bool
}

func (w work) branch() string { return branchPrefix + w.task }

// side describes the work as a side of a join. A work without a task is the checkout's HEAD.
func (w work) side() Side {
	if w.task == "" {
		return Side{Name: "HEAD", Commit: w.tip}
	}
	return Side{Name: w.branch(), Commit: w.tip}
}

// source returns the name to give `git merge` in order to get the work.
func (w work) source() string {
	if w.fetched {
		return w.tip[:12]
	}
	return ui.Word(w.branch())
}

// branches reads the branches and records of the other tasks in a repository.
type branches struct {
	// git runs in the user's checkout.
	git git.Runner
	// own is the slot of the task that asks.
	own *slot
}

// recordOf returns what can be read of another task's record. That task's own launch reports damage.
func (b branches) recordOf(task string) record {
	other := newSlot(b.own.repo, b.own.dir(), task)
	_ = other.load()
	return other.record
}

// works returns the work of each of the tasks that has committed any.
func (b branches) works(ctx context.Context, tasks []string) (found []work, err error) {
	tips, err := branchTips(ctx, b.git)
	if err != nil {
		return nil, err
	}
	for _, task := range tasks {
		if !validTask(task) || task == b.own.name {
			continue
		}
		switch r := b.recordOf(task); {
		case tips[task] != "" && (tips[task] != r.Base || r.Retired):
			found = append(found, work{task: task, tip: tips[task], onBranch: true})
		case tips[task] == "" && r.validate() == nil && (r.Tip != r.Base || r.Retired):
			found = append(found, work{task: task, tip: r.Tip})
		}
	}
	return found, nil
}

// landed reports whether head contains the work at tip. It also finds work that was squashed as
// part of a later task's. For example, B builds on A and changes A's lines, and then only B is
// squashed into head. No commit of head has A's version of the files, but A has landed.
// The review commits at tip are no part of its work.
func (b branches) landed(ctx context.Context, head, tip string) (bool, error) {
	tip, err := workOf(ctx, b.git, tip)
	if err != nil {
		return false, err
	}
	if found, err := b.git.History().Contains(ctx, head, tip); found || err != nil {
		return found, err
	}
	tasks, err := knownTasks(ctx, b.git, b.own.dir())
	if err != nil {
		return false, err
	}
	works, err := b.works(ctx, slices.DeleteFunc(tasks, func(task string) bool {
		// Without a record, nothing says that a task built on another.
		return !b.recordOf(task).onOtherWork()
	}))
	for _, w := range works {
		// A retired task's commit may have been collected, and then this fails.
		if fork, _ := b.git.History().MergeBase(ctx, tip, w.tip); fork == tip && w.tip != tip {
			if found, err := b.git.History().Contains(ctx, head, w.tip); found || err != nil {
				return found, err
			}
		}
	}
	return false, err
}

// branchTips returns the tip of each task's local branch.
func branchTips(ctx context.Context, g git.Runner) (map[string]string, error) {
	out, err := g.Output(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/"+branchPrefix)
	tips := map[string]string{}
	for line := range strings.Lines(out) {
		if tip, task, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " refs/heads/"+branchPrefix); validTask(task) {
			tips[task] = tip
		}
	}
	return tips, err
}

// knownTasks lists the tasks that have a branch, or a record in dir.
func knownTasks(ctx context.Context, g git.Runner, dir string) (tasks []string, err error) {
	tips, err := branchTips(ctx, g)
	for task := range tips {
		tasks = append(tasks, task)
	}
	tasks = append(tasks, recordedTasks(dir)...)
	slices.Sort(tasks)
	return slices.Compact(tasks), err
}

// recordedTasks lists the tasks that have a record in dir.
func recordedTasks(dir string) (tasks []string) {
	entries, _ := os.ReadDir(dir) // No record in such a folder could be read either.
	for _, e := range entries {
		if task, ok := strings.CutSuffix(e.Name()[1:], ".json"); ok && e.Name()[0] == '.' && validTask(task) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

type seriesRef struct {
	name, tip string
	// fetched is the first remote-tracking branch, if name is a local branch and there is one.
	fetched *seriesRef
}

// seriesRefs returns each series' local branch, or else its first remote-tracking branch.
func seriesRefs(ctx context.Context, g git.Runner) (map[string]seriesRef, error) {
	out, err := g.Output(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/"+branchPrefix, "refs/remotes/*/"+branchPrefix+"*")
	refs := map[string]seriesRef{}
	for line := range strings.Lines(out) {
		tip, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		task := ref[strings.LastIndexByte(ref, '/')+1:]
		found := seriesRef{name: strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/remotes/"), tip: tip}
		// Local branches sort first.
		switch first := refs[task]; {
		case !strings.HasSuffix(ref, "/"+branchPrefix+task):
		case first.tip == "":
			refs[task] = found
		case first.name == branchPrefix+task && first.fetched == nil:
			first.fetched = &found
			refs[task] = first
		}
	}
	return refs, err
}
