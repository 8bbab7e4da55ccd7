package status

import (
	"context"
	"slices"
	"time"

	"agentflow/internal/task"
	"agentflow/internal/workflow/holder"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workspace/worktree"
)

const (
	// recent is how long work that cannot be seen to be merged stays of interest.
	recent = 14 * 24 * time.Hour
	// closeLooks bounds the lines for which a squash is searched file by file.
	closeLooks = 25
)

// A workplace is what this machine knows of the tasks: their runs and their work.
type workplace interface {
	// holder finds the run that has claimed a task.
	holder(i task.Task) (holder.Run, error)
	present(ctx context.Context, subjects []task.Series) (map[string]worktree.SeriesState, error)
	// holds finds a squash that present has missed, at the price of several git calls.
	holds(ctx context.Context, commit string) (bool, error)
	// reviewStages are those that the manifest gives to reviewers.
	reviewStages() ([]string, error)
}

// A line is one writer's work, with the tasks that look at it.
type line struct {
	task.Series
	now worktree.SeriesState
	// reviews and ci may be open. busy says that some task on the line is.
	reviews, ci []task.Task
	busy        bool
	// due is a finished epic that holds it, and has not been reviewed yet.
	due string
}

// A readiness is what finished work asks of a person. Its kind is empty if it asks nothing.
type readiness struct {
	kind   Kind
	reason string
	next   explain.Request
}

func (s *Status) addLines(ctx context.Context, v survey, place workplace) error {
	stages, err := place.reviewStages()
	s.addUnknown("The manifest", err)
	all := v.lines(stages)
	subjects := make([]task.Series, len(all))
	for at, l := range all {
		subjects[at] = l.Series
	}
	states, err := place.present(ctx, subjects)
	if err != nil {
		return err
	}
	j := judge{survey: v, byCommit: map[string]*line{}, known: map[string]readiness{}}
	looks := 0
	for _, l := range all {
		l.now = states[l.ID]
		if v.scope[l.ID] && !l.busy && !l.now.Merged && l.now.Ref != "" && looks < closeLooks {
			looks++
			if l.now.Merged, err = place.holds(ctx, l.now.Work.Commit); err != nil {
				return err
			}
		}
		j.index(l)
	}
	for _, l := range all {
		if found := j.readinessOf(l); found.kind != "" && v.scope[l.ID] {
			s.need(v.entry(found.kind, l.ID, found.reason), found.next)
		}
	}
	return nil
}

// lines gathers every task that has written, or may have.
func (v survey) lines(reviewStages []string) (all []*line) {
	g, byID := v.graph, map[string]*line{}
	for i := range g.All() {
		byHand := i.Evidence.Role == "" && i.Status == task.Closed && g.Role(i) == ""
		if !i.Amends() && (i.Evidence.Role.Traits().Writes || byHand) {
			l := &line{Series: g.Series(i.ID)}
			l.busy = slices.ContainsFunc(l.Tasks, unfinished)
			all, byID[i.ID] = append(all, l), l
		}
	}
	for i := range g.All() {
		reviews := g.Role(i).Traits().NeedsVerdict || i.Evidence.Role.Traits().NeedsVerdict ||
			slices.ContainsFunc(reviewStages, func(stage string) bool { return task.NormalizeStage(stage) == task.NormalizeStage(i.Stage()) })
		if !reviews && !i.IsCI() && g.Role(i) == "" && i.Link.Kind != task.Finding {
			continue
		}
		for _, id := range about(g, i) {
			if l := byID[id]; l != nil {
				l.attach(i, reviews)
			}
		}
	}
	return all
}

func unfinished(i task.Task) bool { return i.Status != task.Closed }

// about names the lines that i looks at, or has looked at.
func about(g *task.Graph, i task.Task) (ids []string) {
	for _, s := range g.Subjects(i) {
		ids = append(ids, s.ID)
	}
	for _, saw := range i.Evidence.Saw {
		ids = append(ids, saw.Series)
	}
	if ci, _ := i.CI(); ci.Series != "" {
		ids = append(ids, ci.Series)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (l *line) attach(i task.Task, reviews bool) {
	// Nobody need ever review an epic, so it counts only once someone has begun.
	if i.Type == task.Epic && i.Stage() != task.StageReview && len(i.Evidence.Saw) == 0 && i.Status != task.InProgress && i.Status != task.Blocked {
		if unfinished(i) {
			l.due = i.ID
		}
		return
	}
	l.busy = l.busy || unfinished(i)
	if i.IsCI() {
		l.ci = append(l.ci, i)
	} else if reviews {
		l.reviews = append(l.reviews, i)
	}
}
