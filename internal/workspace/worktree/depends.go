package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
)

const branchPrefix = "agentflow/"

// A work is what another task has committed.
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

// source is what to merge in order to get the work.
func (w work) source() string {
	if w.fetched {
		return w.tip[:12]
	}
	return ui.Word(w.branch())
}

// branches returns the tip of each task's branch.
func (g git) branches(ctx context.Context) (map[string]string, error) {
	out, err := g.output(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/"+branchPrefix)
	tips := map[string]string{}
	for line := range strings.Lines(out) {
		if tip, task, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " refs/heads/"+branchPrefix); validTask(task) {
			tips[task] = tip
		}
	}
	return tips, err
}

// sibling returns another task's tree, with only its record read.
func (t *Tree) sibling(task string) (*Tree, error) {
	other := t.repo.tree(t.project(), t.prefix, task)
	other.checkout = t.checkout
	return other, other.load()
}

// works returns the commits of those tasks that made any.
func (t *Tree) works(ctx context.Context, tasks []string) (found []work, err error) {
	tips, err := t.checkout.branches(ctx)
	if err != nil {
		return nil, err
	}
	for _, task := range tasks {
		if !validTask(task) || task == t.task() {
			continue
		}
		// A damaged record is for that task's own launch to report. Its branch still counts.
		other, _ := t.sibling(task)
		switch r := other.record; {
		case tips[task] != "" && (tips[task] != r.Base || r.Retired):
			found = append(found, work{task: task, tip: tips[task], onBranch: true})
		case tips[task] == "" && r.valid() && (r.Tip != r.Base || r.Retired):
			found = append(found, work{task: task, tip: r.Tip})
		}
	}
	return found, nil
}

// landed reports whether head holds tip, if only as part of a later task's work
// that was squashed as a whole.
func (t *Tree) landed(ctx context.Context, head, tip string) (bool, error) {
	if found, err := t.checkout.holds(ctx, head, tip); found || err != nil {
		return found, err
	}
	tasks, err := t.tasks(ctx)
	if err != nil {
		return false, err
	}
	works, err := t.works(ctx, slices.DeleteFunc(tasks, func(task string) bool {
		other, _ := t.sibling(task) // Without a record, nothing says that it built on another.
		return other.record.From == ""
	}))
	for _, w := range works {
		// A retired task's commit may have been collected, and then this fails.
		if fork, _ := t.checkout.ask(ctx, "merge-base", tip, w.tip); fork == tip && w.tip != tip {
			if found, err := t.checkout.holds(ctx, head, w.tip); found || err != nil {
				return found, err
			}
		}
	}
	return false, err
}

// findDependencies keeps the works that the task's own must build on.
func (t *Tree) findDependencies(ctx context.Context, o Order) error {
	tasks := slices.Clone(o.DependsOn)
	for _, s := range o.Builds {
		if !slices.Contains(tasks, s.Line) {
			tasks = append(tasks, s.Line)
		}
	}
	if len(tasks) == 0 {
		return nil
	}
	works, err := t.works(ctx, tasks)
	if err == nil {
		works, err = t.withProved(ctx, works, o.Builds)
	}
	if err != nil {
		return err
	}
	// Where nothing is unmerged and the task is new, HEAD will do whatever was retired.
	if t.record.Tip == t.record.Base && !t.record.Ready && !slices.ContainsFunc(works, func(w work) bool { return w.onBranch }) {
		return nil
	}
	for _, w := range works {
		if known, err := t.checkout.commitAt(ctx, w.tip); err != nil {
			return err
		} else if known == "" {
			continue
		}
		if w.merged, err = t.landed(ctx, t.head, w.tip); err != nil {
			return err
		}
		// Unmerged work whose branch a person has deleted was given up.
		if w.merged || w.onBranch {
			t.dependencies = append(t.dependencies, w)
		}
	}
	return nil
}

// lacking returns the dependencies that commit does not hold.
func (t *Tree) lacking(ctx context.Context, commit string) (lacks []work, err error) {
	// What holds HEAD holds all that is merged there.
	fork, err := t.checkout.ask(ctx, "merge-base", commit, t.head)
	for _, w := range t.dependencies {
		if err != nil || w.merged && fork == t.head {
			continue
		}
		var found bool
		found, err = t.landed(ctx, commit, w.tip)
		if !found {
			lacks = append(lacks, w)
		}
	}
	return lacks, err
}

// startPoint returns HEAD, or else the one unmerged dependency that holds all
// the others.
func (t *Tree) startPoint(ctx context.Context) (work, error) {
	var unmerged, steps, merged []string
	for _, w := range t.dependencies {
		if w.merged {
			merged = append(merged, w.task)
			continue
		}
		if lacks, err := t.lacking(ctx, w.tip); err != nil || len(lacks) == 0 {
			return w, err
		}
		unmerged, steps = append(unmerged, w.branch()), append(steps, "git merge "+w.source())
	}
	if len(unmerged) == 0 {
		return work{tip: t.head}, nil
	}
	problem := fmt.Sprintf("%s depends on work that has diverged: %s, not merged", t.task(), strings.Join(unmerged, " and "))
	if len(merged) > 0 {
		problem += ", and " + ui.Some(merged, 5) + ", merged"
	}
	return work{}, finding.Finding{
		Code: finding.DependenciesDiverge, Problem: problem + "; no one commit holds all of it",
		Next: "review it and, in your checkout, run: " + strings.Join(steps, " && ") + "; then launch again",
	}
}

// CheckDependencies refuses a branch that an earlier attempt began without work
// that the task now depends on. It sends a person into the worktree, which must
// therefore have been swept.
func (t *Tree) CheckDependencies(ctx context.Context) error {
	if !t.Reused || len(t.dependencies) == 0 {
		return nil
	}
	lacks, err := t.lacking(ctx, t.record.Tip)
	if err != nil || len(lacks) == 0 {
		return err
	}
	var tasks, steps []string
	for _, w := range lacks {
		source := w.source()
		if w.merged {
			source = fmt.Sprintf("%.12s", t.head)
		}
		tasks = append(tasks, w.task)
		if step := "git -C " + ui.Word(t.Top) + " merge " + source; !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return finding.Finding{
		Code:    finding.DependenciesDiverge,
		Problem: fmt.Sprintf("%s was begun without the work of %s, on which it depends", t.Branch, ui.Some(tasks, 5)),
		Next:    "run: " + strings.Join(steps, " && ") + "; then launch again",
	}
}

// findInherited lists the files as they were before the unmerged work in Base.
func (t *Tree) findInherited(ctx context.Context) error {
	t.From, t.fork = t.record.From, t.base
	if t.From == "" && len(t.dependencies) == 0 && t.record.Proved == "" {
		return nil
	}
	fork, err := t.checkout.ask(ctx, "merge-base", t.Base, t.head)
	if err == nil && fork != "" && fork != t.Base {
		t.fork, err = t.checkout.listing(ctx, fork)
	}
	return err
}
