package triage_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/task"
	"agentflow/internal/task/triage"
)

var errCrash = errors.New("crash")

func TestAcceptedFindingsShareARecheck(t *testing.T) {
	m := goal(t)
	f := m.findings("t-review", "a", "b", "c")
	want(t, "listed", m.listed("t-goal"), "a b c")
	want(t, "listed elsewhere", m.listed("t-ci"), "")
	check(t, m.decide(task.Accept, "", f[0]))
	check(t, m.decide(task.Accept, "", f[1]))
	m.shows("review: blocked in [goal] after [code]")
	check(t, m.decide(task.Defer, "", f[2]))
	m.shows("review: closed in [goal] after [code]", "Correct: a: open in [goal] after []", "Correct: b: open in [goal] after [Correct: a]",
		"Recheck: code: open in [goal] after [Correct: a Correct: b a b c]", "ci: open in [goal] after [Recheck: code review]", "c: deferred in [] after []")
	c, r := m.Get(task.DerivedID(f[0], task.Correction)), m.Get(triage.RecheckID(m.Snapshot(), m.Get(f[0])))
	want(t, "correction", fmt.Sprintf("%s %s %s %s", c.Assignee, c.Series(), c.Labels, c.Metadata["owns"]), `writer t-code [needs:go] ["src"]`)
	want(t, "recheck", fmt.Sprintf("%q %s %s %d", r.Assignee, r.Stage(), r.Link.FirstCall, r.Link.FirstCallUntil.Unix()), `"" review reviewer 99`)
	want(t, "listed", m.listed(""), "")
}

// neverReleasedEarly fails if the review closes, with an accepted finding, before ci waits for its correction.
func (m *project) neverReleasedEarly() {
	m.always = func(g *task.Graph) {
		for _, f := range g.Findings("t-review") {
			if d, _ := f.Decision(); d.Choice == task.Accept && f.Status == task.Closed && !g.OrderedAfter("t-ci", task.DerivedID(f.ID, task.Correction)) {
				m.t.Fatalf("%s closed early:\n%s", f.Title, m.picture())
			}
		}
	}
}

func TestADecisionIsResumedAfterACrashAtAnyStep(t *testing.T) {
	for name, c := range map[string]struct {
		choice task.Choice
		of     string
		setUp  func(m *project) string
	}{
		"accept":    {task.Accept, "", func(m *project) string { return m.findings("t-review", "a")[0] }},
		"defer":     {task.Defer, "", func(m *project) string { return m.findings("t-review", "a")[0] }},
		"reject":    {task.Reject, "", func(m *project) string { return m.findings("t-review", "a")[0] }},
		"duplicate": {task.Duplicate, "t-ci", func(m *project) string { return m.report("t-code", "r1", proposal("a"), proposal("b", "a"))[0] }},
		"a plan":    {task.Accept, "", func(m *project) string { m.report("t-code", "r1", proposal("a"), proposal("b", "a")); return "t-code" }},
		"no plan":   {task.Defer, "", func(m *project) string { m.report("t-code", "r1", proposal("a"), proposal("b", "a")); return "t-code" }},
	} {
		t.Run(name, func(t *testing.T) {
			whole := goal(t)
			check(t, whole.decide(c.choice, c.of, c.setUp(whole)))
			for step, reached := 0, true; reached; step++ {
				m := goal(t)
				id := c.setUp(m)
				m.neverReleasedEarly()
				crashed := m.at(step, func() error { return errCrash })
				err := m.decide(c.choice, c.of, id)
				reached, m.before = *crashed, nil
				want(t, "it failed", err != nil, reached)
				if m.picture() != whole.picture() && m.listed("") == whole.listed("") {
					t.Fatalf("the list hides a crash at step %d:\n%s", step, m.picture())
				}
				check(t, m.decide(c.choice, c.of, id))
				want(t, fmt.Sprint("after a crash at step ", step), m.picture(), whole.picture())
			}
		})
	}
}

