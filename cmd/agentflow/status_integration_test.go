//go:build integration

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

// growingRows makes a tenth of the tasks blocked by a run, and a tenth wait in one chain.
func growingRows(from, to int) (rows []string) {
	for n := from; n < to; n++ {
		fields := ""
		switch n % 10 {
		case 0:
			fields = fmt.Sprintf(`"status":"blocked","comments":[{"author":"w/r","text":"agentflow run r, attempt 1 of 1: failed\nReason: cause %d"}]`, n)
		case 1:
			fields = fmt.Sprintf(`"dependencies":[{"depends_on_id":"t-%d","type":"blocks"}]`, max(0, n-10))
		case 2:
			fields = `"status":"closed"`
		}
		rows = append(rows, fmt.Sprint("t-", n, " ", fields))
	}
	return rows
}

func TestStatusAndExplainCallBDAsOftenAtAnySize(t *testing.T) {
	t.Parallel()
	p := newProject(t, "agentflow.yaml", "command: 'true'\n").withTasks(true, growingRows(0, 50)...)
	log, wrapper := p.root+"/calls", p.root+"/tmp/bd"
	check(t, os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\necho \"$*\" >> %s\nexec %s \"$@\"\n", log, testenv.Tool(t, "bd")), 0o755))
	p.env[0] = strings.Replace(p.env[0], "PATH=", "PATH="+p.root+"/tmp:", 1)
	calls := func() int {
		made, err := os.ReadFile(log)
		check(t, err)
		check(t, os.Remove(log))
		return strings.Count(string(made), "\n")
	}
	for _, size := range []int{50, 500} {
		if size > 50 {
			testenv.AddTasks(t, p.dir, growingRows(50, size)...)
		}
		s := p.status()
		want(t, "the calls of status", calls(), 3)
		want(t, "tasks", len(s.Tasks), size)
		want(t, "needs", len(s.Needs), size/10)
		for _, e := range s.Needs {
			if !strings.Contains(e.Reason, "cause "+strings.TrimPrefix(e.ID, "t-")+" ") {
				t.Errorf("got %+v", e)
			}
		}
		p.start("beads", "explain", fmt.Sprint("t-", size-9)).exits(0).await("agentflow launch t-0 --actor w --retry")
		if n := calls(); n != 4 {
			t.Errorf("explain made %d calls at %d tasks", n, size)
		}
	}
}
