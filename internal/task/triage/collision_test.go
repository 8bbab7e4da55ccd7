package triage_test

import (
	"strings"
	"testing"

	"agentflow/internal/task"
	"agentflow/internal/task/triage"
)

func TestAFindingIsNotTakenForAnotherTaskWithItsID(t *testing.T) {
	for link, same := range map[task.Link]bool{
		{Kind: task.Finding, Origin: "t-review", Run: "r1"}:  true,
		{Kind: task.Finding, Origin: "t-review", Run: "r0"}:  false,
		{Kind: task.Finding, Origin: "t-code", Run: "r1"}:    false,
		{Kind: task.Proposal, Origin: "t-review", Run: "r1"}: false,
		{}: false,
	} {
		m := goal(t)
		b := m.inbox("t-review", "r1")
		check(t, b.Admit(defect("a")))
		_, err := m.Create(t.Context(), "lead", task.Draft{ID: b.Entries[0].ID, Title: "earlier", Link: link})
		check(t, err)
		err = triage.File(t.Context(), m, "t-review", "reviewer", "r1", b.Entries)
		if (err == nil) != same || !same && !strings.Contains(err.Error(), "already has the id "+b.Entries[0].ID) {
			t.Errorf("%+v: got %v", link, err)
		}
	}
}
