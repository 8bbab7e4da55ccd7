package beads

import "context"

// Dismiss closes a finding or a proposal that has been decided, whatever it
// waits for, and does nothing to a closed one.
func (t *Tracker) Dismiss(ctx context.Context, actor, id, reason string) error {
	return t.call(context.WithoutCancel(ctx), new([]issue), text(reason), "close", "--actor="+actor, "--force", "--reason-file=-", "--", id)
}
