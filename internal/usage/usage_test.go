package usage

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"agentflow/internal/flow"
	"agentflow/internal/lines"
	"agentflow/internal/testenv"
	"agentflow/internal/usage/ledger"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func spell(n *float64) string {
	if n == nil {
		return unknown
	}
	return fmt.Sprint(*n)
}

func closedBy(id, run string, e flow.Evidence) flow.Item {
	e.Run, e.Actor = run, "a"
	return flow.Item{ID: id, Status: flow.Closed, Assignee: "a/" + run, Evidence: e}
}

func TestAcceptedChange(t *testing.T) {
	first, second := flow.Work{Line: "t", Commit: "c1", Tree: "t1"}, flow.Work{Line: "t", Commit: "c2", Tree: "t2"}
	task, correction := closedBy("t", "r1", flow.Evidence{Work: first}), closedBy("c", "r2", flow.Evidence{Work: second})
	correction.Link = flow.Link{Kind: flow.Correction, Line: "t"}
	reopened := task
	reopened.Status = flow.Open
	approval := func(w flow.Work) flow.Item {
		return closedBy("r", "r3", flow.Evidence{Verdict: flow.Approved, Saw: []flow.Work{w}})
	}
	for name, c := range map[string]struct {
		items           []flow.Item
		commit          lines.State
		pulled          bool
		workspace, want string
	}{
		"only closed":                 {items: []flow.Item{task}, want: "0"},
		"merged":                      {items: []flow.Item{task}, commit: lines.State{Merged: true}, want: "1"},
		"merged on GitHub":            {items: []flow.Item{task}, pulled: true, want: "1"},
		"merged, and reopened":        {items: []flow.Item{reopened}, commit: lines.State{Merged: true}, want: "0"},
		"approved":                    {items: []flow.Item{task, approval(first)}, want: "1"},
		"other work was approved":     {items: []flow.Item{task, approval(second)}, want: "0"},
		"approved once corrected":     {items: []flow.Item{task, correction, approval(second)}, want: "1"},
		"another run closed it":       {items: []flow.Item{closedBy("t", "r9", task.Evidence), approval(first)}, want: "0"},
		"the commit is not here":      {items: []flow.Item{task}, commit: lines.State{Missing: true}, want: unknown},
		"the task is gone":            {want: unknown},
		"a namesake in another store": {items: []flow.Item{closedBy("t", "r9", task.Evidence)}, workspace: "/other", want: unknown},
		"the project has moved":       {items: []flow.Item{task, approval(first)}, workspace: "/other", want: "1"},
	} {
		p := &Project{c.workspace, flow.NewGraph(c.items), map[string]lines.State{"c1": c.commit}, map[string]bool{"c1": c.pulled}}
		if got := spell(p.acceptedChange(ledger.Entry{Run: "r1", Task: "t", Evidence: true})); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestFindingsBelongToTheirRun(t *testing.T) {
	items := []flow.Item{{ID: "r"}}
	for n, f := range [][2]string{{"r1", "accept"}, {"r1", "reject"}, {"r1", ""}, {"r2", "accept"}} {
		items = append(items, flow.Item{
			ID: fmt.Sprint(n), Parents: []string{"r"}, Link: flow.Link{Kind: flow.Finding, Run: f[0]},
			Metadata: map[string]json.RawMessage{flow.DecisionKey: []byte(`{"version":1,"choice":"` + f[1] + `"}`)},
		})
	}
	reported, accepted := (&Project{graph: flow.NewGraph(items)}).findings(ledger.Entry{Run: "r1", Task: "r"})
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