func TestOfTwoDecisionsAtOnceOneWins(t *testing.T) {
	winners := map[bool]bool{}
	for step, reached := 0, true; reached; step++ {
		m := goal(t)
		id := m.findings("t-review", "a")[0]
		var theirs error
		raced := m.at(step, func() error { theirs = m.decide(task.Reject, "", id); return nil })
		ours := m.decide(task.Accept, "", id)
		reached = *raced
		if reached {
			want(t, "one wins", (ours == nil) != (theirs == nil), true)
			refused(t, errors.Join(ours, theirs), "decided-already", "by lead")
			_, corrected := m.Snapshot().Get(task.DerivedID(id, task.Correction))
			want(t, "there is a correction", corrected, ours == nil)
			winners[ours == nil] = true
		}
	}
	want(t, "each won at some step", len(winners), 2)
}

func TestAcceptingAtOnce(t *testing.T) {
	for _, other := range []int{0, 1} {
		for step, reached := 0, true; reached; step++ {
			m := goal(t)
			f := m.findings("t-review", "a", "b")
			m.neverReleasedEarly()
			raced := m.at(step, func() error { return m.decide(task.Accept, "", f[other]) })
			check(t, m.decide(task.Accept, "", f[0]))
			reached, m.before = *raced, nil
			if other == 0 || !reached {
				check(t, m.decide(task.Accept, "", f[1]))
			}
			a, b := task.DerivedID(f[0], task.Correction), task.DerivedID(f[1], task.Correction)
			want(t, "items", len(m.all()), 9)
			want(t, "the corrections are in an order", m.Snapshot().OrderedAfter(a, b) != m.Snapshot().OrderedAfter(b, a), true)
			m.shows("review: closed in [goal] after [code]")
		}
	}
}

func TestWhatBecomesOfAReview(t *testing.T) {
	cutShort := func(m *project, _ []string) {
		m.Edit("t-review", func(i *task.Task) { i.Evidence.Verdict = "" })
	}
	for name, c := range map[string]struct {
		change        func(m *project, findings []string)
		first, second task.Choice
		status        task.Status
		stands        bool
	}{
		"dismissed":               {nil, task.Reject, task.Duplicate, task.Closed, true},
		"deferred":                {nil, task.Defer, task.Reject, task.Closed, true},
		"accepted":                {nil, task.Accept, task.Duplicate, task.Closed, false},
		"undecided":               {nil, "", task.Duplicate, task.Blocked, false},
		"cut short":               {cutShort, task.Reject, task.Reject, task.Open, false},
		"cut short, and accepted": {cutShort, task.Accept, task.Reject, task.Closed, false},
		"one closed by hand":      {func(m *project, f []string) { m.setStatus(f[0], task.Closed) }, "", task.Reject, task.Open, false},
		"cut short before other work": {func(m *project, f []string) {
			cutShort(m, f)
			m.Edit("t-review", func(i *task.Task) { i.After = append(i.After, "t-more") })
			m.Add(task.Task{ID: "t-more", Status: task.Closed})
		}, task.Accept, task.Reject, task.Open, false},
		"the work was reopened": {func(m *project, _ []string) { m.setStatus("t-code", task.Open) }, task.Reject, task.Reject, task.Open, false},
	} {
		m := goal(t)
		f := m.findings("t-review", "a", "b")
		if c.change != nil {
			c.change(m, f)
		}
		if c.first != "" {
			check(t, m.decide(c.first, "", f[0]))
		}
		check(t, m.decide(c.second, map[bool]string{true: f[0]}[c.second == task.Duplicate], f[1]))
		review := m.Get("t-review")
		want(t, name, fmt.Sprint(review.Status, m.Snapshot().ReviewPassed(review)), fmt.Sprint(c.status, c.stands))
	}
}

func TestADuplicateOfAnAcceptedFindingIsNotDismissed(t *testing.T) {
	for choice, stands := range map[task.Choice]bool{task.Reject: true, task.Accept: false} {
		m := goal(t)
		m.Add(task.Task{ID: "t-other", Title: "other"})
		original, again := m.findings("t-other", "a")[0], m.findings("t-review", "b")[0]
		check(t, errors.Join(m.decide(choice, "", original), m.decide(task.Duplicate, original, again)))
		want(t, "it stands after "+string(choice), m.Snapshot().ReviewPassed(m.Get("t-review")), stands)
	}
}

