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

// startPoint returns the commit to start from. That is HEAD if every work is merged, and otherwise
// the unmerged work that contains all the others. For example, a task depends on A and B, and B
// was built on A: it starts from B. If A and B were built side by side, a person must merge them
// first.
func (d *dependencies) startPoint(ctx context.Context) (work, error) {
	var unmerged, steps, merged []string
	for _, w := range d.works {
		if w.merged {
			merged = append(merged, w.task)
			continue
		}
		if lacks, err := d.lacking(ctx, w.tip); err != nil || len(lacks) == 0 {
			return w, err
		}
		unmerged, steps = append(unmerged, w.branch()), append(steps, "git merge "+w.source())
	}
	if len(unmerged) == 0 {
		return work{tip: d.locator.head}, nil
	}
	problem := fmt.Sprintf("%s depends on work that has diverged: %s, not merged", d.locator.branches.own.name, strings.Join(unmerged, " and "))
	if len(merged) > 0 {
		problem += ", and " + ui.Some(merged, 5) + ", merged"
	}
	return work{}, finding.Finding{
		Code: finding.DependenciesDiverge, Problem: problem + "; no one commit holds all of it",
		Next: "review it and, in your checkout, run: " + strings.Join(steps, " && ") + "; then launch again",
	}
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
