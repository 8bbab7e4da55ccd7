package beads

import (
	"context"
	"slices"

	"agentflow/internal/task"
	"agentflow/launcher"
)

// addComment adds a comment once. If bd's answer is lost, it looks for the comment before it writes again.
func (bd *client) addComment(ctx context.Context, id string, r task.Comment) error {
	sent := false
	same := func(c task.Comment) bool { return c.Author == r.Author && c.Text == r.Text }
	return bd.retry(ctx, func() error {
		if sent {
			if i, err := bd.read(ctx, id); err != nil || slices.ContainsFunc(i.Comments, same) {
				return err
			}
		}
		err := bd.callOnce(ctx, new(struct{}), r.Text, "comments", "add", "--actor="+r.Author, "--file=/dev/stdin", "--", id)
		sent = err != nil && !unsent(err)
		return err
	})
}

// Checkpoint adds the comment, unless the task has it. bd cannot guard a
// comment, so the claim is read just before.
func (t *Tracker) Checkpoint(ctx context.Context, c launcher.Claim, comment string) error {
	i, err := t.bd.read(ctx, c.Task.ID)
	comment = text(comment)
	switch {
	case isNotFound(err), err == nil && !i.heldBy(c):
		return launcher.ErrClaimLost
	case err != nil, i.task().HasComment(comment):
		return err
	}
	return t.bd.addComment(ctx, c.Task.ID, task.Comment{Author: c.Actor, Text: comment})
}
