//go:build integration

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/task/triage"
	"agentflow/internal/testkit/modeltest"
)

// underReview has a writer's finished task t-1, and its review t-2.
func underReview(t *testing.T, manifest string) *project {
	p := newProject(t, "agentflow.yaml", manifest+"write: src\nchecks: 'true'\n", "src/a", "").
		withTasks(true, "t-1", `t-2 "labels":["stage:review"],"dependencies":[{"issue_id":"t-2","depends_on_id":"t-1","type":"blocks"}]`)
	p.start("launch", "t-1", "--actor", "writer", "--", "sh", "-c", "echo work > src/a").exits(0)
	return p
}

func (p *project) undecided() (ids []string, titles string) {
	p.t.Helper()
	var list struct{ Items []triage.Pending }
	check(p.t, json.Unmarshal([]byte(p.start("review", "list", "--json").exits(0).stdout.String()), &list))
	for _, item := range list.Items {
		ids, titles = append(ids, item.ID), titles+item.Title
	}
	return ids, titles
}

func TestAnAgentReviews(t *testing.T) {
	t.Parallel()
	p := underReview(t, "provider: claude\n")
	p.withModel("claude", modeltest.Shell("agentflow report approve"), modeltest.Fail(429, "Retry-After", "3600"))
	r := p.start("launch", "t-2", "--json").exits(124).result()
	want(t, "what it said before the limit", r.Report.Kind, "approve")
	want(t, "status", p.task("t-2").Status, "open")

	server := p.withModel("claude", modeltest.Shell("agentflow report finding --title Empty --location src/a:1 --reproduce 'cat src/a'"), modeltest.Say("One defect."))
	p.start("launch", "t-2").exits(3).await("the reviewer reported findings")
	want(t, "it was told how", server.Received("agentflow report finding --title"), true)

	// Two people decide it differently at once.
	ids, titles := p.undecided()
	want(t, "findings", titles, "Empty")
	accept, reject := p.start("review", "decide", ids[0], "accept"), p.start("review", "decide", ids[0], "reject", "--reason", "no", "--actor", "lead")
	eventually(t, "both end", func() bool { return accept.over() && reject.over() })
	winner, loser := accept, reject
	if !accept.ProcessState.Success() {
		winner, loser = reject, accept
	}
	winner.exits(0).await(`"about t-2" is closed`)
	loser.exits(1).await("[decided-already]")
}

func TestFindingsOutliveTheirLauncher(t *testing.T) {
	t.Parallel()
	p := underReview(t, "")
	p.crash("t-2", "--", "sh", "-c", "for n in 1 2; do agentflow report finding F$n --location a --reproduce b; done; echo READY; read go")
	// The first recovery dies after it has filed one.
	p.around("*create*", `bd "$@"; kill -9 $PPID`).start("runs", "recover").exits(-1)
	runs, _ := p.recover(0)
	want(t, "recovery", fmt.Sprint(runs[0].Status, ": ", runs[0].Next), "blocked: decide what was reported: agentflow review list t-2")
	ids, titles := p.undecided()
	want(t, "findings", len(titles) == 4 && strings.Contains(titles, "F1") && strings.Contains(titles, "F2"), true)

	// The review never came to its end, so dismissing them approves nothing.
	p.start("review", "decide", ids[0], ids[1], "reject", "--reason", "no").exits(0).await(`"about t-2" is open`)
}
