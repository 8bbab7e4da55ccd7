package beads

import (
	"context"

	"agentflow/internal/flow"
)

// Ready lists the descendants of root that bd offers as work. It is empty for a
// root that does not exist, and includes items with open children.
func (t *Tracker) Ready(ctx context.Context, root string) ([]flow.Item, error) {
	return t.items(ctx, "ready", "--limit=0", "--brief", "--parent="+root)
}
