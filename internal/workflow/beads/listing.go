package beads

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"agentflow/internal/task"
)

// A listing is the whole graph at one moment. A call of bd costs more than hundreds
// of rows do, so one listing is used in place of several calls where it can be.
type listing struct {
	graph *task.Graph
	// uncommented holds the ids of the tasks that bd says have no comments.
	uncommented map[string]bool
	taken       time.Time
}

// list reads every issue with one call. It uses a query that every issue matches.
// Unlike `bd list`, a query hides no kind of issue, and takes half the time.
func (bd *client) list(ctx context.Context) (*listing, error) {
	issues, err := bd.issues(ctx, "query", "--all", "--limit=0", "priority>=0")
	l := &listing{uncommented: map[string]bool{}, taken: time.Now()}
	tasks := make([]task.Task, len(issues))
	for at, i := range issues {
		tasks[at] = i.task()
		l.uncommented[i.ID] = i.CommentCount != nil && *i.CommentCount == 0
	}
	err = cmp.Or(err, task.DropInheritedStages(tasks, bd.stageRoles()))
	l.graph = task.NewGraph(tasks)
	return l, err
}

// issues runs a bd command that prints a list of issues.
func (bd *client) issues(ctx context.Context, args ...string) ([]issue, error) {
	var issues []issue
	if err := bd.withVersionCheck(ctx, func() error { return bd.call(ctx, &issues, "", args...) }); err != nil {
		return nil, err
	}
	return issues, nil
}

// graphWith returns a graph that contains an issue from `bd show`: the listing's if
// it has the issue, and otherwise the issue's neighbours.
func (l *listing) graphWith(i issue) *task.Graph {
	if _, listed := l.graph.Get(i.ID); listed {
		return l.graph
	}
	return i.neighbours()
}

// Graph reads the project's work with one call. See task.Graph.ProjectWork.
func (t *Tracker) Graph(ctx context.Context) (*task.Graph, error) {
	l, err := t.bd.list(ctx)
	return l.graph.ProjectWork(), err
}

// WholeGraph reads every task with one call, including ephemeral tasks and templates.
func (t *Tracker) WholeGraph(ctx context.Context) (*task.Graph, error) {
	l, err := t.bd.list(ctx)
	return l.graph, err
}

// Tasks reads every task in at most three calls. Only blocked tasks have their comments.
func (t *Tracker) Tasks(ctx context.Context) ([]task.Task, error) {
	l, err := t.bd.list(ctx)
	tasks := slices.Collect(l.graph.All())
	if err != nil || !slices.ContainsFunc(tasks, func(i task.Task) bool { return i.Status == task.Blocked }) {
		return tasks, err
	}
	comments, err := t.bd.blockedComments(ctx)
	for at := range tasks {
		tasks[at].Comments = comments[tasks[at].ID]
	}
	return tasks, err
}

// blockedComments returns the comments of each blocked task. It uses `bd export`, because `bd show` is
// slow for each id. The export cannot supply the graph too, because a setting can leave tasks out of
// it.
func (bd *client) blockedComments(ctx context.Context) (map[string][]task.Comment, error) {
	cmd, err := bd.command()
	if err != nil {
		return nil, err
	}
	cmd.Args = []string{"export"}
	comments := map[string][]task.Comment{}
	err = cmd.Stream(ctx, func(r io.Reader) error {
		for lines := json.NewDecoder(r); ; {
			var i struct {
				ID       string
				Status   task.Status
				Comments []task.Comment
			}
			switch err := lines.Decode(&i); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			case i.Status == task.Blocked:
				comments[i.ID] = i.Comments
			}
		}
	})
	if err != nil {
		return nil, failed("export", nil, err)
	}
	return comments, nil
}
