package status

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workspace/worktree"
)

// A judge works out whether each series' work is ready to merge.
type judge struct {
	survey
	all  []*trackedSeries
	byID map[string]*trackedSeries
	// byCommit holds the series of each proved commit, and of each branch's tip.
	byCommit map[string]*trackedSeries
	preview
	// assessments caches the results of assess.
	assessments map[string]assessment
	// rivals holds, for a ready series, the other ready series with which it conflicts.
	rivals map[string][]string
}

// An assessment says whether a series' work may be merged, leaving conflicts aside. The work is
// sound if doubt has no kind, and facts then say why.
type assessment struct {
	facts []string
	doubt readiness
}

// newJudge reads all that a judge needs from the workplace.
func newJudge(ctx context.Context, v survey, place workplace, reviewStages []string) (*judge, error) {
	j := &judge{
		survey: v, all: v.allSeries(reviewStages),
		byID: map[string]*trackedSeries{}, byCommit: map[string]*trackedSeries{}, assessments: map[string]assessment{},
	}
	branches, err := place.branches(ctx)
	if err != nil {
		return nil, err
	}
	j.setBranches(branches)
	j.all = append(j.all, j.seriesWithoutTasks(branches)...)
	plain := make([]task.Series, len(j.all))
	for at, series := range j.all {
		plain[at] = series.Series
	}
	states, err := place.present(ctx, plain)
	if err != nil {
		return nil, err
	}
	for _, series := range j.all {
		series.now = states[series.ID]
		j.index(series)
	}
	if err := j.previewMerges(ctx, place); err != nil {
		return nil, err
	}
	j.rivals, err = j.findRivals(ctx, place)
	return j, err
}

// seriesWithoutTasks returns an empty series for each local task branch whose task is not in the graph.
func (j *judge) seriesWithoutTasks(branches []git.Branch) (found []*trackedSeries) {
	for _, b := range branches {
		id, ok := worktree.TaskOfBranch(b.Name)
		if _, known := j.graph.Get(id); ok && b.Local && !known {
			found = append(found, &trackedSeries{Series: task.Series{ID: id}})
		}
	}
	return found
}

func (j *judge) index(series *trackedSeries) {
	j.byID[series.ID] = series
	for _, t := range series.Tasks {
		if w := t.Evidence.Work; w.Commit != w.Base {
			j.byCommit[w.Commit] = series
		}
	}
	if tip := series.now.Work.Commit; tip != "" && j.byCommit[tip] == nil {
		j.byCommit[tip] = series
	}
}

func (j *judge) named(id string) string {
	if t, ok := j.graph.Get(id); ok {
		return t.String()
	}
	return id
}

func (j *judge) readinessOf(series *trackedSeries) readiness {
	switch {
	case series.busy(), j.mergedOnGitHub(series):
	case len(series.now.Work.Files) > 0:
		return j.inPlace(series)
	case series.now.Missing && (series.now.Ref != "" || j.current(series)):
		branch := ui.Word(series.Work.Branch)
		return readiness{
			elsewhere, fmt.Sprintf("its proved commit, %.12s, is not in this repository, so it cannot be checked here", series.Work.Commit),
			explain.Request{Advice: "unless it is merged, push " + branch + " from the writer's machine; then run", Command: "git fetch --all"},
		}
	case series.now.Ref == "": // Work whose branch a person has deleted was merged, or given up.
	case !series.now.Merged:
		return j.onBranch(series)
	case j.target == "": // To be in a detached HEAD is not to be merged.
		return j.noTarget()
	}
	return readiness{}
}

// mergedOnGitHub reports whether `ci watch` saw the series merged. The checkout may not have pulled
// the merge yet.
func (j *judge) mergedOnGitHub(series *trackedSeries) bool {
	return slices.ContainsFunc(series.ci, func(t task.Task) bool {
		ci, _ := t.CI()
		return ci.Merged && ci.State == task.CIPassed && ci.Series == series.ID && ci.Work == series.Work.Commit &&
			(series.now.Ref == "" || j.isAt(series, ci.Work) || j.isHead(series, ci))
	})
}

