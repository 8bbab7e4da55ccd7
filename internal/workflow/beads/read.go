package beads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/internal/task"
	"agentflow/internal/workflow"
	"agentflow/launcher"
)

// Task reads the task with exactly this id, for a launch.
func (t *Tracker) Task(ctx context.Context, id string) (launcher.Task, error) {
	if offered, g, ok := t.takeOffered(id); ok {
		return t.launchTask(ctx, g, offered)
	}
	i, g, err := t.bd.readAround(ctx, id)
	if err != nil {
		return launcher.Task{}, err
	}
	found, err := t.launchTask(ctx, g, i.task())
	if err == nil && len(found.Blockers) == 0 {
		found.Blockers, err = t.bd.confirmUnblocked(ctx, g, id)
	}
	return found, err
}

// launchTask is workflow.LaunchTask, followed by CheckStage.
func (t *Tracker) launchTask(ctx context.Context, g *task.Graph, read task.Task) (launcher.Task, error) {
	found, err := workflow.LaunchTask(g, read, time.Now())
	if err == nil {
		err = t.CheckStage(ctx, g, g.WithStage(read))
	}
	return found, err
}

// Show reads the task with exactly this id, and its comments. linked reports
// whether any edge joins the task to another. The labels are as bd has them; see task.Graph.WithStage.
func (t *Tracker) Show(ctx context.Context, id string) (_ task.Task, linked bool, err error) {
	i, err := t.bd.readChecked(ctx, id)
	return i.task(), len(i.Dependencies)+len(i.Dependents) > 0, err
}

// readAround returns an issue and the graph around it. It lists the whole graph only if the issue has
// dependencies or children, or may have inherited a stage.
func (bd *client) readAround(ctx context.Context, id string) (issue, *task.Graph, error) {
	i, err := bd.readChecked(ctx, id)
	if err == nil && i.Status == task.Deferred && !i.DeferUntil.IsZero() && !i.DeferUntil.After(time.Now()) {
		// bd ends a deferral that has run out only when asked what is ready.
		if err = bd.call(ctx, new([]issue), "", "ready", "--limit=1"); err == nil {
			i, err = bd.read(ctx, id)
		}
	}
	hasChild := slices.ContainsFunc(i.Dependents, func(d dependency) bool { return d.Relation == parentChild })
	if err != nil || len(i.Dependencies) == 0 && !hasChild && !i.task().MayInheritStage() {
		return i, i.neighbours(), err
	}
	l, err := bd.list(ctx)
	return i, l.graphWith(i), err
}

// readChecked is like read, but also checks bd's version. Use it for a command's first call.
func (bd *client) readChecked(ctx context.Context, id string) (i issue, err error) {
	err = bd.withVersionCheck(ctx, func() error {
		i, err = bd.read(ctx, id)
		return err
	})
	return i, err
}

// withVersionCheck runs read, and checks bd's version concurrently. If bd is too old, that error
// replaces any error of read.
func (bd *client) withVersionCheck(ctx context.Context, read func() error) error {
	version := make(chan error, 1)
	go func() { version <- bd.checkVersion(ctx) }()
	err := read()
	return cmp.Or(<-version, err)
}

// read returns the issue with exactly this id, its comments and its neighbours.
func (bd *client) read(ctx context.Context, id string) (issue, error) {
	if id == "" || len(id) > 255 || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return issue{}, notFound(id, nil)
	}
	var shown, listed []issue
	showErr := bd.call(ctx, &shown, "", "show", "--include-dependents", "--include-comments", "--id="+id)
	if i, ok := exactly(id, shown); ok && showErr == nil {
		return i, nil
	}
	if hosttool.Status(showErr) < 0 || transient(showErr) {
		return issue{}, showErr
	}
	// `bd show` accepts a partial id, and fails in the same way for a missing task and a broken store.
	// `bd list` does neither, but it splits --id at commas.
	args := []string{"list", "--all", "--limit=0"}
	if !strings.Contains(id, ",") {
		args = append(args, "--id="+id)
	}
	if err := bd.call(ctx, &listed, "", args...); err != nil {
		return issue{}, err
	}
	if _, ok := exactly(id, listed); ok {
		return issue{}, failed("show", nil, errors.Join(fmt.Errorf("it did not return %s, which exists", id), showErr))
	}
	return issue{}, notFound(id, shown)
}

func exactly(id string, issues []issue) (issue, bool) {
	if n := slices.IndexFunc(issues, func(i issue) bool { return i.ID == id }); n >= 0 {
		return issues[n], true
	}
	return issue{}, false
}

func notFound(id string, near []issue) error {
	f := finding.Finding{
		Code:    finding.TaskNotFound,
		Problem: fmt.Sprintf("no task has the id %.255q", id),
		Next:    "give a whole id; `bd ready` lists the tasks that can start",
	}
	if len(near) == 1 {
		f.Next = fmt.Sprintf("give the whole id, if you meant %s", near[0].ID)
	}
	return f
}

func isNotFound(err error) bool {
	f, ok := errors.AsType[finding.Finding](err)
	return ok && f.Code == finding.TaskNotFound
}
