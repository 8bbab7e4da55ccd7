package beads

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"agentflow/internal/task"
)

// Prefix returns what the store's ids start with, without the hyphen.
func (t *Tracker) Prefix(ctx context.Context) (string, error) {
	var setting struct{ Value string }
	err := t.bd.call(ctx, &setting, "", "config", "get", "issue_prefix")
	if err == nil && setting.Value == "" {
		err = failed("config", nil, errors.New("the store has no issue_prefix"))
	}
	return strings.TrimSuffix(setting.Value, "-"), err
}

// Adopt makes id a child of parent. It is safe to repeat.
func (t *Tracker) Adopt(ctx context.Context, actor, id, parent string) error {
	return t.bd.call(context.WithoutCancel(ctx), new(struct{}), "", "dep", "add", "--actor="+actor, "--type="+parentChild, "--", id, parent)
}

// rowTimeout is the time allowed for each imported row, which takes about 30 ms.
const rowTimeout = time.Second

// Import creates many tasks with one call. bd stores each with its blockers, so
// an import that is cut short makes nothing ready too early.
func (t *Tracker) Import(ctx context.Context, actor string, drafts []task.Draft) error {
	cmd, err := t.bd.command()
	if err != nil {
		return err
	}
	for _, d := range drafts {
		line, err := json.Marshal(importRow(d))
		if err != nil {
			return err
		}
		cmd.Stdin = append(append(cmd.Stdin, line...), '\n')
	}
	cmd.Args, cmd.Timeout = []string{"--json", "import", "--actor=" + actor, "-"}, callTimeout+time.Duration(len(drafts))*rowTimeout
	if out, err := cmd.Output(ctx); err != nil {
		return failed("import", out, err)
	}
	return nil
}

func importRow(d task.Draft) map[string]any {
	var edges []map[string]string
	add := func(kind, on string) {
		edges = append(edges, map[string]string{"issue_id": d.ID, "depends_on_id": on, "type": kind})
	}
	if d.Parent != "" {
		add(parentChild, d.Parent)
	}
	for _, id := range d.After {
		add(blocks, id)
	}
	return map[string]any{
		"id": d.ID, "title": title(d.Title), "description": text(d.Description), "issue_type": d.Type, "status": d.Status,
		"close_reason": d.CloseReason, "priority": d.Priority, "labels": d.Labels, "metadata": d.Metadata, "dependencies": edges,
	}
}
