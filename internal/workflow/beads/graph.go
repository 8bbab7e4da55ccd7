package beads

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/workflow/status/explain"
	"agentflow/launcher"
)

// Explain says why a task stands where it does. Runs are looked for in stateDir.
func (t *Tracker) Explain(ctx context.Context, stateDir, id string) (explain.Explanation, error) {
	return explain.Task(ctx, &source{Tracker: t, stateDir: stateDir}, id)
}

type source struct {
	*Tracker
	stateDir string
}

func (r row) node() explain.Node {
	n := explain.Node{ID: r.ID, Title: r.Title, Status: r.Status, Type: r.Type, Assignee: r.Assignee, DeferUntil: r.DeferUntil, NotWork: r.neverReady(), Item: r.item()}
	n.After, n.Parents = n.Item.After, n.Item.Parents
	for _, edge := range r.Edges {
		var fanOut struct{ Gate string }
		switch {
		case edge.Type != waitsFor:
		case json.Unmarshal([]byte(edge.Metadata), &fanOut) == nil && fanOut.Gate == "any-children":
			n.AfterAnyChild = append(n.AfterAnyChild, edge.On)
		default:
			n.AfterChildren = append(n.AfterChildren, edge.On)
		}
	}
	return n
}

// detail asks this machine about the run that holds the task.
func (r row) detail(stateDir string) (d explain.Detail, err error) {
	task, invalid := r.task()
	d = explain.Detail{Node: r.node(), Stage: task.Stage, CloseReason: r.CloseReason, Lease: r.leaseEnd(), Await: r.Await, Excepted: r.excepted()}
	_, undecodable := d.Item.Decision()
	d.Invalid, d.Expired = finding.From(errors.Join(invalid, d.Item.Invalid, undecodable)), r.expired(time.Now())
	if o, ok := r.lastOutcome(); ok && o.state != string(launcher.Done) {
		d.Last = explain.Outcome{Run: o.run, Actor: o.actor, Reason: o.lines["Reason"], Checks: o.lines["Checks"], Next: o.lines["Next"]}
	}
	d.Run, d.Known, d.Live, err = r.holder(stateDir)
	return d, err
}

// Detail reads one task.
func (s *source) Detail(ctx context.Context, id string) (explain.Detail, error) {
	i, err := s.readChecked(ctx, id)
	if err != nil {
		return explain.Detail{}, err
	}
	d, err := row{issue: i}.detail(s.stateDir)
	d.Linked = len(i.Dependencies)+len(i.Dependents) > 0
	return d, err
}

// Nodes reads every task.
func (s *source) Nodes(ctx context.Context) ([]explain.Node, error) {
	l, err := s.list(ctx)
	nodes := make([]explain.Node, len(l.rows))
	for at, r := range l.rows {
		nodes[at] = r.node()
	}
	return nodes, err
}

// Details reads every task in at most three calls. Only those that are blocked
// have their last outcome.
func (t *Tracker) Details(ctx context.Context, stateDir string) ([]explain.Detail, error) {
	l, err := t.list(ctx)
	if err != nil {
		return nil, err
	}
	// An ephemeral issue is none of the project's work, unless it holds some up.
	rows := slices.DeleteFunc(slices.Clone(l.rows), func(r row) bool { return r.Ephemeral && (!r.pending() || !l.holdsUp(r)) })
	var comments map[string][]remark
	if slices.ContainsFunc(rows, func(r row) bool { return r.Status == launcher.StatusBlocked }) {
		if comments, err = t.blockedComments(ctx); err != nil {
			return nil, err
		}
	}
	details := make([]explain.Detail, len(rows))
	for at, r := range rows {
		r.Comments = comments[r.ID]
		if details[at], err = r.detail(stateDir); err != nil {
			return nil, err
		}
	}
	return details, nil
}

// blockedComments uses an export, since `bd show` takes as long for each further
// id as for the first. The graph is not taken from it, as a setting can leave
// tasks out of one.
func (t *Tracker) blockedComments(ctx context.Context) (map[string][]remark, error) {
	cmd, err := t.command()
	if err != nil {
		return nil, err
	}
	cmd.Args = []string{"export"}
	comments := map[string][]remark{}
	err = cmd.Stream(ctx, func(r io.Reader) error {
		for lines := json.NewDecoder(r); ; {
			var i struct {
				ID, Status string
				Comments   []remark
			}
			switch err := lines.Decode(&i); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			case i.Status == launcher.StatusBlocked:
				comments[i.ID] = i.Comments
			}
		}
	})
	if err != nil {
		return nil, failed("export", nil, err)
	}
	return comments, nil
}
