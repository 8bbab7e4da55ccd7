//go:build integration

package memtracker_test

import (
	"cmp"
	"encoding/json"
	"testing"

	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workflow/beads"
)

func TestContractOnBD(t *testing.T) {
	runContract(t, func(seed []task.Task) tracker {
		dir := t.TempDir()
		var rows []string
		for _, i := range seed {
			rows = append(rows, importRow(t, i))
		}
		testenv.Store(t, dir)
		testenv.AddTasks(t, dir, rows...)
		return beads.Open(dir)
	})
}

// importRow returns a task as testenv.AddTasks takes it. It has only the fields that the contract's seeds use.
func importRow(t *testing.T, i task.Task) string {
	var edges []map[string]string
	for kind, others := range map[string][]string{"parent-child": i.Parents, "blocks": i.After, "related": i.Related} {
		for _, other := range others {
			edges = append(edges, map[string]string{"issue_id": i.ID, "depends_on_id": other, "type": kind})
		}
	}
	fields := map[string]any{
		"title": i.Title, "status": cmp.Or(i.Status, task.Open), "issue_type": cmp.Or(i.Type, "task"), "assignee": i.Assignee,
		"close_reason": i.CloseReason, "labels": i.Labels, "is_template": i.Template, "dependencies": edges,
	}
	if i.Metadata != nil {
		fields["metadata"] = i.Metadata
	}
	if !i.Updated.IsZero() {
		fields["updated_at"] = i.Updated.UTC()
	}
	if !i.DeferUntil.IsZero() {
		fields["defer_until"] = i.DeferUntil
	}
	object, err := json.Marshal(fields)
	check(t, err)
	return i.ID + " " + string(object[1:len(object)-1])
}
