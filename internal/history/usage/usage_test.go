package usage

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"agentflow/internal/run/ledger"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workspace/worktree"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func spell(n *float64) string {
	if n == nil {
		return unknown
	}
	return fmt.Sprint(*n)
}

func closedBy(id, run string, e task.Evidence) task.Task {
	e.Run, e.Actor = run, "a"
	return task.Task{ID: id, Status: task.Closed, Assignee: "a/" + run, Evidence: e}
}

func TestAcceptedChange(t *testing.T) {
	first, second := task.Work{Series: "t", Commit: "c1", Tree: "t1"}, task.Work{Series: "t", Commit: "c2", Tree: "t2"}
	tk, correction := closedBy("t", "r1", task.Evidence{Work: first}), closedBy("c", "r2", task.Evidence{Work: second})
	correction.Link = task.Link{Kind: task.Correction, Series: "t"}
	reopened := tk
	reopened.Status = task.Open
	approval := func(w task.Work) task.Task {
		return closedBy("r", "r3", task.Evidence{Verdict: task.Approved, Saw: []task.Work{w}})
	}
	for name, c := range map[string]struct {
		items           []task.Task
		commit          worktree.SeriesState
		pulled          bool
		workspace, want string
	}{
		"only closed":                 {items: []task.Task{tk}, want: "0"},
		"merged":                      {items: []task.Task{tk}, commit: worktree.SeriesState{Merged: true}, want: "1"},
		"merged on GitHub":            {items: []task.Task{tk}, pulled: true, want: "1"},
		"merged, and reopened":        {items: []task.Task{reopened}, commit: worktree.SeriesState{Merged: true}, want: "0"},
		"approved":                    {items: []task.Task{tk, approval(first)}, want: "1"},
		"other work was approved":     {items: []task.Task{tk, approval(second)}, want: "0"},
		"approved once corrected":     {items: []task.Task{tk, correction, approval(second)}, want: "1"},
		"another run closed it":       {items: []task.Task{closedBy("t", "r9", tk.Evidence), approval(first)}, want: "0"},
		"the commit is not here":      {items: []task.Task{tk}, commit: worktree.SeriesState{Missing: true}, want: unknown},
		"the task is gone":            {want: unknown},
		"a namesake in another store": {items: []task.Task{closedBy("t", "r9", tk.Evidence)}, workspace: "/other", want: unknown},
		"the project has moved":       {items: []task.Task{tk, approval(first)}, workspace: "/other", want: "1"},
	} {
		p := &Project{c.workspace, task.NewGraph(c.items), map[string]worktree.SeriesState{"c1": c.commit}, map[string]bool{"c1": c.pulled}}
		if got := spell(p.acceptedChange(ledger.Entry{Run: "r1", Task: "t", Evidence: true})); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestFindingsBelongToTheirRun(t *testing.T) {
	items := []task.Task{{ID: "r"}}
	for n, f := range [][2]string{{"r1", "accept"}, {"r1", "reject"}, {"r1", ""}, {"r2", "accept"}} {
		items = append(items, task.Task{
			ID: fmt.Sprint(n), Parents: []string{"r"}, Link: task.Link{Kind: task.Finding, Run: f[0]},
			Metadata: map[string]json.RawMessage{task.DecisionKey: []byte(`{"version":1,"choice":"` + f[1] + `"}`)},
		})
	}
	reported, accepted := (&Project{graph: task.NewGraph(items)}).findings(ledger.Entry{Run: "r1", Task: "r"})
	if got := spell(accepted) + "/" + spell(reported); got != "1/3" {
		t.Errorf("got %s", got)
	}
}

func TestTable(t *testing.T) {
	writer := ledger.Entry{Class: "code", Role: "writer", Task: "t", Provider: "claude"}
	full, codex := writer, writer
	full.Evidence, full.Seconds, full.Tokens, full.CostUSD = true, new(90.0), &ledger.Tokens{Input: 1500, Output: 2_000_000}, new(0.5)
	codex.Provider, codex.Model, codex.Retry, codex.Seconds = "codex", "m\x1b\t", true, new(20.0)
	var out strings.Builder
	Report{Classes: tally([]ledger.Entry{codex, full, writer}, nil), Note: "Note."}.Print(&out)
	const want = `class code
  OUTCOMES          RUNS  RETRIES  EVIDENCE   CHANGES ACCEPTED  FINDINGS ACCEPTED
  claude (default)  2     0        ███░░ 1/2  unknown           -
  codex m\x1b\t     1     1        ░░░░░ 0/1  unknown           -
  MEAN PER RUN      TIME               INPUT       CACHED   OUTPUT      LIST PRICE
  claude (default)  █████ 1m30s (n=1)  1.5k (n=1)  0 (n=1)  2.0M (n=1)  $0.50 (n=1)
  codex m\x1b\t     █░░░░ 20s          unknown     unknown  unknown     unknown
`
	if !strings.HasPrefix(out.String(), want) {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}

func TestFilter(t *testing.T) {
	day := time.Date(2026, 3, 31, 0, 0, 0, 0, time.UTC)
	for f, want := range map[Filter]bool{
		{}: true, {Since: day}: true, {Since: day.Add(1)}: false, {Before: day}: false, {Before: day.Add(1)}: true,
		{Dir: "/a"}: true, {Dir: "/a/b/c"}: true, {Dir: "/a/bc"}: false,
	} {
		if got := f.admits(ledger.Entry{Started: day, Workspace: "/a/b"}); got != want {
			t.Errorf("%+v: got %v", f, got)
		}
	}
}

func TestNoCellIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"gpt-5": "gpt-5", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A": "'@A", "a; =1": "a;' =1", "＝1": "'＝1",
		"\t=1": `\t=1`, "a\r=1": `a\r=1`, "a;=1": "a;'=1",
	} {
		var out strings.Builder
		if err := (Report{Classes: []Class{{text, []Row{{Provider: text, Model: text}}}}}).WriteCSV(&out); err != nil {
			t.Fatal(err)
		}
		if _, row, _ := strings.Cut(out.String(), "\n"); !strings.HasPrefix(row, strings.Repeat(want+",", 3)) {
			t.Errorf("%q: got %q, want cells of %q", text, row, want)
		}
	}
}
