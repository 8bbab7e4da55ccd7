package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"agentflow/internal/usage"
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
}
