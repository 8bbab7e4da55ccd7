package task

import (
	"strings"
	"testing"
	"time"
)

// TestGraphBlockersMatchBDReady in internal/workflow/beads holds these rules to the real bd.
func TestBlockersAndDependencies(t *testing.T) {
	now := time.Now()
	ids := func(ids ...string) []string { return ids }
	g := NewGraph([]Task{
		{ID: "open"}, {ID: "done", Status: Closed}, {ID: "note", Status: Pinned}, {ID: "wisp", Ephemeral: true},
		{ID: "epic", After: ids("open", "done", "note")}, {ID: "child", Parents: ids("epic")}, {ID: "grandchild", Parents: ids("child")},
		{ID: "fan"}, {ID: "one", Parents: ids("fan"), Status: Closed}, {ID: "two", Parents: ids("fan")},
		{ID: "all", AfterChildren: ids("fan")}, {ID: "any", AfterAnyChild: ids("fan")},
		{ID: "fallback", After: ids("done", "wisp"), Conditional: ids("done")},
	}).ProjectWork()
	for id, want := range map[string][2]string{
		"epic":       {`open ""; its child child ""`, "done note open"},
		"grandchild": {`its parent child "", which is blocked by epic`, "done note open"},
		"all":        {`two "", a child of fan`, "fan one"},
		"any":        {"", "fan one"},
		"fallback":   {`wisp ""`, "wisp"},
	} {
		got := [2]string{strings.Join(g.Describe(g.Blockers(id, now)), "; "), strings.Join(g.DependsOn(id), " ")}
		if got != want {
			t.Errorf("%s: got %q, want %q", id, got, want)
		}
	}
}
