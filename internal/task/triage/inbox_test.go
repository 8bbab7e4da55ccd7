package triage_test

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/run/report"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
)

func TestInbox(t *testing.T) {
	approve, done, blocked := report.Report{Kind: report.Approve}, report.Report{Kind: report.Done}, report.Report{Kind: report.Blocked}
	about := func(task string) report.Report { r := defect("a"); r.Defect.About = task; return r }
	sameKey := proposal("a")
	sameKey.Proposal.Title = "other"
	var many []report.Report
	for n := range triage.MaxEntries + 1 {
		many = append(many, defect(fmt.Sprint(n)))
	}
	reviewer := func(*triage.Inbox) {}
	writer := func(b *triage.Inbox) { b.Reviewer = false }
	diagnosis := func(b *triage.Inbox) { b.Reviewer, b.Diagnosis = false, true }
	several := func(b *triage.Inbox) { b.Saw = append(b.Saw, task.Work{Series: "t-more"}) }
	type sent = []report.Report
	// Only the last report may be refused.
	for name, c := range map[string]struct {
		who      func(*triage.Inbox)
		reports  sent
		refusal  string
		approved bool
		entries  int
	}{
		"approval":             {reviewer, sent{approve, proposal("a"), done}, "", true, 1},
		"a writer's approval":  {writer, sent{done, approve}, "only a reviewer", false, 0},
		"a writer's finding":   {writer, sent{proposal("a"), defect("a")}, "only a reviewer", false, 1},
		"done alone":           {reviewer, sent{proposal("a"), done}, "no verdict", false, 1},
		"done without a task":  {func(b *triage.Inbox) { b.Task = "" }, sent{done}, "", false, 0},
		"finding afterwards":   {reviewer, sent{approve, defect("a"), done}, "", false, 1},
		"approval afterwards":  {reviewer, sent{defect("a"), approve}, "cannot approve", false, 1},
		"blocked afterwards":   {reviewer, sent{approve, blocked, done}, "no verdict", false, 0},
		"sent again":           {reviewer, sent{defect("a"), proposal("a"), defect("a"), proposal("a")}, "", false, 2},
		"too many":             {reviewer, many, "may report 50", false, triage.MaxEntries},
		"whose work":           {several, sent{about("t-more"), defect("b")}, "t-code, t-more", false, 1},
		"work that it lacks":   {reviewer, sent{about("t-code"), about("t-ci")}, "--about", false, 1},
		"a key twice":          {writer, sent{proposal("a"), sameKey}, "has the key", false, 1},
		"a later key":          {writer, sent{proposal("a"), proposal("b", "a", "t-ci"), proposal("c", "d")}, "neither the --key", false, 2},
		"its own epic":         {writer, sent{proposal("a", "t-review"), proposal("b", "t-goal")}, "wait for it in turn", false, 1},
		"a second fix":         {diagnosis, sent{proposal("a"), proposal("a"), proposal("b")}, "one fix", false, 1},
		"a fix with an order":  {diagnosis, sent{proposal("a", "t-ci")}, "leave out", false, 0},
		"a journal that fails": {func(b *triage.Inbox) { b.Keep = func(report.Entry) error { return errCrash } }, sent{defect("a")}, "not kept", false, 0},
	} {
		b := goal(t).inbox("t-review", "r1")
		c.who(b)
		var err error
		for _, r := range c.reports {
			check(t, err)
			err = b.Admit(r)
		}
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) || b.Approved != c.approved || len(b.Entries) != c.entries {
			t.Errorf("%s: got %v, approved %t, %d entries", name, err, b.Approved, len(b.Entries))
		}
	}
}

func TestAProposalOutlivesWhatItWasToWaitFor(t *testing.T) {
	m := goal(t)
	b := m.inbox("t-review", "r1")
	check(t, b.Admit(proposal("a", "t-ci", "t-code")))
	m.Delete("t-ci")
	check(t, triage.File(t.Context(), m, "t-review", "reviewer", "r1", b.Entries))
	m.shows("a: deferred in [goal] after [code]")
	want(t, "it says so", strings.Contains(m.newest().Description, "wait for t-ci"), true)
}
