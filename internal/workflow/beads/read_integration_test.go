//go:build integration

package beads

import (
	"encoding/json"
	"strings"
	"testing"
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
	l, err := p.list(t.Context())
	check(t, err)
	ways := map[way]int{}
	for _, r := range l.rows {
		_, isReady := exactly(r.ID, ready)
		if w := l.way(r.ID); r.Status == "open" && r.neverReady() == "" {
			ways[w]++
			if w != doubtful && isReady != (w == open) {
				t.Errorf("bd has %s ready: %v, and the listing does not agree", r.ID, isReady)
			}
		}
	}
	if len(ways) != 3 {
		t.Errorf("the listing found only %v", ways)
	}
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
