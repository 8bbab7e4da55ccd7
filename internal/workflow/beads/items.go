package beads

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// A row is an issue in a listing, which gives its dependencies as edges.
type row struct {
	issue
	Priority     int       `json:"priority"`
	Created      time.Time `json:"created_at"`
	CommentCount *int      `json:"comment_count"`
	Edges        []struct {
		On       string `json:"depends_on_id"`
		Type     string `json:"type"`
		Metadata string `json:"metadata"`
	} `json:"dependencies"`
}

func (r row) item() task.Task {
	i := task.Task{
		ID: r.ID, Title: r.Title, Description: r.Description, Acceptance: r.Acceptance, Type: r.Type, Status: r.Status, Assignee: r.Assignee,
		CloseReason: r.CloseReason, Priority: r.Priority, Labels: r.Labels, Created: r.Created, Updated: r.Updated, DeferUntil: r.DeferUntil, Lease: r.leaseEnd(),
	}
	for _, edge := range r.Edges {
		switch edge.Type {
		case blocks, conditional:
			i.After = append(i.After, edge.On)
		case parentChild:
			i.Parents = append(i.Parents, edge.On)
		}
	}
	_ = json.Unmarshal(r.Metadata, &i.Metadata) // What is no object has no keys, and is refused at its launch.
	i.Invalid = errors.Join(i.Decode(task.LinkKey, task.Version, &i.Link), i.Decode(task.EvidenceKey, task.Version, &i.Evidence))
	return i
}

// Graph reads every issue with one call.
func (t *Tracker) Graph(ctx context.Context) (*task.Graph, error) {
	l, err := t.list(ctx)
	return l.graph(), err
}

func (t *Tracker) rows(ctx context.Context, args ...string) ([]row, error) {
	var rows []row
	if err := t.besideVersionCheck(ctx, func() error { return t.call(ctx, &rows, "", args...) }); err != nil {
		return nil, err
	}
	return rows, nil
}

func (t *Tracker) items(ctx context.Context, args ...string) ([]task.Task, error) {
	rows, err := t.rows(ctx, args...)
	items := make([]task.Task, len(rows))
	for at, r := range rows {
		items[at] = r.item()
	}
	return items, err
}

// longestTitle is bd's limit, in bytes.
const longestTitle = 500

func title(s string) string { return ui.Cut(ui.Line(s), longestTitle) }

// Create makes the item and its edges in one write, unless its id exists.
func (t *Tracker) Create(ctx context.Context, actor string, d task.Draft) (created bool, err error) {
	if err := errors.Join(ctx.Err(), t.checkVersion(ctx)); err != nil {
		return false, err
	}
	args, err := createArgs(d)
	if err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	if err = t.call(ctx, new(struct{}), text(d.Description), append(args, "--actor="+actor)...); err == nil {
		return true, nil
	}
	// Only a read tells a duplicate from a failure.
	found, readErr := t.items(ctx, "list", "--all", "--id="+d.ID)
	if readErr == nil && slices.ContainsFunc(found, func(i task.Task) bool { return i.ID == d.ID }) {
		return false, nil
	}
	return false, err
}

func createArgs(d task.Draft) ([]string, error) {
	args := []string{
		"create", "--id=" + d.ID, "--title=" + title(d.Title), "--type=" + cmp.Or(d.Type, "task"), "--status=" + cmp.Or(d.Status, task.Open),
		"--priority=" + strconv.Itoa(d.Priority), "--assignee=" + d.Assignee, "--acceptance=" + text(d.Acceptance),
	}
	if text(d.Description) != "" {
		args = append(args, "--body-file=-")
	}
	for _, label := range d.Labels {
		// The flag's value is a line of CSV.
		args = append(args, `--labels="`+strings.ReplaceAll(label, `"`, `""`)+`"`)
	}
	for _, edge := range edges(d) {
		args = append(args, "--deps="+edge)
	}
	metadata := map[string]any{}
	maps.Copy(metadata, d.Metadata)
	d.Link.Version = task.Version
	if d.Link.Kind != "" {
		metadata[task.LinkKey] = d.Link
	}
	data, err := json.Marshal(metadata)
	return append(args, "--metadata="+string(data)), err
}

// edges spells a draft's edges as --deps takes them. A pair may have only one.
func edges(d task.Draft) []string {
	all := slices.Clone(d.After)
	if d.Parent != "" {
		all = append(all, parentChild+":"+d.Parent)
	}
	if origin := d.Link.Origin; origin != "" && origin != d.Parent && !slices.Contains(d.After, origin) {
		all = append(all, "discovered-from:"+origin)
	}
	return all
}
