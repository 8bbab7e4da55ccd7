// Package explain says why a task stands where it does, and what a person can
// do about it now. It changes nothing.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workflow/holder"
)

// A Source is the tracker that tasks are read from.
type Source interface {
	// Show reads the task with exactly this id, and its comments. linked reports
	// whether any edge joins the task to another.
	Show(ctx context.Context, id string) (_ task.Task, linked bool, err error)
	// WholeGraph reads every task.
	WholeGraph(ctx context.Context) (*task.Graph, error)
}

// An Explanation is the answer for one task.
type Explanation struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Title   string `json:"title"`
	Stage   string `json:"stage"`
	// State is "ready", or a status. A task with open blockers is "blocked".
	State    task.Status `json:"state"`
	Reason   string      `json:"reason"`
	Assignee string      `json:"assignee"`
	Live     bool        `json:"live"`
	// Session says what is known of the claim, if the task is claimed.
	Session string `json:"session,omitempty"`
	// Branch is the kind of the entry that status has for a closed task's branch, if it has one.
	Branch Need   `json:"branch_state,omitempty"`
	Next   string `json:"next"`
}

// Task explains one task, in at most three reads however long its chain of blockers
// is. It looks for runs in stateDir.
func Task(ctx context.Context, source Source, stateDir, id string) (Explanation, error) {
	return explain(ctx, source, id, func(t task.Task) (holder.Run, error) { return holder.Find(stateDir, t) })
}

func explain(ctx context.Context, source Source, id string, findHolder func(task.Task) (holder.Run, error)) (Explanation, error) {
	t, linked, err := source.Show(ctx, id)
	if err != nil {
		return Explanation{}, err
	}
	held, err := findHolder(t)
	b := &Board{graph: task.NewGraph(nil), now: time.Now()}
	if err == nil && (linked && t.Status != task.Closed || t.MayInheritStage()) {
		b.graph, err = source.WholeGraph(ctx)
	}
	if err != nil {
		return Explanation{}, err
	}
	t = b.graph.WithStage(t)
	s := b.standing(t, held)
	if waits := b.waits(t.ID); len(waits) > 0 && !s.despiteWaits && t.Status != task.Closed {
		reason := "it waits for " + describe(waits)
		if s.State != Ready || t.LastAttempt().Run != "" {
			reason += "; besides, " + cmp.Or(s.remarks, s.Reason)
		}
		s.State, s.Reason = task.Blocked, reason
		s.Next, err = b.requestAt(ctx, b.firstEnd(t), source, findHolder)
	}
	return Explanation{
		Version: 1, ID: t.ID, Title: t.Title, Stage: b.graph.Stage(t), State: s.State, Reason: s.Reason,
		Assignee: t.Assignee, Live: held.Live, Session: session(t, held), Next: s.Next.String(),
	}, err
}

func session(t task.Task, held holder.Run) string {
	switch {
	case held.Live:
		return "its run is live on this machine"
	case t.Status == task.InProgress:
		return "claimed; live session not established"
	}
	return ""
}

func describe(waits task.Blockers) string {
	parts := make([]string, len(waits))
	for i, w := range waits {
		var how string
		switch {
		case w.Reason == task.DeferredParent:
			how = "its deferred parent "
		case w.Reason == task.OpenChild:
			how = "its child "
		case len(w.Through) > 0:
			how = "what holds up its parent " + w.From + ", "
		}
		parts[i] = fmt.Sprintf("%s%v (%s, %s)", how, w.On, w.On.Status, cmp.Or(w.On.Assignee, "unassigned"))
	}
	return ui.Some(parts, 10)
}

// requestAt returns what a person can do at the end of a chain of waits.
func (b *Board) requestAt(ctx context.Context, e end, source Source, findHolder func(task.Task) (holder.Run, error)) (Request, error) {
	switch {
	case e.cycle:
		return e.breakCycle(), nil
	case e.Reason == task.DeferredParent:
		return undefer(e.On).about(e.On), nil
	}
	t, _, err := source.Show(ctx, e.On.ID)
	if err != nil {
		return Request{}, err
	}
	held, err := findHolder(t)
	return b.standing(b.graph.WithStage(t), held).Next.about(t), err
}

func (e end) breakCycle() Request {
	return Request{
		fmt.Sprintf("the tasks wait for each other in a circle through %v; break it with", e.On),
		"bd dep remove " + ui.Word(e.From) + " " + ui.Word(e.To),
	}
}
