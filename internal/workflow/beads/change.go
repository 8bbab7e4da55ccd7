package beads

import (
	"context"
	"encoding/json"
	"errors"

	"agentflow/internal/base/hosttool"
	"agentflow/internal/task"
)

// Update makes a change in one write, provided that the task's status and
// assignee are still those in i. Otherwise it returns task.ErrStale.
func (t *Tracker) Update(ctx context.Context, actor string, i task.Task, c task.Change) error {
	if err := errors.Join(ctx.Err(), t.bd.checkVersion(ctx)); err != nil {
		return err
	}
	args := []string{"update", "--actor=" + actor, "--if-assignee=" + i.Assignee, "--if-status=" + string(i.Status)}
	if c.Status != "" {
		args = append(args, "--status="+string(c.Status))
	}
	if c.Type != "" {
		args = append(args, "--type="+c.Type)
	}
	if c.Description != "" {
		args = append(args, "--body-file=-")
	}
	if c.Assignee != nil {
		args = append(args, "--assignee="+*c.Assignee)
	}
	if c.Metadata != nil {
		data, err := json.Marshal(c.Metadata)
		if err != nil {
			return err
		}
		args = append(args, "--metadata="+string(data))
	}
	err := t.bd.call(context.WithoutCancel(ctx), new([]issue), text(c.Description), append(args, "--", i.ID)...)
	if hosttool.Status(err) == guardMismatch {
		return task.ErrStale
	}
	return err
}

// Comment adds a comment, whoever holds the task.
func (t *Tracker) Comment(ctx context.Context, actor, id, comment string) error {
	return t.bd.addComment(context.WithoutCancel(ctx), id, task.Comment{Author: actor, Text: text(comment)})
}

// CloseTask closes a task that no run has claimed. It does nothing to a closed task. bd refuses if the
// task has open blockers or children, or is assigned to someone other than actor.
func (t *Tracker) CloseTask(ctx context.Context, actor, id, reason string) error {
	return t.bd.call(context.WithoutCancel(ctx), new([]issue), text(reason), "close", "--actor="+actor, "--reason-file=-", "--", id)
}

// Wait makes id wait for blocker. It is safe to repeat.
func (t *Tracker) Wait(ctx context.Context, actor, id, blocker string) error {
	return t.bd.call(context.WithoutCancel(ctx), new(struct{}), "", "dep", "add", "--actor="+actor, "--", id, blocker)
}

// Dismiss closes a finding or a proposal that has been decided, whatever it
// waits for. It does nothing to a closed one.
func (t *Tracker) Dismiss(ctx context.Context, actor, id, reason string) error {
	return t.bd.call(context.WithoutCancel(ctx), new([]issue), text(reason), "close", "--actor="+actor, "--force", "--reason-file=-", "--", id)
}