func TestADuplicateInAnotherReviewReleasesNothing(t *testing.T) {
	for _, duplicateFirst := range []bool{false, true} {
		m := goal(t)
		m.Add(task.Task{ID: "t-other", Title: "other"})
		original, again := m.findings("t-other", "a")[0], m.findings("t-review", "b")[0]
		if duplicateFirst {
			check(t, m.decide(task.Duplicate, original, again))
			m.shows("ci: open in [goal] after [other review]")
		}
		check(t, errors.Join(m.decide(task.Accept, "", original), m.decide(task.Duplicate, original, again)))
		want(t, "ci waits for the correction", m.Snapshot().OrderedAfter("t-ci", task.DerivedID(original, task.Correction)), true)
		m.shows("Correct: a: open in [goal] after []") // Its review has no parent, and the writer's task has.
	}
}

func TestWorkThatNoPullFindsSaysSo(t *testing.T) {
	for _, parents := range [][]string{nil, {"t-goal"}} {
		m := goal(t)
		for _, id := range []string{"t-code", "t-review"} {
			m.Edit(id, func(i *task.Task) { i.Parents = parents })
		}
		ids := append(m.report("t-code", "r0", proposal("a")), m.findings("t-review", "b")...)
		outcomes, err := triage.Decide(t.Context(), m, ids, task.Decision{Choice: task.Accept, By: "lead"})
		check(t, err)
		want(t, "the proposal", strings.HasSuffix(outcomes[0].Next, "agentflow launch "+ids[0]), parents == nil)
		want(t, "the correction", strings.HasSuffix(outcomes[1].Next, task.DerivedID(ids[1], task.Correction)+" --actor writer"), parents == nil)
	}
}

func TestAnEpicKeepsItsCorrections(t *testing.T) {
	m := goal(t)
	m.setStatus("t-review", task.Closed)
	m.setStatus("t-ci", task.Closed)
	m.Edit("t-goal", func(i *task.Task) { i.Labels = []string{"stage:plan"} })
	check(t, m.decide(task.Accept, "", m.findings("t-goal", "a")...))
	m.shows("goal: open in [] after []", "Correct: a: open in [goal] after []", "Recheck: code: open in [goal] after [Correct: a a]")
	want(t, "the recheck's stage", m.newest().Stage(), task.StageReview)
	want(t, "reviews of the line", len(m.Snapshot().Reviews("t-code")), 1)

	// Being blocked later, for another reason, is no decision to finish.
	m.setStatus("t-goal", task.Blocked)
	want(t, "listed", m.listed(""), "")
}

func TestDismissingAProposalReleasesNothing(t *testing.T) {
	m := goal(t)
	p := m.report("t-code", "r1", proposal("a"), proposal("b", "a"), proposal("c", "b"), proposal("d"), proposal("e", "d"))
	before := m.picture()
	refused(t, m.decide(task.Reject, "", p[0]), "decision-refused", `"b", which would then start`)
	refused(t, m.decide(task.Defer, "", p[0], p[1]), "decision-refused", `"c", which would then start`)
	refused(t, m.decide(task.Duplicate, "", p[0]), "decision-refused", "would then start")
	refused(t, m.decide(task.Duplicate, p[2], p[0]), "decision-refused", "would then start")
	want(t, "the graph", m.picture(), before)
	check(t, m.decide(task.Reject, "", p[0], p[1], p[2]))
	refused(t, m.decide(task.Duplicate, p[0], p[3]), "decision-refused", "would then start")
	check(t, m.decide(task.Duplicate, "t-ci", p[3]))
	check(t, m.decide(task.Accept, "", "t-code"))
	m.shows("a: closed in [goal] after []", "c: closed in [goal] after [b]", "e: open in [goal] after [ci d]")
}

