//go:build integration

package beads

import (
	"strings"
	"testing"
)

func TestDependsOnFollowsChainsParentsAndChildren(t *testing.T) {
	t.Parallel()
	const closed = `,"status":"closed"`
	p := newProject(t,
		`t-first "status":"closed"`, edge("t-done", blocks, "t-first")+closed, edge("t-part", parentChild, "t-done")+closed,
		edge("t-epic", blocks, "t-done"), edge("t-sibling", parentChild, "t-epic")+closed, edge("t-task", parentChild, "t-epic"),
		edge("t-kin", "related", "t-done"),
	)
	for id, want := range map[string]string{"t-task": "t-done t-first t-part", "t-kin": ""} {
		task, err := p.Task(t.Context(), id)
		check(t, err)
		if got := strings.Join(task.DependsOn, " "); got != want {
			t.Errorf("%s depends on %q, want %q", id, got, want)
		}
	}
}
