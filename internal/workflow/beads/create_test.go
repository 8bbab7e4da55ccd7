//go:build integration

package beads

import (
	"slices"
	"strings"
	"testing"

	"agentflow/internal/task"
)

// The contract suite in internal/testkit/memtracker holds the other rules of Create.
func TestCreatePassesAnyTextToBD(t *testing.T) {
	t.Parallel()
	p := newProject(t, "t-1")
	d := task.Draft{
		ID: "t-2", Title: "--help \x1b[2J" + strings.Repeat("é", 400), Description: "-one\ntwo", Acceptance: "-three",
		Labels: []string{"stage:review", `needs:a,"b`},
	}
	_, err := p.Create(t.Context(), "operator", d)
	check(t, err)
	i, _, err := p.Show(t.Context(), d.ID)
	check(t, err)
	for what, ok := range map[string]bool{
		"title":  strings.HasPrefix(i.Title, `--help \x1b[2J`) && strings.HasSuffix(i.Title, "é…"),
		"texts":  i.Description == d.Description && i.Acceptance == d.Acceptance,
		"labels": i.Stage() == task.StageReview && slices.Equal(i.Needs(), []string{`a,"b`}),
	} {
		if !ok {
			t.Errorf("wrong %s: %+v", what, i)
		}
	}
}
