package ciwatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// errMoved means that the head moved while its checks were read.
var errMoved = errors.New("the pull request's head moved")

// look reads the graph and GitHub once, and records the result on the CI task.
func (w *Watcher) look(ctx context.Context) (task.CI, error) {
	graph, err := w.Tasks.Graph(ctx)
	if err != nil {
		return task.CI{}, err
	}
	t, err := findTask(graph, w.Task, w.Writer)
	if err != nil {
		return task.CI{}, err
	}
	if err := w.Tasks.CheckStage(ctx, graph, t.Task); err != nil {
		return task.CI{}, err
	}
	if t, err = w.storeRequire(ctx, t); err != nil {
		return task.CI{}, err
	}
	var s snapshot
	if s.pull, err = w.GitHub.pull(ctx, w.PR); err != nil {
		return task.CI{}, err
	}
	switch old := t.stored; {
	case t.Status == task.Closed && s.head != old.Head:
		// The head has moved, so reopen the task at once, even if the new head's checks cannot be
		// read.
		ci := w.unjudged(t, s)
		ci.State, ci.Reason = task.CIPending, "the head moved to "+short(s.head)
		_, err := w.record(ctx, t, ci)
		return ci, cmp.Or(err, errMoved)
	case s.merged && t.passedOn(s.head) && old.Work == t.series.Work.Commit:
		// Keep the stored pass. GitHub expires old checks, and a merged pull request cannot change.
		old.Merged = true
		return w.record(ctx, t, old)
	}
	return w.lookAtChecks(ctx, t, s)
}

// storeRequire adds the names of --require to the task's record, and drops those of --forget. It comes
// before GitHub is asked, so that an error there cannot lose a name. It returns the task as it then is.
func (w *Watcher) storeRequire(ctx context.Context, t ciTask) (ciTask, error) {
	before := slices.Compact(slices.Sorted(slices.Values(t.stored.Require)))
	names := slices.DeleteFunc(slices.Concat(before, w.Require), func(name string) bool { return slices.Contains(w.Forget, name) })
	if names = slices.Compact(slices.Sorted(slices.Values(names))); slices.Equal(names, before) {
		return t, nil
	}
	t.stored.Version, t.stored.Require = task.CIVersion, names
	change := task.Change{}
	if t.Status == task.Closed && slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(before, name) }) {
		t.stored.State, t.stored.Reason = task.CIPending, "more checks are required than at the earlier pass"
		change.Status = task.Open
	}
	change.Metadata = map[string]any{task.CIKey: t.stored}
	err := w.Tasks.Update(ctx, actor, t.Task, change)
	if t.Status = cmp.Or(change.Status, t.Status); err == nil && change.Status != "" {
		err = w.Tasks.Comment(ctx, actor, t.ID, comment(t.stored, true))
	}
	return t, err
}

func (w *Watcher) lookAtChecks(ctx context.Context, t ciTask, s snapshot) (_ task.CI, err error) {
	if s, err = w.GitHub.snapshot(ctx, s.pull); err != nil {
		return task.CI{}, err
	}
	ci, err := w.assess(ctx, t, s)
	if err != nil {
		return ci, err
	}
	if again, err := w.GitHub.pull(ctx, w.PR); err != nil {
		return ci, err
	} else if again.head != s.head || again.base != s.base || again.closed != s.closed {
		return ci, errMoved
	}
	if ci.State == task.CIFailed {
		d, err := w.diagnose(ctx, t, s)
		if err != nil {
			return ci, err
		}
		ci.Diagnosis, ci.Next = d.ID, afterFailure(t, d, ci)
	}
	return w.record(ctx, t, ci)
}

func (w *Watcher) unjudged(t ciTask, s snapshot) task.CI {
	return task.CI{
		Version: task.CIVersion, Repo: w.Repo, PR: w.PR, URL: s.url, Head: s.head, Merged: s.merged, Series: t.series.ID, Work: t.series.Work.Commit,
		Require: t.stored.Require, Failing: w.GitHub.names(s.with(failed)), Seen: s.digest(), Since: time.Now().UTC(),
	}
}