func TestAPlannersIDStandsOnlyForWhatWasListed(t *testing.T) {
	const first, second = "20260101t000000aaaaaaaa", "20260102t000000aaaaaaaa"
	m := goal(t)
	acceptAll := func() string {
		list, _ := triage.List(m.Snapshot(), "")
		return strings.TrimPrefix(triage.AcceptAll(m.Snapshot(), list, "t-ci"), "agentflow review decide ")
	}
	p := m.report("t-ci", first, proposal("a"), proposal("b"))
	m.Edit("t-ci", func(i *task.Task) { i.Status, i.Assignee = task.InProgress, "reviewer/"+first })
	want(t, "listed while it files", m.listed(""), "")
	refused(t, m.decide(task.Accept, "", p[0]), "decision-refused", "has not ended")
	refused(t, m.decide(task.Accept, "", "t-ci"), "decision-refused", "may be new to you")
	m.setStatus("t-ci", task.Blocked)
	want(t, "command", acceptAll(), "t-ci accept")

	p = append(p, m.report("t-ci", second, proposal("c"))...)
	refused(t, m.decide(task.Accept, "", "t-ci"), "decision-refused", "may be new to you")
	want(t, "command", acceptAll(), strings.Join(p, " ")+" accept")
	check(t, m.decide(task.Accept, "", p[:2]...))
	want(t, "listed", m.listed(""), "c")
}

func TestWhatCannotBeDecided(t *testing.T) {
	m := goal(t)
	f := m.findings("t-review", "a", "b", "c", "d")
	check(t, m.decide(task.Duplicate, f[1], f[0]))
	m.setStatus(f[2], task.Open)
	m.Edit(f[3], func(i *task.Task) { i.Metadata[task.DecisionKey] = []byte(`{"version":2}`) })
	before := m.picture()
	refused(t, m.decide(task.Accept, "", f[1], "t-find"), "task-not-found", "t-find")
	refused(t, m.decide(task.Accept, "", "t-review"), "nothing-to-decide", "no finding or proposal")
	refused(t, m.decide(task.Duplicate, "t-code", f[0]), "decided-already", "duplicate of "+f[1])
	refused(t, m.decide(task.Duplicate, f[0], f[1]), "decision-refused", "a duplicate itself")
	refused(t, m.decide(task.Duplicate, f[1], f[1]), "decision-refused", "a duplicate itself")
	refused(t, m.decide(task.Duplicate, "t-none", f[1]), "task-not-found", "t-none")
	refused(t, m.decide(task.Accept, "", f[2]), "decision-refused", "by hand")
	refused(t, m.decide(task.Accept, "", f[3]), "task-metadata-newer", "version 2")
	want(t, "the graph", m.picture(), before)
	_, err := triage.List(m.Snapshot(), "t-none")
	want(t, "an unknown root is refused", finding.Has(err, "task-not-found"), true)
}

func TestADiagnosisMakesOneFix(t *testing.T) {
	for _, reviewed := range []bool{false, true} {
		for step, reached := 0, true; reached; step++ {
			m := goal(t)
			m.Delete("t-review")
			m.Delete("t-ci")
			m.Add(task.Task{ID: "t-ci"})
			if reviewed {
				m = goal(t)
				check(t, m.decide(task.Accept, "", m.findings("t-review", "a")...))
			}
			m.Add(task.Task{ID: "t-why", Parents: []string{"t-goal"}, Link: task.Link{Kind: task.Diagnosis, Series: "t-code", Origin: "t-ci"}},
				task.Task{ID: "t-ship", Title: "ship", Status: task.Open, After: []string{"t-ci"}})
			file := func(run string) error {
				b := m.inbox("t-why", run)
				b.Diagnosis = true
				check(t, b.Admit(proposal("mend")))
				return triage.File(t.Context(), m, "t-why", "triage", run, b.Entries)
			}
			before, crashed := len(m.all()), m.at(step, func() error { return errCrash })
			want(t, "it failed", file("r2") != nil, *crashed)
			reached, m.before = *crashed, nil
			check(t, errors.Join(file("r2"), file("r3")))
			var made []string
			for _, i := range m.all()[before:] {
				made = append(made, fmt.Sprintf("%s %s for %s%s", i.Link.Kind, i.Series(), i.Assignee, i.Link.FirstCall))
			}
			want(t, "a fix", made[0], "fix t-code for writer")
			if reviewed {
				m.shows("mend: open in [goal] after [Correct: a]", "Recheck: code: open in [goal] after [mend]")
			}
			want(t, "what follows CI waits", m.Snapshot().OrderedAfter("t-ship", m.newest().ID), true)
			want(t, "a recheck", slices.Equal(made[1:], []string{"recheck t-code for reviewer"}), reviewed)
		}
	}
}
