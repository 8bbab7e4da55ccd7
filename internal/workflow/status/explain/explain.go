// Package explain says why a task stands where it does, and what a person can
// do about it now. It changes nothing.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/ui"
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
	// Await is what a gate waits for, and Excepted says that an exception closed the task.
	Await    string
	Excepted bool
	// Linked is false if no other task bears on how it stands.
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
	// Expired says that a run has claimed it, and has long given no sign of life.
	Expired bool
}

// An Outcome is what a run left on a task. Run is empty if there is none.
type Outcome struct{ Run, Actor, Reason, Checks, Next string }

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
	node, listed := g.nodes[d.ID]
	if listed {
		d.Item = node.Item // Only a listing gives its edges.
	}
	e := Explanation{Version: 1, ID: d.ID, Title: d.Title, Stage: d.Stage, Assignee: d.Assignee, Live: d.Live, Session: d.session()}
	if stage := g.flow.Stage(d.Item); stage != d.Item.Stage() {
		e.Stage = stage
	}
	s := g.standing(d)
	if waits := g.waits(node); len(waits) > 0 && !s.despiteWaits {
		own := s.Reason
		s.Reason = "it waits for " + describe(waits)
		if s.State != Ready || d.Last.Run != "" {
			s.Reason += "; besides, " + strings.TrimPrefix(own, nothingInTheWay+"; ")
		}
		s.State = launcher.StatusBlocked
		s.Next, err = g.request(ctx, source, g.firstEnd(node))
	}
	e.State, e.Reason, e.Next = s.State, s.Reason, s.Next.String()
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
func (g graph) request(ctx context.Context, source Source, e end) (Request, error) {
	switch {
	case e.circle:
		return e.breakCircle(), nil
	case e.deferral:
		return undefer(e.on).about(e.on), nil
	}
	d, err := source.Detail(ctx, e.on.ID)
	if err != nil {
		return Request{}, err
	}
	d.Item = e.on.Item
	return g.standing(d).Next.about(d.Node), nil
}

func (e end) breakCircle() Request {
	return Request{fmt.Sprintf("the tasks wait for each other in a circle through %v; break it with", e.on), "bd dep remove " + ui.Word(e.from) + " " + ui.Word(e.to)}
}
