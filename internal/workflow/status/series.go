package status

import (
	"context"
	"slices"
	"time"

	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workspace/worktree"
)

// recent is how long status keeps mentioning work when it cannot tell whether the work was merged.
const recent = 14 * 24 * time.Hour

// A trackedSeries is a series together with its state in Git and the tasks that examine it.
type trackedSeries struct {
	task.Series
	now worktree.SeriesState
	// reviews and ci include unfinished tasks.
	reviews, ci []task.Task
	// waitsFor is the id of an unfinished task that writes to the series or examines it, if any.
	waitsFor string
	// due is the id of a finished epic that contains the series, and has not been reviewed yet.
	due string
	// own caches the result of ownCommits.
	own []git.IncomingCommit
}

func (series *trackedSeries) busy() bool { return series.waitsFor != "" }

// waitFor makes the series wait for t if t is unfinished, unless the series already waits.
func (series *trackedSeries) waitFor(t task.Task) {
	if unfinished(t) && !series.busy() {
		series.waitsFor = t.ID
	}
}

// A readiness is what finished work asks of a person. Its kind is empty if it asks nothing.
type readiness struct {
	kind   Kind
	reason string
	next   explain.Request
}

// addSeries adds an entry for each series that asks something of a person. If git fails, it adds
// one entry that says so.
func (s *Status) addSeries(ctx context.Context, v survey, place workplace) error {
	stages, err := place.reviewStages()
	s.addUnknown("The manifest", err)
	j, err := newJudge(ctx, v, place, stages)
	if err != nil {
		s.addUnknown("The tasks' branches", err)
		return ctx.Err()
	}
	targetMissed := false
	for _, series := range j.all {
		switch found := j.readinessOf(series); {
		case found.kind == "":
		case !v.inScope(series.ID):
			s.Outside++
		case found == j.noTarget():
			targetMissed = true
		case len(series.Tasks) == 0:
			s.need(Entry{Kind: found.kind, Title: series.now.Ref, Owner: nobody, Reason: found.reason}, found.next)
		default:
			s.need(v.entry(found.kind, series.ID, found.reason), found.next)
		}
	}
	if found := j.noTarget(); targetMissed {
		s.need(Entry{Kind: found.kind, Title: "The branch to merge into", Owner: thisMachine, Reason: found.reason}, found.next)
	}
	return ctx.Err()
}

// allSeries returns each series that has work or may have, with its reviews and CI tasks attached.
func (v survey) allSeries(reviewStages []string) (all []*trackedSeries) {
	g, byID := v.graph, map[string]*trackedSeries{}
	for t := range g.All() {
		byHand := t.Evidence.Role == "" && t.Status == task.Closed && g.Role(t) == ""
		if !t.Amends() && (t.Evidence.Role.Traits().Writes || byHand) {
			series := &trackedSeries{Series: g.Series(t.ID)}
			for _, writer := range series.Tasks {
				series.waitFor(writer)
			}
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
	series.waitFor(t)
	if t.IsCI() {
		series.ci = append(series.ci, t)
	} else if reviews {
		series.reviews = append(series.reviews, t)
	}
}
