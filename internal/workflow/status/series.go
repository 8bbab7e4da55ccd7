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
	// recent is how long status keeps mentioning work when it cannot tell whether the work was merged.
	recent = 14 * 24 * time.Hour
	// maxSquashChecks is the maximum number of series that are compared file by file to detect a
	// squash merge.
	maxSquashChecks = 25
)

// A workplace is what this machine knows of the tasks: their runs and their work.
type workplace interface {
	// holder finds the run that has claimed a task.
	holder(t task.Task) (holder.Run, error)
	present(ctx context.Context, series []task.Series) (map[string]worktree.SeriesState, error)
	// holds reports whether the checkout has the commit's changes. It detects a squash merge that
	// present has missed, but takes several git calls.
	holds(ctx context.Context, commit string) (bool, error)
	// reviewStages returns the stages to which the manifest gives a reviewer's role.
	reviewStages() ([]string, error)
}

// A trackedSeries is a series together with its state in Git and the tasks that examine it.
type trackedSeries struct {
	task.Series
	now worktree.SeriesState
	// reviews and ci include unfinished tasks. busy is set if any task that writes to the series or
	// examines it is unfinished.
	reviews, ci []task.Task
	busy        bool
	// due is the id of a finished epic that contains the series, and has not been reviewed yet.
	due string
}

// A readiness is what finished work asks of a person. Its kind is empty if it asks nothing.
type readiness struct {
	kind   Kind
	reason string
	next   explain.Request
}

func (s *Status) addSeries(ctx context.Context, v survey, place workplace) error {
	stages, err := place.reviewStages()
	s.addUnknown("The manifest", err)
	all := v.allSeries(stages)
	plain := make([]task.Series, len(all))
	for at, series := range all {
		plain[at] = series.Series
	}
	states, err := place.present(ctx, plain)
	if err != nil {
		return err
	}
	j := judge{survey: v, byCommit: map[string]*trackedSeries{}, known: map[string]readiness{}}
	squashChecks := 0
	for _, series := range all {
		series.now = states[series.ID]
		if v.scope[series.ID] && !series.busy && !series.now.Merged && series.now.Ref != "" && squashChecks < maxSquashChecks {
			squashChecks++
			if series.now.Merged, err = place.holds(ctx, series.now.Work.Commit); err != nil {
				return err
			}
		}
		j.index(series)
	}
	for _, series := range all {
		if found := j.readinessOf(series); found.kind != "" && v.scope[series.ID] {
			s.need(v.entry(found.kind, series.ID, found.reason), found.next)
		}
	}
	return nil
}

// allSeries returns each series that has work or may have, with its reviews and CI tasks attached.
func (v survey) allSeries(reviewStages []string) (all []*trackedSeries) {
	g, byID := v.graph, map[string]*trackedSeries{}
	for t := range g.All() {
		byHand := t.Evidence.Role == "" && t.Status == task.Closed && g.Role(t) == ""
		if !t.Amends() && (t.Evidence.Role.Traits().Writes || byHand) {
			series := &trackedSeries{Series: g.Series(t.ID)}
			series.busy = slices.ContainsFunc(series.Tasks, unfinished)
			all, byID[t.ID] = append(all, series), series
		}
	}
	for t := range g.All() {
		reviews := g.Role(t).Traits().NeedsVerdict || t.Evidence.Role.Traits().NeedsVerdict ||
			slices.ContainsFunc(reviewStages, func(stage string) bool { return task.NormalizeStage(stage) == task.NormalizeStage(t.Stage()) })
		if !reviews && !t.IsCI() && g.Role(t) == "" && t.Link.Kind != task.Finding {
			continue
		}
		for _, id := range examinedBy(g, t) {
			if series := byID[id]; series != nil {
				series.attach(t, reviews)
			}
		}
	}
	return all
}

func unfinished(t task.Task) bool { return t.Status != task.Closed }

// examinedBy returns the ids of the series that t examines, or has examined.
func examinedBy(g *task.Graph, t task.Task) (ids []string) {
	for _, s := range g.Subjects(t) {
		ids = append(ids, s.ID)
	}
	for _, saw := range t.Evidence.Saw {
		ids = append(ids, saw.Series)
	}
	if ci, _ := t.CI(); ci.Series != "" {
		ids = append(ids, ci.Series)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (series *trackedSeries) attach(t task.Task, reviews bool) {
	// The review of an epic is optional, so it counts only once someone has started it.
	if t.Type == task.Epic && t.Stage() != task.StageReview && len(t.Evidence.Saw) == 0 &&
		t.Status != task.InProgress && t.Status != task.Blocked {
		if unfinished(t) {
			series.due = t.ID
		}
		return
	}
	series.busy = series.busy || unfinished(t)
	if t.IsCI() {
		series.ci = append(series.ci, t)
	} else if reviews {
		series.reviews = append(series.reviews, t)
	}
}
