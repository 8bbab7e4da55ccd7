package beads

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/hosttool"
	"agentflow/launcher"
)

// An issue is what agentflow reads of bd's JSON.
type issue struct {
	ID          string          `json:"id"`
	Title       string          `json:"title"`
	Description string          `json:"description"`
	Acceptance  string          `json:"acceptance_criteria"`
	Design      string          `json:"design"`
	Notes       string          `json:"notes"`
	Status      string          `json:"status"`
	Type        string          `json:"issue_type"`
	Assignee    string          `json:"assignee"`
	CloseReason string          `json:"close_reason"`
	DeferUntil  time.Time       `json:"defer_until"`
	Lease       time.Time       `json:"lease_expires_at"`
	Updated     time.Time       `json:"updated_at"`
	Comments    []remark        `json:"comments"`
	Await       string          `json:"await_type"`
	Pinned      bool            `json:"pinned"`
	Ephemeral   bool            `json:"ephemeral"`
	Template    bool            `json:"is_template"`
	Labels      []string        `json:"labels"`
	Metadata    json.RawMessage `json:"metadata"`
	// Only `bd show` gives these two as issues, each with its Relation.
	Dependencies []issue `json:"dependencies"`
	Dependents   []issue `json:"dependents"`
	Relation     string  `json:"dependency_type"`
	// BlockedBy comes from `bd blocked`.
	BlockedBy []string `json:"blocked_by"`
}

func (i issue) heldBy(c launcher.Claim) bool {
	return i.Status == launcher.StatusInProgress && i.Assignee == c.Actor
}

// Task reads the task with exactly this id.
func (t *Tracker) Task(ctx context.Context, id string) (launcher.Task, error) {
	i, l, free := t.takeOffered(id)
	if !free {
		var err error
		if i, l, err = t.readAround(ctx, id); err != nil {
			return launcher.Task{}, err
		}
		_, free = l.free(id)
	}
	task, err := i.task()
	if err == nil && !free {
		task.Blockers, err = t.blockers(ctx, i)
	}
	if err != nil {
		return launcher.Task{}, err
	}
	task.DependsOn = i.dependsOn(l.rows)
	return task, i.situate(&task, l.graph())
}

// readAround reads an issue and, unless it has no edges, the rest of the graph.
func (t *Tracker) readAround(ctx context.Context, id string) (issue, *listing, error) {
	i, err := t.readChecked(ctx, id)
	if err == nil && i.Status == "deferred" && !i.DeferUntil.IsZero() && !i.deferred() {
		// bd ends a deferral that has run out only when asked what is ready.
		if err = t.call(ctx, new([]issue), "", "ready", "--limit=1"); err == nil {
			i, err = t.read(ctx, id)
		}
	}
	if err != nil || !i.linked() {
		return i, newListing(nil), err
	}
	l, err := t.list(ctx)
	return i, l, err
}

// readChecked is read for the first call of a command.
func (t *Tracker) readChecked(ctx context.Context, id string) (i issue, err error) {
	err = t.besideVersionCheck(ctx, func() error {
		i, err = t.read(ctx, id)
		return err
	})
	return i, err
}

// besideVersionCheck blames an old bd for any failure of read.
func (t *Tracker) besideVersionCheck(ctx context.Context, read func() error) error {
	version := make(chan error, 1)
	go func() { version <- t.checkVersion(ctx) }()
	err := read()
	return cmp.Or(<-version, err)
}

// read returns the issue with exactly this id, its comments and its neighbours.
func (t *Tracker) read(ctx context.Context, id string) (issue, error) {
	if id == "" || len(id) > 255 || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return issue{}, notFound(id, nil)
	}
	var shown, listed []issue
	showErr := t.call(ctx, &shown, "", "show", "--include-dependents", "--include-comments", "--id="+id)
	if i, ok := exactly(id, shown); ok && showErr == nil {
		return i, nil
	}
	if hosttool.Status(showErr) < 0 || passing(showErr) {
		return issue{}, showErr
	}
	// show completes a partial id, and fails alike for a missing task and a
	// broken store. list does neither, but it splits --id at commas.
	args := []string{"list", "--all", "--limit=0"}
	if !strings.Contains(id, ",") {
		args = append(args, "--id="+id)
	}
	if err := t.call(ctx, &listed, "", args...); err != nil {
		return issue{}, err
	}
	if _, ok := exactly(id, listed); ok {
		return issue{}, failed("show", nil, errors.Join(fmt.Errorf("it did not return %s, which exists", id), showErr))
	}
	return issue{}, notFound(id, shown)
}

func exactly(id string, issues []issue) (issue, bool) {
	if n := slices.IndexFunc(issues, func(i issue) bool { return i.ID == id }); n >= 0 {
		return issues[n], true
	}
	return issue{}, false
}

func notFound(id string, near []issue) error {
	f := finding.Finding{
		Code:    finding.TaskNotFound,
		Problem: fmt.Sprintf("no task has the id %.255q", id),
		Next:    "give a whole id; `bd ready` lists the tasks that can start",
	}
	if len(near) == 1 {
		f.Next = fmt.Sprintf("give the whole id, if you meant %s", near[0].ID)
	}
	return f
}

func isNotFound(err error) bool {
	f, ok := errors.AsType[finding.Finding](err)
	return ok && f.Code == finding.TaskNotFound
}
