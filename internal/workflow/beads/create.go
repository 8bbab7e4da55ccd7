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

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
)

// longestTitle is bd's limit, in bytes.
const longestTitle = 500

func title(s string) string { return ui.Cut(ui.Line(s), longestTitle) }

// Create makes the task and its edges in one write, unless its id exists.
func (t *Tracker) Create(ctx context.Context, actor string, d task.Draft) (created bool, err error) {
	if err := errors.Join(ctx.Err(), t.bd.checkVersion(ctx)); err != nil {
		return false, err
	}
	args, err := createArgs(d)
	if err != nil {
		return false, err
	}
	ctx = context.WithoutCancel(ctx)
	if err = t.bd.call(ctx, new(struct{}), text(d.Description), append(args, "--actor="+actor)...); err == nil {
		return true, nil
	}
	// bd fails in the same way for an id that exists, so read to find out.
	found, readErr := t.bd.issues(ctx, "list", "--all", "--id="+d.ID)
	if readErr == nil && slices.ContainsFunc(found, func(i issue) bool { return i.ID == d.ID }) {
		return false, nil
	}
	return false, err
}

func createArgs(d task.Draft) ([]string, error) {
	args := []string{
		"create", "--id=" + d.ID, "--title=" + title(d.Title), "--type=" + cmp.Or(d.Type, "task"), "--status=" + string(cmp.Or(d.Status, task.Open)),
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

// edges returns a draft's edges in the form that --deps takes. bd allows only one edge between two
// tasks.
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
