//go:build integration

package beads

import (
	"strings"
	"testing"

	"agentflow/internal/workflow/status/explain"
)

func TestExplainFollowsEachKindOfWait(t *testing.T) {
	t.Parallel()
	p := newProject(t,
		`t-open "assignee":"writer"`, `t-done "status":"closed"`, `t-gate "issue_type":"gate"`, `t-later "defer_until":"2999-01-01T00:00:00Z"`,
		edge("t-waits", blocks, "t-open"), edge("t-free", blocks, "t-done"), edge("t-gated", blocks, "t-gate"),
		edge("t-child", parentChild, "t-waits"), edge("t-grandchild", parentChild, "t-child"), edge("t-early", parentChild, "t-later"),
		"t-epic", edge("t-part", parentChild, "t-epic"), edge("t-fan", waitsFor, "t-epic"),
		`t-parked "status":"deferred"`, edge("t-behind", blocks, "t-parked"),
	)
	state := t.TempDir()
	for id, want := range map[string][3]string{
		"t-free":       {"ready", "nothing holds it up", "run: agentflow launch t-free"},
		"t-grandchild": {"blocked", `its parent t-waits, t-open "about t-open" (open, writer)`, "agentflow launch t-open --actor writer"},
		"t-gated":      {"blocked", `"about t-gate" (open, unassigned)`, "bd gate resolve t-gate"},
		"t-early":      {"blocked", "its deferred parent t-later", "bd update t-later --defer '' --status open"},
		"t-behind":     {"blocked", "(deferred, unassigned)", "bd update t-parked --defer '' --status open"},
		"t-fan":        {"blocked", "waits for t-part", "agentflow launch t-part"},
		"t-epic":       {"blocked", "its child t-part", "agentflow launch t-part"},
	} {
		e, err := explain.Task(t.Context(), p, state, id)
		if err != nil || string(e.State) != want[0] || !strings.Contains(e.Reason, want[1]) || !strings.HasSuffix(e.Next, want[2]) {
			t.Errorf("%s: got %+v, %v; want %q", id, e, err, want)
		}
	}
	p.bd("update", "t-later", "--defer", "", "--status", "open")
	if e, err := explain.Task(t.Context(), p, state, "t-early"); err != nil || e.State != "ready" {
		t.Errorf("after the request was followed: %+v, %v", e, err)
	}
	_, err := explain.Task(t.Context(), p.around("*query*", "echo down >&2; exit 1"), state, "t-waits")
	wantCodes(t, err, "bd-failed")
}

func TestExceptYieldsToAClaim(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-1", "t-2", "t-3")
	state := t.TempDir()
	_, err := p.around("*update*", `bd update t-1 --claim --actor other >&2; bd "$@"`).Except(t.Context(), state, "t-1", "lead", "why")
	wantCodes(t, err, "task-taken")
	// Now the claim was there from the start, and has a lease.
	_, err = p.Except(t.Context(), state, "t-1", "lead", "why")
	if text := wantCodes(t, err, "task-taken"); !strings.Contains(text, "lease") || p.show("t-1").Status != "in_progress" {
		t.Errorf("got %s", text)
	}
	_, err = p.Except(t.Context(), state, "t-1", "other", "my own claim")
	check(t, err)

	_, err = p.around("*\\ close\\ *", "exit 1").Except(t.Context(), state, "t-2", "lead", "why")
	wantCodes(t, err, "bd-failed")
	if p.show("t-2").Assignee != "" {
		t.Error("a failed close kept the task")
	}
	_, err = p.around("*comments\\ add*", "exit 1").Except(t.Context(), state, "t-3", "lead", "why")
	wantCodes(t, err, "comment-failed")
	if e, err := p.Except(t.Context(), state, "t-3", "lead", "why"); err != nil || !e.Repeated || len(p.show("t-3").Comments) != 1 {
		t.Errorf("the repeat gave %+v, %v", e, err)
	}
}
