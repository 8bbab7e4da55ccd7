package memtracker_test

import (
	"testing"

	"agentflow/internal/task"
	"agentflow/internal/testkit/memtracker"
)

func TestAFailedCallWritesNothingAndALostAnswerDoes(t *testing.T) {
	m := memtracker.New(task.Task{ID: "t-1"})
	m.Fail("Claim")
	wantError(t, "the failed call", m.Claim(t.Context(), claimOn("t-1")), memtracker.ErrDown)
	want(t, "after it", show(t, m, "t-1").Status, task.Open)

	m.Intercept(func(_ string, call func() error) error {
		check(t, call())
		return memtracker.ErrDown
	})
	wantError(t, "the lost answer", m.Claim(t.Context(), claimOn("t-1")), memtracker.ErrDown)
	want(t, "after it", m.Get("t-1").Status, task.InProgress)
}

func TestAnEditLeavesEarlierReadsAloneAndSurvivesAWrite(t *testing.T) {
	m := memtracker.New(task.Task{ID: "t-1", Labels: ids("old"), Link: task.Link{Kind: task.Fix}})
	before := m.Get("t-1")
	m.Edit("t-1", func(i *task.Task) { i.Labels[0], i.Evidence.Run = "new", "r1" })
	check(t, m.Update(t.Context(), "lead", before, task.Change{Metadata: map[string]any{"other": 1}}))
	after := m.Get("t-1")
	want(t, "the earlier read", before.Labels, ids("old"))
	want(t, "the task", []any{after.Labels[0], after.Link.Kind, after.Evidence.Run}, []any{"new", task.Fix, "r1"})
}
