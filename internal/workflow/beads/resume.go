package beads

import (
	"context"

	"agentflow/launcher"
)

// Store returns the Beads folder in use.
func (t *Tracker) Store() (string, error) {
	cmd, err := t.command()
	return cmd.Dir, err
}

// Resume reads the task, and makes whichever of Finish's two writes are missing.
func (t *Tracker) Resume(ctx context.Context, c launcher.Claim, o launcher.Outcome) error {
	if err := t.checkVersion(ctx); err != nil {
		return err
	}
	i, err := t.read(ctx, c.Task.ID)
	switch {
	case isNotFound(err):
		return launcher.ErrClaimLost
	case err != nil:
		return err
	case i.heldBy(c):
		return t.Finish(ctx, c, o)
	case !i.shows(c, o):
		return launcher.ErrClaimLost
	case i.hasRemark(text(o.Comment)):
		return nil
	}
	return t.comment(context.WithoutCancel(ctx), c, o)
}

// shows reports whether the task is as this claim's outcome left it.
func (i issue) shows(c launcher.Claim, o launcher.Outcome) bool {
	if o.Status == launcher.StatusClosed {
		return i.Status == o.Status && i.Assignee == c.Actor && i.CloseReason == text(o.Reason)
	}
	s, ok := i.state()
	return ok && i.Status == o.Status && i.Assignee == c.Task.Assignee && s.Run == c.Run && s.Attempts == o.Attempts
}
