package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

// dependencies are the works that a task must build on. They decide its base commit.
type dependencies struct {
	locator *locator
	works   []work
}

// find collects the works of the tasks that req depends on.
func (d *dependencies) find(ctx context.Context, req Request) error {
	b := d.locator.branches
	tasks := slices.Clone(req.DependsOn)
	for _, s := range req.BuildsOn {
		if !slices.Contains(tasks, s.ID) {
			tasks = append(tasks, s.ID)
		}
	}
	if len(tasks) == 0 {
		return nil
	}
	works, err := b.works(ctx, tasks)
	if err == nil {
		works, err = d.locator.withProved(ctx, works, req.BuildsOn)
	}
	if err != nil {
		return err
	}
	unmerged := slices.ContainsFunc(works, func(w work) bool { return w.onBranch })
	// A new task starts from HEAD if no dependency still has a branch.
	if r := b.own.record; r.Tip == r.Base && !r.Ready && !unmerged {
		return nil
	}
	for _, w := range works {
		if known, err := b.git.Resolve(ctx, w.tip); err != nil {
			return err
		} else if known == "" {
			continue
		}
		if w.merged, err = b.landed(ctx, d.locator.head, w.tip); err != nil {
			return err
		}
		// Unmerged work whose branch a person has deleted was given up.
		if w.merged || w.onBranch {
			d.works = append(d.works, w)
		}
	}
	return nil
}

// lacking returns the works that commit does not contain.
func (d *dependencies) lacking(ctx context.Context, commit string) (lacks []work, err error) {
	// A commit that descends from HEAD contains every merged work.
	fork, err := d.locator.branches.git.History().MergeBase(ctx, commit, d.locator.head)
	for _, w := range d.works {
		if err != nil || w.merged && fork == d.locator.head {
			continue
		}
		var found bool
		found, err = d.locator.branches.landed(ctx, commit, w.tip)
		if !found {
			lacks = append(lacks, w)
		}
	}
	return lacks, err
}

// startPoints returns the fewest commits that hold all the works, to start from or to merge. That is
// HEAD alone if every work is merged. For example, a task depends on A and B. If B was built on A,
// the result is B. If they were built side by side, it is both, in the order of their ids. HEAD
// comes first if it has merged work that the others lack.
func (d *dependencies) startPoints(ctx context.Context) ([]work, error) {
	head := work{tip: d.locator.head}
	points, err := d.latestUnmerged(ctx)
	if err != nil || len(points) == 0 {
		return []work{head}, err
	}
	lacked := dependencies{locator: d.locator, works: slices.DeleteFunc(slices.Clone(d.works), func(w work) bool { return !w.merged })}
	for _, w := range points {
		if len(lacked.works) == 0 {
			break
		}
		if lacked.works, err = lacked.lacking(ctx, w.tip); err != nil {
			return nil, err
		}
	}
	if len(lacked.works) > 0 {
		points = slices.Insert(points, 0, head)
	}
	return points, nil
}

// latestUnmerged returns the unmerged works that no other unmerged work contains, sorted by task.
func (d *dependencies) latestUnmerged(ctx context.Context) ([]work, error) {
	b := d.locator.branches
	works := slices.DeleteFunc(slices.Clone(d.works), func(w work) bool { return w.merged })
	if len(works) < 2 {
		return works, nil
	}
	slices.SortFunc(works, func(a, b work) int { return strings.Compare(a.task, b.task) })
	// One call drops the ancestors. Few works are then left to compare by their content.
	args := []string{"--independent"}
	for _, w := range works {
		args = append(args, w.tip)
	}
	independent, err := b.git.History().MergeBase(ctx, args...)
	if err != nil {
		return nil, err
	}
	works = slices.DeleteFunc(works, func(w work) bool { return !strings.Contains(independent, w.tip) })
	for at := range slices.Backward(works) {
		for other := range works {
			if other == at {
				continue
			}
			if contained, err := d.contains(ctx, works[other].tip, works[at].tip); err != nil {
				return nil, err
			} else if contained {
				works = slices.Delete(works, at, at+1)
				break
			}
		}
	}
	return works, nil
}

// contains reports whether commit has the work at tip, so that the two need no merge. A branch that
// renames a file seems to contain one that deletes it. So a merge is tried if the work deletes any file.
func (d *dependencies) contains(ctx context.Context, commit, tip string) (bool, error) {
	b := d.locator.branches
	if found, err := b.landed(ctx, commit, tip); !found || err != nil {
		return false, err
	}
	fork, err := b.git.History().MergeBase(ctx, commit, tip)
	if err != nil {
		return false, err
	}
	steps, err := b.git.History().Changes(ctx, tip+" "+fork+"\n", "--diff-filter=D")
	if err != nil || len(steps) == 0 {
		return err == nil, err
	}
	trial := b.git.TryMerges(ctx, b.own.repo, [][2]string{{commit, tip}})[0]
	// If the trial fails, both works stay. The join then fails in the same way, and gives the cause.
	return trial.Tree != "", ctx.Err()
}

// check fails if the task's branch, which is at tip, lacks any of the works.
func (d *dependencies) check(ctx context.Context, tip string) error {
	if len(d.works) == 0 {
		return nil
	}
	lacks, err := d.lacking(ctx, tip)
	if err != nil || len(lacks) == 0 {
		return err
	}
	own := d.locator.branches.own
	var tasks, steps []string
	for _, w := range lacks {
		source := w.source()
		if w.merged {
			source = fmt.Sprintf("%.12s", d.locator.head)
		}
		tasks = append(tasks, w.task)
		if step := "git -C " + ui.Word(own.top) + " merge " + source; !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return finding.Finding{
		Code:    finding.DependenciesDiverge,
		Problem: fmt.Sprintf("%s was begun without the work of %s, on which it depends", own.branch(), ui.Some(tasks, 5)),
		Next:    "run: " + strings.Join(steps, " && ") + "; then launch again",
	}
}
