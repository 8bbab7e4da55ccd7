package triage_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"agentflow/internal/task"
)

// longID returns the id that releases before the short ids gave a task.
func longID(origin string, kind task.Kind, key ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", origin, key))
	return fmt.Sprintf("t-%s%x", kind, sum[:5])
}

func TestADecisionThatAnEarlierReleaseBeganCreatesNothingTwice(t *testing.T) {
	m := goal(t)
	f := m.findings("t-review", "a", "b", "c")
	for _, d := range []task.Draft{
		{ID: longID(f[0], task.Correction), Title: "old correction", Link: task.Link{Kind: task.Correction, Origin: f[0], Series: "t-code"}},
		{ID: longID("t-review", task.Recheck, "r1", "t-code"), Title: "old recheck", Link: task.Link{Kind: task.Recheck, Origin: "t-review", Series: "t-code"}},
		{ID: longID(f[2], task.Later), Title: "old later", Link: task.Link{Kind: task.Later, Origin: f[2]}},
	} {
		_, err := m.Create(t.Context(), "lead", d)
		check(t, err)
	}
	before := len(m.all())
	check(t, m.decide(task.Accept, "", f[0], f[1]))
	check(t, m.decide(task.Defer, "", f[2]))
	want(t, "new tasks", len(m.all())-before, 1)
	m.shows("old recheck: open in [] after [Correct: b old correction]", "ci: open in [goal] after [old recheck review]")
}

func TestAFixThatAnEarlierReleaseFiledKeepsItsID(t *testing.T) {
	m := goal(t)
	fixID := func() string {
		b := m.inbox("t-ci", "r2")
		b.Reviewer, b.Diagnosis = false, true
		check(t, b.Admit(proposal("fix")))
		return b.Entries[0].ID
	}
	want(t, "a new fix", fixID(), task.DerivedID("t-ci", task.Fix))
	m.Add(task.Task{ID: longID("t-ci", task.Fix)})
	want(t, "an old fix", fixID(), longID("t-ci", task.Fix))
}
