package task

import (
	"strings"
	"testing"
)

// runID spells the id of the nth run.
func runID(n string) string { return "20260301t10150" + n + "k2m4x7qa" }

// proved closes i as actor's run n would.
func proved(i Task, actor, n string, w Work) Task {
	w.Series = i.WritesTo()
	i.Status, i.Assignee = Closed, actor+"/"+runID(n)
	i.Evidence = Evidence{Version: Version, Run: runID(n), Actor: actor, Role: RoleWriter, Work: w, Others: i.Evidence.Others}
	return i
}

func review(id string, after ...string) Task {
	return Task{ID: id, Status: Open, Labels: []string{"stage:review"}, After: after}
}

func lineGraph() *Graph {
	under := func(id string) Task { return Task{ID: id, Parents: []string{"epic"}} }
	first := review("r", "a")
	first.Status, first.Evidence = Closed, Evidence{Run: runID("2"), Actor: "reviewer", Role: RoleReviewer, Verdict: Findings, Saw: []Work{{Series: "a", Tree: "1"}}}
	return NewGraph([]Task{
		{ID: "epic", Type: "epic", After: []string{"before"}}, {ID: "empty", Type: "epic"},
		proved(Task{ID: "before"}, "earlier", "0", Work{Tree: "0"}),
		proved(Task{ID: "c", Link: Link{Kind: Correction, Series: "a", Origin: "f"}, Evidence: Evidence{Others: []string{"tried"}}}, "corrector", "3", Work{Tree: "2"}),
		proved(under("a"), "writer.b", "1", Work{Tree: "1"}),
		{ID: "b", Parents: []string{"epic"}, Status: Closed, Assignee: "holder/" + runID("4")},
		{ID: "ci", Parents: []string{"epic"}, Status: Closed, Labels: []string{"stage:ci"}, After: []string{"r"}},
		first, review("second", "r"), review("of-epic", "epic"), review("of-correction", "c"), review("of-none"),
		{ID: "f", Title: "wrong", Parents: []string{"r"}, Status: Closed, Link: Link{Kind: Finding, Series: "a", Origin: "r"}},
		{ID: "recheck", After: []string{"c"}, Link: Link{Kind: Recheck, Series: "a", Origin: "r"}},
		{ID: "phase", Type: "epic", After: []string{"a"}}, {ID: "in-phase", Parents: []string{"phase"}, Labels: []string{"stage: Review"}},
		{ID: "diagnosis", Labels: []string{"stage:review"}, Link: Link{Kind: Diagnosis, Series: "b"}},
		{ID: "later", After: []string{"c"}, Link: Link{Kind: Later, Series: "a"}},
	})
}

func TestRolesAndSubjects(t *testing.T) {
	g := lineGraph()
	for id, want := range map[string]string{
		"r": "reviewer a", "second": "reviewer a", "of-correction": "reviewer a", "recheck": "reviewer a", "in-phase": "reviewer a",
		"epic": "reviewer a b", "of-epic": "reviewer a b", "of-none": "reviewer", "diagnosis": "diagnosis b", "ci": " a", "empty": "", "c": " a",
	} {
		i, _ := g.Get(id)
		got := []string{string(g.Role(i))}
		for _, s := range g.Subjects(i) {
			got = append(got, s.ID)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", id, got, want)
		}
	}
}

func TestAWriterIsKnownUnderEverySpelling(t *testing.T) {
	g := lineGraph()
	epic, _ := g.Get("epic")
	for actor, want := range map[string]bool{
		"writer.b": true, "writer_b": true, "writer-._b": true, "corrector": true, "tried": true, "holder": true,
		"writer--b": false, "Writer.b": false, "writerb": false, "reviewer": false, "earlier": false, "": false,
	} {
		if g.Wrote(actor, epic) != want {
			t.Errorf("%q: want %v", actor, want)
		}
	}
	if !SameActor("team--a", "team/a") || SameActor("team---a", "team/a") {
		t.Error("two hyphens, and only two, are a slash")
	}
}

func TestSettingOfARecheckAndOfADependent(t *testing.T) {
	g := lineGraph()
	recheck, _ := g.Get("recheck")
	s := g.Context(recheck, nil)
	if s.Subjects[0].Work.Tree != "2" || s.Reviewed.Tree != "1" || len(s.Accepted) != 1 || s.Accepted[0].ID != "f" {
		t.Errorf("recheck: %+v", s)
	}
	later, _ := g.Get("later")
	s = g.Context(later, []string{"c", "f", "r"})
	if s.Series.ID != "later" || len(s.BuildsOn) != 1 || s.BuildsOn[0].Last.Tree != "2" {
		t.Errorf("dependent: %+v", s)
	}
}

func TestOnlyProvedRunsAccountForLaterDigests(t *testing.T) {
	file := func(digest string) Work { return Work{Files: map[string]string{"f": digest}} }
	reopened := proved(Task{ID: "c"}, "writer", "3", file("3"))
	reopened.Status = Open
	g := NewGraph([]Task{proved(Task{ID: "a"}, "writer", "1", file("1")), proved(Task{ID: "b"}, "writer", "2", file("2")), reopened, proved(Task{ID: "z"}, "writer", "0", file("0"))})
	if got := g.Context(review("r", "a"), nil).LastDigests["f"]; got != "2" {
		t.Errorf("got %q", got)
	}
}

func TestAnApprovalIsOfExactlyWhatItSaw(t *testing.T) {
	files := map[string]string{"f": "1"}
	r := proved(review("r"), "reviewer", "1", Work{})
	r.Evidence.Verdict, r.Evidence.Saw = Approved, []Work{{Series: "a", Commit: "x", Tree: "1"}, {Series: "b", Files: files}, {Series: "c"}}
	g := NewGraph([]Task{r})
	for _, c := range []struct {
		now  Work
		want bool
	}{
		{Work{Series: "a", Commit: "reworded", Tree: "1"}, true}, {Work{Series: "a", Commit: "x", Tree: "2"}, false}, {Work{Series: "a"}, false},
		{Work{Series: "b", Files: files}, true}, {Work{Series: "b", Files: map[string]string{"f": "1", "g": ""}}, false},
		{Work{Series: "c"}, false}, {Work{Series: "d", Tree: "1"}, false},
	} {
		if g.Approves(r, c.now) != c.want {
			t.Errorf("%+v: want %v", c.now, c.want)
		}
	}
	r.Assignee = "someone"
	if g.Approves(r, r.Evidence.Saw[0]) {
		t.Error("a review that was closed by hand approves")
	}
}
