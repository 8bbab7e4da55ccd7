package beads

import (
	"context"
	"encoding/json"
	"slices"

	"agentflow/internal/explain"
	"agentflow/internal/finding"
	"agentflow/launcher"
)

// Explain says why a task stands where it does. Runs are looked for in stateDir.
func (t *Tracker) Explain(ctx context.Context, stateDir, id string) (explain.Explanation, error) {
	return explain.Task(ctx, &source{Tracker: t, stateDir: stateDir}, id)
}

type source struct {
	*Tracker
	stateDir string
	// seen holds the dependencies of the tasks read so far, since no list has the ephemeral ones.
	seen []issue
}

func (i issue) node() explain.Node {
	return explain.Node{ID: i.ID, Title: i.Title, Status: i.Status, Type: i.Type, Assignee: i.Assignee, DeferUntil: i.DeferUntil, NotWork: i.neverReady()}
}

// Detail reads one task, and asks this machine about the run that holds it.
func (s *source) Detail(ctx context.Context, id string) (explain.Detail, error) {
	i, err := s.readChecked(ctx, id)
	if err != nil {
		return explain.Detail{}, err
	}
	s.seen = append(s.seen, i.Dependencies...)
	task, invalid := i.task()
	d := explain.Detail{Node: i.node(), Stage: task.Stage, CloseReason: i.CloseReason, Lease: i.leaseEnd(), Invalid: finding.From(invalid)}
	d.Linked = slices.ContainsFunc(i.Dependents, func(n issue) bool { return n.Relation == parentChild }) ||
		slices.ContainsFunc(i.Dependencies, func(n issue) bool { return n.pending() || n.Relation == waitsFor })
	if o, ok := i.lastOutcome(); ok && o.state != string(launcher.Done) {
		d.Last = explain.Outcome{Run: o.run, Reason: o.lines["Reason"], Checks: o.lines["Checks"], Next: o.lines["Next"]}
	}
	d.Run, d.Known, d.Live, err = i.holder(s.stateDir)
	return d, err
}

// Nodes reads the whole graph in one call, since each call costs more than
// hundreds of rows do.
func (s *source) Nodes(ctx context.Context) ([]explain.Node, error) {
	var rows []struct {
		issue
		Edges []struct {
			On       string `json:"depends_on_id"`
			Type     string `json:"type"`
			Metadata string `json:"metadata"`
		} `json:"dependencies"`
	}
	err := s.call(ctx, &rows, "", "list", "--all", "--limit=0", "--brief", "--include-gates", "--include-infra", "--include-templates")
	nodes := make([]explain.Node, len(rows))
	for at, row := range rows {
		n := row.node()
		for _, edge := range row.Edges {
			var fanOut struct{ Gate string }
			switch {
			case edge.Type == blocks, edge.Type == conditional:
				n.After = append(n.After, edge.On)
			case edge.Type == parentChild:
				n.Parents = append(n.Parents, edge.On)
			case edge.Type == waitsFor && json.Unmarshal([]byte(edge.Metadata), &fanOut) == nil && fanOut.Gate == "any-children":
				n.AfterAnyChild = append(n.AfterAnyChild, edge.On)
			case edge.Type == waitsFor:
				n.AfterChildren = append(n.AfterChildren, edge.On)
			}
		}
		nodes[at] = n
	}
	for _, i := range s.seen {
		if !slices.ContainsFunc(nodes, func(n explain.Node) bool { return n.ID == i.ID }) {
			nodes = append(nodes, i.node())
		}
	}
	return nodes, err
}
