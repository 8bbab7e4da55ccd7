//go:build integration

package beads

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/task"
)

func TestCreateMakesOneItemWithItsEdges(t *testing.T) {
	t.Parallel()
	p, ctx := newProject(t, "t-goal", "t-origin", "t-first"), t.Context()
	d := task.Draft{
		ID: task.DerivedID("t-origin", task.Finding, "key"), Title: "--help \x1b[2J" + strings.Repeat("é", 400), Description: "-one\ntwo", Acceptance: "-three",
		Status: task.Deferred, Assignee: "writer", Priority: 1, Labels: []string{"stage:review", `needs:a,"b`},
		Parent: "t-goal", After: []string{"t-first"},
		Link: task.Link{Kind: task.Finding, Origin: "t-origin", Series: "t-first"}, Metadata: map[string]any{"owns": []string{"src"}},
	}
	for _, want := range []bool{true, false} {
		if created, err := p.Create(ctx, "operator", d); err != nil || created != want {
			t.Fatalf("created is %v (%v), want %v", created, err, want)
		}
	}
	g, err := p.Graph(ctx)
	check(t, err)
	i, _ := g.Get(d.ID)
	for what, ok := range map[string]bool{
		"title":    strings.HasPrefix(i.Title, `--help \x1b[2J`) && strings.HasSuffix(i.Title, "é…"),
		"texts":    i.Description == d.Description && i.Acceptance == d.Acceptance,
		"standing": i.Status == task.Deferred && i.Assignee == "writer" && i.Priority == 1,
		"labels":   i.Stage() == task.StageReview && slices.Equal(i.Needs(), []string{`a,"b`}),
		"edges":    slices.Equal(i.Parents, []string{"t-goal"}) && slices.Equal(i.After, d.After),
		"link":     i.Invalid == nil && i.Link.Origin == "t-origin" && i.Series() == "t-first" && i.Metadata["owns"] != nil,
	} {
		if !ok {
			t.Errorf("wrong %s: %+v", what, i)
		}
	}
	_, err = p.Create(ctx, "operator", task.Draft{ID: "t-orphan", Title: "orphan", Parent: "t-missing"})
	wantCodes(t, err, "bd-failed")
}

func TestUpdateIsGuardedByWhatWasRead(t *testing.T) {
	t.Parallel()
	p, ctx := newProject(t, "t-1", "t-2", `t-3 "metadata":{"agentflow_link":{"version":2}}`), t.Context()
	read := task.Task{ID: "t-1", Status: task.Open}
	check(t, p.Update(ctx, "operator", read, task.Change{Status: task.Blocked, Assignee: new("operator")}))
	if err := p.Update(ctx, "operator", read, task.Change{Status: task.Deferred}); !errors.Is(err, task.ErrStale) {
		t.Fatalf("a second write on the same read gave %v", err)
	}
	check(t, errors.Join(p.Wait(ctx, "operator", "t-2", "t-1"), p.Wait(ctx, "operator", "t-2", "t-1"), p.CloseItem(ctx, "operator", "t-1", "-why")))
	g, err := p.Graph(ctx)
	check(t, err)
	if i, _ := g.Get("t-1"); i.CloseReason != "-why" || i.Proved() || len(g.Dependents("t-1")) != 1 {
		t.Errorf("got %+v", i)
	}
	newer, _ := g.Get("t-3")
	wantCodes(t, newer.Invalid, "task-metadata-newer")
}