// isAt reports whether the series' work is now at commit, leaving review commits aside.
func (j *judge) isAt(series *trackedSeries, commit string) bool {
	return commit != "" && j.incoming.WorkOf(series.now.Work.Commit) == j.incoming.WorkOf(commit)
}

// isHead reports whether the series' work is now at the head of the pull request that CI saw.
func (j *judge) isHead(series *trackedSeries, ci task.CI) bool {
	return j.isAt(series, ci.Head) || j.isAt(series, ci.BelowHead)
}

// current reports whether the series was proved recently, or has an unfinished parent.
func (j *judge) current(series *trackedSeries) bool {
	return j.now.Sub(series.Latest.Updated) < recent ||
		slices.ContainsFunc(series.Tasks[0].Parents, func(id string) bool { return unfinished(j.get(id)) })
}

// inPlace judges work that was done in place. There is nothing to merge, so it reports only a void
// approval. It ignores changes that later tasks have proved.
func (j *judge) inPlace(series *trackedSeries) readiness {
	if len(series.reviews) == 0 || !j.current(series) {
		return readiness{}
	}
	_, doubt := j.reviews(series)
	if doubt.kind == "" {
		return doubt
	}
	since := j.graph.Context(series.reviews[0], nil).LastDigests
	maps.DeleteFunc(since, func(path, _ string) bool { _, own := series.Work.Files[path]; return !own })
	if !series.now.Work.Same(series.Work) && maps.Equal(since, series.now.Work.Files) {
		return readiness{}
	}
	return doubt
}

// onBranch judges a finished series whose branch is not merged.
func (j *judge) onBranch(series *trackedSeries) readiness {
	found, trial := j.assess(series), j.trials[j.tip(series)]
	switch {
	case j.target == "":
		return j.noTarget()
	case found.doubt.kind != "":
		return j.withMergeAnyway(series, found.doubt, trial)
	case trial.Err != nil:
		return untried(trial.Err)
	case trial.Tree == "":
		return j.conflicting(series, trial)
	}
	facts := append(slices.Clip(found.facts), "it merges cleanly into "+j.target)
	if rivals := j.rivals[series.ID]; len(rivals) > 0 {
		facts = append(facts, "it will conflict once you have merged "+ui.Some(rivals, 3))
		if join := j.resolvedBy(series); join != nil {
			facts = append(facts, "to avoid that, merge only "+join.now.Ref+", which joins it with other work")
		}
	}
	advice := "if you accept the work, run"
	for _, t := range series.ci {
		if ci, _ := t.CI(); ci.Series == series.ID && ci.URL != "" && ci.State == task.CIPassed && j.isHead(series, ci) {
			advice = "if you accept the work, merge " + ci.URL + ", or run"
		}
	}
	return readiness{merge, strings.Join(facts, "; "), explain.Request{Advice: advice, Command: mergeCommand(series)}}
}

// resolvedBy returns a series that is ready to merge, and that started from a merge which holds the
// present work of lower. It returns nil if there is none.
func (j *judge) resolvedBy(lower *trackedSeries) *trackedSeries {
	for _, series := range j.all {
		base := j.incoming.Commits[series.Work.Base]
		if worktree.IsJoin(base.Message, base.Parents) && !series.busy() && !series.now.Merged && series.now.Ref != "" &&
			j.trials[j.tip(series)].Tree != "" && j.builtOn(series.Work.Commit, lower) && j.assess(series).doubt.kind == "" {
			return series
		}
	}
	return nil
}

// assess weighs the evidence for a finished series. If that holds, it looks at what else the merge
// would bring.
func (j *judge) assess(series *trackedSeries) (found assessment) {
	if known, ok := j.assessments[series.ID]; ok {
		return known
	}
	j.assessments[series.ID] = found // Two branches can hold each other's work.
	for _, part := range []func(*trackedSeries) ([]string, readiness){j.reviews, j.proof, j.checks} {
		facts, doubt := part(series)
		found.facts = append(found.facts, facts...)
		if found.doubt.kind == "" {
			found.doubt = doubt
		} else if doubt.kind != "" {
			found.doubt.reason += "; " + doubt.reason
		}
	}
	if found.doubt.kind == "" {
		facts, doubt := j.history(series)
		found = assessment{append(found.facts, facts...), doubt}
	}
	j.assessments[series.ID] = found
	return found
}