// assess works out the CI task's state from the checks, the pull request and the graph.
func (w *Watcher) assess(ctx context.Context, t ciTask, s snapshot) (task.CI, error) {
	ci := w.unjudged(t, s)
	if work, err := w.WorkIn(ctx, s.head); err != nil {
		return ci, err
	} else if work != s.head {
		ci.BelowHead = work
	}
	same := ci.Seen == t.stored.Seen
	if same {
		ci.Since = t.stored.Since
	}
	// The checks are settled once they have not changed for w.Settle. The watcher's own clock is used
	// too, in case GitHub's times are missing or ahead.
	settled := max(s.quiet(), time.Since(ci.Since)) >= w.Settle || same && t.stored.State == task.CIPassed
	v := w.GitHub.judge(s, ci.Require, settled)
	giveUp := "close the task with: agentflow beads except " + ui.Word(t.ID) + " --reason TEXT"
	switch {
	case s.closed && !s.merged:
		v = assessment{task.CIBlocked, "the pull request was closed without a merge", "reopen it, watch another, or " + giveUp}
	case s.merged && v.state != task.CIPassed && w.GitHub.judge(s, ci.Require, true).state != task.CIPassed:
		v = assessment{task.CIBlocked, "the pull request was merged without a pass: " + v.reason, "watch again when the checks have passed, or " + giveUp}
	case v.state == task.CIPassed:
		obstacle, err := w.obstacle(ctx, t, s.head)
		if err != nil {
			return ci, err
		}
		if obstacle.state != "" {
			v = obstacle
		}
	}
	ci.State, ci.Reason, ci.Next = v.state, v.reason, v.next
	return ci, nil
}

// record stores ci on the task if it has changed. It closes the task for a pass, and reopens it for
// any other state.
func (w *Watcher) record(ctx context.Context, t ciTask, ci task.CI) (task.CI, error) {
	passed := ci.State == task.CIPassed
	stands := passed && t.passedOn(ci.Head)
	change := task.Change{Metadata: map[string]any{task.CIKey: ci}}
	if t.Status == task.Closed && !stands {
		change.Status = task.Open
	}
	if passed && t.Assignee != "" {
		change.Assignee = new("") // bd lets nobody else close a task that has an assignee.
	}
	if change.Status != "" || change.Assignee != nil || !reflect.DeepEqual(ci, t.stored) {
		if err := w.Tasks.Update(ctx, actor, t.Task, change); err != nil {
			return ci, err
		}
	}
	if change.Status != "" || ci.State != t.stored.State || ci.Head != t.stored.Head {
		if err := w.Tasks.Comment(ctx, actor, t.ID, comment(ci, change.Status != "")); err != nil {
			return ci, err
		}
	}
	if !passed {
		return ci, nil
	}
	if !stands {
		if err := w.Tasks.CloseTask(ctx, actor, t.ID, closeReason(ci)); err != nil {
			return ci, err
		}
	}
	if left := append(w.withdraw(ctx, t, ci.Head), t.unfinished()...); len(left) > 0 {
		ci.Next = "finish or close what is still open: " + ui.Some(left, 5)
	}
	return ci, nil
}

func comment(ci task.CI, reopened bool) string {
	text := fmt.Sprintf("CI %s for %s#%d at %s.", ci.State, ci.Repo, ci.PR, ci.Head)
	if reopened {
		text = "Reopened, since the earlier pass is out of date. " + text
	}
	if ci.Diagnosis != "" {
		text += " The diagnosis is " + ci.Diagnosis + "."
	}
	return text + "\n\n    " + ui.Line(ci.Reason)
}

func closeReason(ci task.CI) string {
	risks := "none known"
	if !ci.HeadIs(ci.Work) {
		risks = "the head has commits after the proved work, " + ci.Work
	}
	return fmt.Sprintf("%s%s of %s#%d; Risks: %s", passedReason, ci.Head, ci.Repo, ci.PR, risks)
}
