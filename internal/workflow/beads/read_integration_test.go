//go:build integration

package beads

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"agentflow/internal/task"
)

func TestIDsAreExact(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-x10", "t-y10", "t-y11")
	if got := p.bd("show", "t-x1"); !strings.Contains(got, "t-x10") {
		t.Fatalf("plain bd no longer completes ids: %s", got)
	}
	for _, id := range []string{"t-x1", "t-y1", "t-x10,t-y10", "--all", "", "t-x10\x00"} {
		_, err := p.Task(t.Context(), id)
		wantCodes(t, err, "task-not-found")
	}
	// This is a task that was deleted between the read and the claim.
	wantCodes(t, p.Claim(t.Context(), claimOn("t-x1")), "task-not-found")
	if got := p.show("t-x10"); got.Status != "open" || got.Assignee != "" {
		t.Errorf("the neighbour was left as %+v", got)
	}
}

func TestBlockersAgreeWithReady(t *testing.T) {
	t.Parallel()
	p := newProject(t,
		"t-open", `t-done "status":"closed"`, `t-gate "issue_type":"gate"`, `t-later "defer_until":"2999-01-01T00:00:00Z"`,
		`t-woken "status":"deferred","defer_until":"2001-01-01T00:00:00Z"`,
		edge("t-waits", blocks, "t-open"), edge("t-free", blocks, "t-done"), edge("t-gated", blocks, "t-gate"),
		edge("t-child", parentChild, "t-waits"), edge("t-grandchild", parentChild, "t-child"), edge("t-early", parentChild, "t-later"),
		"t-epic", edge("t-part", parentChild, "t-epic"), edge("t-fan", waitsFor, "t-epic"), edge("t-kin", "related", "t-open"),
		`t-shut "status":"closed"`, edge("t-left", parentChild, "t-shut"), edge("t-tail", waitsFor, "t-shut"),
	)
	if task, err := p.Task(t.Context(), "t-woken"); err != nil || task.Status != "open" || task.Blockers != nil {
		t.Errorf("a deferral that has run out: %+v, %v", task, err)
	}
	var ready []issue
	check(t, json.Unmarshal([]byte(p.bd("ready", "--json")), &ready))
	for id, want := range map[string]string{
		"t-free":       "",
		"t-kin":        "",
		"t-part":       "",
		"t-waits":      `t-open "about t-open"; its child t-child "about t-child"`,
		"t-gated":      `the gate t-gate "about t-gate"`,
		"t-gate":       "a person, since bd does not offer an issue of type gate as work",
		"t-grandchild": `its parent t-child "about t-child", which is blocked by t-waits`,
		"t-later":      `its child t-early "about t-early"; the end of its deferral, at 2999-01-01T00:00:00Z`,
		"t-early":      `its parent t-later "about t-later", which is deferred until 2999-01-01T00:00:00Z`,
		"t-fan":        `t-part "about t-part", a child of t-epic`,
		"t-tail":       `t-left "about t-left", a child of t-shut`,
	} {
		task, err := p.Task(t.Context(), id)
		check(t, err)
		if got := strings.Join(task.Blockers, "; "); got != want {
			t.Errorf("%s waits for %q, want %q", id, got, want)
		}
		if _, isReady := exactly(id, ready); isReady != (want == "") {
			t.Errorf("bd has %s ready: %v", id, isReady)
		}
	}
}

// One store has each kind of edge to a task in each state, and each state above a child and a grandchild.
func TestGraphBlockersMatchBDReady(t *testing.T) {
	t.Parallel()
	var rows []string
	for name, fields := range map[string]string{
		"open": `"status":"open"`, "claimed": `"status":"in_progress"`, "blocked": `"status":"blocked"`, "closed": `"status":"closed"`,
		"deferred": `"status":"deferred"`, "note": `"status":"pinned"`, "later": `"defer_until":"2999-01-01T00:00:00Z"`,
		"due": `"defer_until":"2001-01-01T00:00:00Z"`, "pinned": `"pinned":true`, "template": `"is_template":true`,
		"gate": `"issue_type":"gate"`, "molecule": `"issue_type":"molecule"`,
	} {
		id := "t-" + name
		rows = append(rows, id+" "+fields)
		for _, kind := range []string{blocks, conditional, parentChild, "related"} {
			rows = append(rows, edge(id+"-"+kind, kind, id))
		}
		rows = append(rows, edge(id+"-grandchild", parentChild, id+"-"+parentChild),
			// A parent in this state that is blocked itself.
			edge(id+"-waiter", blocks, "t-open")+","+fields, edge(id+"-heir", parentChild, id+"-waiter"),
			// Fan-outs over a child in this state, alone and beside an open one.
			id+"-solo", edge(id+"-only", parentChild, id+"-solo")+","+fields, edge(id+"-all", waitsFor, id+"-solo"),
			id+"-pair", edge(id+"-one", parentChild, id+"-pair")+","+fields, edge(id+"-two", parentChild, id+"-pair"),
			strings.Replace(edge(id+"-any", waitsFor, id+"-pair"), "}]", `,"metadata":"{\"gate\":\"any-children\"}"}]`, 1))
	}
	p := newProject(t, rows...)
	p.bd("create", "--id=t-wisp-1", "--ephemeral", "--title=step")
	p.bd("create", "--id=t-after-wisp", "--title=after", "--deps=t-wisp-1")
	var ready []issue
	check(t, json.Unmarshal([]byte(p.bd("ready", "--json", "--limit=0")), &ready))
	g, err := p.WholeGraph(t.Context())
	check(t, err)
	seen := map[task.Reason]bool{}
	for i := range g.All() {
		all := g.Blockers(i.ID, time.Now())
		for _, b := range all {
			seen[b.Reason] = true
		}
		// bd offers a task that has open children.
		want := i.Status == task.Open && len(all.Without(task.OpenChild)) == 0
		_, offered := exactly(i.ID, ready)
		offered = offered && !i.Template // See the end of this test.
		if offered != want {
			t.Errorf("bd offers %s: %v; its blockers are %q", i.ID, offered, g.Describe(all))
		}
		if found, sure := readyAmong(g, []task.Task{i}); sure && offered != (len(found) == 1) {
			t.Errorf("bd offers %s: %v, and a pull would not", i.ID, offered)
		}
	}
	// bd lists a template as ready, but lets nobody claim one.
	if err := p.Update(t.Context(), "writer", task.Task{ID: "t-template", Status: task.Open}, task.Change{Status: task.InProgress}); err == nil {
		t.Error("a template could be claimed")
	}
	if len(seen) != 6 {
		t.Errorf("the store has only the reasons %v", seen)
	}
}