// proof checks that a run's checks, or an exception, cover the branch as it is now. It returns the
// facts in favour, and a doubt if the branch is not covered.
func (j *judge) proof(series *trackedSeries) (facts []string, doubt readiness) {
	if len(series.Tasks) == 0 {
		return nil, readiness{kind: unproved, reason: "it is not merged, and no task in this store has the id " + series.ID}
	}
	covered := series.now.Work.Same(series.Work)
	if covered {
		facts = append(facts, fmt.Sprintf("its checks passed on %.12s", series.Work.Commit))
	}
	for _, t := range series.ByHand {
		if !t.Excepted() {
			return facts, readiness{kind: unproved, reason: j.named(t.ID) + " was closed without a run's evidence or an exception"}
		}
		covered = covered || !t.Updated.Before(series.Latest.Updated)
		facts = append(facts, j.excepted(t))
	}
	if !covered {
		doubt = readiness{
			unproved, fmt.Sprintf("%s has changed since its checks passed on %.12s", series.now.Ref, series.Work.Commit), j.proveAgain(series),
		}
	}
	return facts, doubt
}

func (j *judge) excepted(t task.Task) string {
	e, _ := task.ParseException(t.CloseReason)
	return fmt.Sprintf("%s was closed by an exception (%s. Why: %s)", t, e.By, e.Why)
}

// checks checks that each CI task passed on the branch's tip. Its results are like those of proof.
func (j *judge) checks(series *trackedSeries) (facts []string, doubt readiness) {
	unwatched := ""
	for _, t := range series.ci {
		ci, _ := t.CI()
		tip := series.now.Work.Commit
		switch {
		case t.Excepted():
			facts = append(facts, j.excepted(t))
		case ci.State != task.CIPassed:
			return facts, readiness{
				explain.CI, j.named(t.ID) + " was closed without a pass of CI",
				explain.Request{Advice: "have it watched again with", Command: "bd reopen " + ui.Word(t.ID)},
			}
		case ci.Series != series.ID && j.builtOn(ci.Work, series):
			facts = append(facts, fmt.Sprintf("CI passed on %s#%d, which holds it as part of %s", ci.Repo, ci.PR, j.named(ci.Series)))
		case ci.Series != series.ID:
			unwatched = fmt.Sprintf("CI has not run on it, since %s watched the work of %s", j.named(t.ID), j.named(ci.Series))
		case j.isHead(series, ci):
			facts = append(facts, fmt.Sprintf("CI passed on %s#%d", ci.Repo, ci.PR))
		case j.isAt(series, ci.Work):
			facts = append(facts, fmt.Sprintf("CI passed on %s#%d, whose head %.12s has later commits that nobody here has checked",
				ci.Repo, ci.PR, ci.Head))
		default:
			return facts, readiness{
				explain.CI, fmt.Sprintf("CI passed on %.12s, and the branch is now at %.12s", ci.Head, tip),
				explain.Request{Advice: "push it, and run", Command: explain.Watch(t.ID, ci)},
			}
		}
	}
	if unwatched != "" && len(facts) == 0 {
		doubt = readiness{explain.CI, unwatched, explain.Request{
			Advice:  "give its pull request a CI task of its own with",
			Command: "bd create 'CI passes' --labels stage:ci --deps " + ui.Word(series.ID),
		}}
	}
	return facts, doubt
}

// builtOn reports whether the series of commit started from lower's present work: directly, through
// other series, or from a merge that holds it.
func (j *judge) builtOn(commit string, lower *trackedSeries) bool {
	seen := map[string]bool{}
	for queue := []string{commit}; len(queue) > 0; queue = queue[1:] {
		var below []string
		switch c := j.incoming.Commits[queue[0]]; {
		case seen[queue[0]]:
		case worktree.IsJoin(c.Message, c.Parents):
			below = c.Parents
		case j.byCommit[queue[0]] != nil:
			below = []string{j.byCommit[queue[0]].Work.Base}
		}
		seen[queue[0]] = true
		for _, id := range below {
			if j.isAt(lower, id) {
				return true
			}
			queue = append(queue, j.incoming.WorkOf(id))
		}
	}
	return false
}
