// Package explain says why a task stands where it does, and what a person can
// do about it now. It changes nothing.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"agentflow/internal/finding"
	"agentflow/internal/ui"
	"agentflow/launcher"
)

// A Source is the work graph.
type Source interface {
	// Detail reads the task with exactly this id.
	Detail(ctx context.Context, id string) (Detail, error)
	// Nodes reads every task.
	Nodes(ctx context.Context) ([]Node, error)
}

// A Detail is all that is known of one task.
type Detail struct {
	Node
	Stage, CloseReason string
	// Linked is false if no unfinished task could be holding it up.
	Linked bool
	// Invalid is what is wrong with its labels or metadata.
	Invalid finding.List
	// Last is the outcome of its last run, unless that closed it.
	Last Outcome
	// Run is the run that has claimed it. Known says that its record is on this
	// machine, and Live that its lock is held.
	Run         string
	Known, Live bool
	Lease       time.Time
}

// An Outcome is what a run left on a task. Run is empty if there is none.
type Outcome struct{ Run, Reason, Checks, Next string }

// An Explanation is the answer for one task.
type Explanation struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Title   string `json:"title"`
	Stage   string `json:"stage"`
	// State is "ready", or a status. A task with open blockers is "blocked".
	State    string `json:"state"`
	Reason   string `json:"reason"`
	Assignee string `json:"assignee"`
	Live     bool   `json:"live"`
	// Session says what is known of the claim, if the task is claimed.
	Session string `json:"session,omitempty"`
	Next    string `json:"next"`
}

// Task explains one task, in at most three reads however long its chain of blockers is.
func Task(ctx context.Context, source Source, id string) (Explanation, error) {
	d, err := source.Detail(ctx, id)
	if err != nil {
		return Explanation{}, err
	}
	var nodes []Node
	if d.Linked && d.Status != launcher.StatusClosed {
		if nodes, err = source.Nodes(ctx); err != nil {
			return Explanation{}, err
		}
	}
	g := newGraph(nodes, time.Now())
	e := Explanation{Version: 1, ID: d.ID, Title: d.Title, Stage: d.Stage, Assignee: d.Assignee, Live: d.Live, Session: d.session()}
	e.State, e.Reason, e.Next = g.standing(d)
	node := g.nodes[d.ID]
	waits := g.waits(node)
	if len(waits) == 0 {
		return e, nil
	}
	own := e.Reason
	e.Reason = "it waits for " + describe(waits)
	if e.State != ready || d.Last.Run != "" {
		e.Reason += "; besides, " + strings.TrimPrefix(own, nothingInTheWay+"; ")
	}
	e.State = launcher.StatusBlocked
	e.Next, err = g.request(ctx, source, g.firstEnd(node))
	return e, err
}

func (d Detail) session() string {
	switch {
	case d.Live:
		return "its run is live on this machine"
	case d.Status == launcher.StatusInProgress:
		return "claimed; live session not established"
	}
	return ""
}

func describe(waits []wait) string {
	parts := make([]string, len(waits))
	for i, w := range waits {
		parts[i] = strings.TrimSpace(fmt.Sprintf("%s %v (%s, %s)", w.how, w.on, w.on.Status, cmp.Or(w.on.Assignee, "unassigned")))
	}
	return ui.Some(parts, 10)
}

// request is what to do at the end of a chain.
func (g graph) request(ctx context.Context, source Source, e end) (string, error) {
	switch {
	case e.circle:
		return fmt.Sprintf("the tasks wait for each other in a circle through %v; break it with: bd dep remove %s %s", e.on, ui.Word(e.from), ui.Word(e.to)), nil
	case e.deferral:
		return fmt.Sprintf("for %v, %s", e.on, undefer(e.on)), nil
	}
	d, err := source.Detail(ctx, e.on.ID)
	if err != nil {
		return "", err
	}
	_, _, next := g.standing(d)
	return fmt.Sprintf("for %v, %s", d.Node, next), nil
}
