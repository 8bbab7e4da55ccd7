//go:build integration

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"agentflow/internal/history"
	"agentflow/internal/history/usage"
	"agentflow/internal/testkit/modeltest"
)

// usageRow returns the only row that there must be.
func (p *project) usageRow() usage.Row {
	p.t.Helper()
	var r usage.Report
	check(p.t, json.Unmarshal([]byte(p.start("usage", "--json").exits(0).stdout.String()), &r))
	if len(r.Classes) != 1 || len(r.Classes[0].Rows) != 1 || len(r.Findings) > 0 {
		p.t.Fatalf("got %+v, want one row", r)
	}
	return r.Classes[0].Rows[0]
}

func TestUsageCountsARecoveredRunOnce(t *testing.T) {
	t.Parallel()
	p := waiter(t, false)
	p.crash()
	p.recover(0)
	p.recover(0)
	p.start("launch").send("go").exits(0)
	row := p.usageRow()
	want(t, "runs, evidence and known times", fmt.Sprint(row.Runs, row.Evidence, row.Seconds.Known), "2 1 1")
	text, err := os.ReadFile(p.state + "/usage.jsonl")
	check(t, err)
	want(t, "lines", strings.Count(string(text), `"run":`), 2)
}

func TestUsageCountsEvidenceThatRecoveryDelivers(t *testing.T) {
	t.Parallel()
	p := waiter(t, false, "t-1")
	p.around("*' close '*", "exit 1").start("launch", "t-1").send("go").exits(1)
	want(t, "evidence before", p.usageRow().Evidence, 0)
	p.recover(0)
	row := p.usageRow()
	want(t, "runs, evidence and known times", fmt.Sprint(row.Runs, row.Evidence, row.Seconds.Known), "1 1 1")
	run := historyJSON[history.Details](p, "show", p.shown().Run)
	want(t, "the run in the history", fmt.Sprint(run.State, " ", run.Freshness), "complete fresh")
	first, second, _ := strings.Cut(run.Summary.Outcome, "; recovered: ")
	want(t, "the launcher's account comes first", strings.HasPrefix(first, "failed: "), true)
	want(t, "the recovery's", second, "task t-1 is closed: the outcome in the run's journal was delivered")
}

func TestUsageTakesNoEstimateForACount(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "provider: claude\n")
	model := modeltest.Start(t, modeltest.Say("Hello."))
	uncounted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		model.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		_, _ = w.Write(regexp.MustCompile(`_tokens":\d+`).ReplaceAll(answer.Body.Bytes(), []byte(`_tokens":0`)))
	}))
	defer uncounted.Close()
	p.env = append(p.env, "ANTHROPIC_API_KEY="+madeUpKey, "ANTHROPIC_BASE_URL="+uncounted.URL)
	p.start("launch", "--prompt", "go").exits(0).await("tokens (partly estimated)")
	want(t, "input tokens", p.usageRow().InputTokens, usage.Figure{Unknown: 1})
}
