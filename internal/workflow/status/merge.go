package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/workflow/status/explain"
)

// A judge works out, once for each series, whether its work is ready to merge.
type judge struct {
	survey
	byCommit map[string]*trackedSeries
	known    map[string]readiness
}

func (j judge) index(series *trackedSeries) {
	for _, t := range series.Tasks {
		if w := t.Evidence.Work; w.Commit != w.Base {
			j.byCommit[w.Commit] = series
		}
	}
	if tip := series.now.Work.Commit; tip != "" && j.byCommit[tip] == nil {
		j.byCommit[tip] = series
	}
}

func (j judge) named(id string) string { return j.get(id).String() }

func (j judge) readinessOf(series *trackedSeries) readiness {
	if found, ok := j.known[series.ID]; ok {
		return found
	}
	j.known[series.ID] = readiness{}
	switch {
	case series.busy, series.merged():
	case len(series.now.Work.Files) > 0:
		j.known[series.ID] = j.inPlace(series)
	case series.now.Missing && series.now.Ref == "" && j.current(series), series.now.Missing && series.now.Ref != "":
		branch := ui.Word(series.Work.Branch)
		j.known[series.ID] = readiness{
			elsewhere, fmt.Sprintf("its proved commit, %.12s, is not in this repository, so it cannot be checked here", series.Work.Commit),
			explain.Request{Advice: "unless it is merged, push " + branch + " from the writer's machine; then run", Command: "git fetch --all"},
		}
	case series.now.Ref != "": // Work whose branch a person has deleted was merged, or given up.
		j.known[series.ID] = j.onBranch(series)
	}
	return j.known[series.ID]
}

// merged reports whether the series is merged, according to Git or to what `ci watch` saw on GitHub.
// The checkout may not have pulled the merge yet.
func (series *trackedSeries) merged() bool {
	return series.now.Merged && !series.now.Missing || slices.ContainsFunc(series.ci, func(t task.Task) bool {
		ci, _ := t.CI()
		return ci.Merged && ci.State == task.CIPassed && ci.Series == series.ID && ci.Work == series.Work.Commit &&
			(series.now.Ref == "" || series.now.Work.Commit == ci.Work || series.now.Work.Commit == ci.Head)
	})
}

// current reports whether the series was proved recently, or has an unfinished parent.
func (j judge) current(series *trackedSeries) bool {
	return j.now.Sub(series.Latest.Updated) < recent ||
		slices.ContainsFunc(series.Tasks[0].Parents, func(id string) bool { return unfinished(j.get(id)) })
}

// inPlace judges work that was done in place. There is nothing to merge, so it reports only a void
// approval. It ignores changes that later tasks have proved.
func (j judge) inPlace(series *trackedSeries) readiness {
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

func (j judge) onBranch(series *trackedSeries) readiness {
	mergeIt := "git merge " + ui.Word(series.now.Ref)
	var facts []string
	var doubts []readiness
	for _, part := range []func(*trackedSeries) ([]string, readiness){j.reviews, j.proof, j.checks} {
		good, doubt := part(series)
		facts = append(facts, good...)
		if doubt.kind != "" {
			doubts = append(doubts, doubt)
		}
	}
	if len(doubts) > 0 {
		first := doubts[0]
		for _, other := range doubts[1:] {
			first.reason += "; " + other.reason
		}
		if first.next.Command == "" {
			first.next = explain.Request{Advice: "look at the branch and, to merge it anyway, run", Command: mergeIt}
		} else {
			first.next.Advice = "merge it anyway with `" + mergeIt + "`, or " + first.next.Advice
		}
		return first
	}
	// Merging a series also merges the series that it started from.
	if base := j.byCommit[series.Work.Base]; series.Work.Base != "" && base != nil && base != series && !base.merged() {
		if j.readinessOf(base).kind != merge && (base.busy || base.now.Ref != "") {
			return readiness{}
		}
		facts = append(facts, "it includes the unmerged work of "+j.named(base.ID))
	}
	advice := "if you accept the work, run"
	for _, t := range series.ci {
		if ci, _ := t.CI(); ci.Series == series.ID && ci.URL != "" && ci.State == task.CIPassed && ci.Head == series.now.Work.Commit {
			advice = "if you accept the work, merge " + ci.URL + ", or run"
		}
	}
	return readiness{merge, strings.Join(facts, "; "), explain.Request{Advice: advice, Command: mergeIt}}
}

// proof checks that a run's checks, or an exception, cover the branch as it is now. It returns the
// facts in favour, and a doubt if the branch is not covered.
func (j judge) proof(series *trackedSeries) (facts []string, doubt readiness) {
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
		doubt = readiness{kind: unproved, reason: fmt.Sprintf("%s has changed since its checks passed on %.12s",
			series.now.Ref, series.Work.Commit)}
	}
	return facts, doubt
}

func (j judge) excepted(t task.Task) string {
	e, _ := task.ParseException(t.CloseReason)
	return fmt.Sprintf("%s was closed by an exception (%s. Why: %s)", t, e.By, e.Why)
}

// checks checks that each CI task passed on the branch's tip. Its results are like those of proof.
func (j judge) checks(series *trackedSeries) (facts []string, doubt readiness) {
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
		case ci.Series != series.ID && j.builtOn(ci.Work, tip):
			facts = append(facts, fmt.Sprintf("CI passed on %s#%d, which holds it as part of %s", ci.Repo, ci.PR, j.named(ci.Series)))
		case ci.Series != series.ID:
			unwatched = fmt.Sprintf("CI has not run on it, since %s watched the work of %s", j.named(t.ID), j.named(ci.Series))
		case ci.Head == tip:
			facts = append(facts, fmt.Sprintf("CI passed on %s#%d", ci.Repo, ci.PR))
		case ci.Work == tip:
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

// builtOn reports whether the series of commit started from tip, directly or through other series.
func (j judge) builtOn(commit, tip string) bool {
	for seen := map[string]bool{}; j.byCommit[commit] != nil && !seen[commit]; {
		seen[commit], commit = true, j.byCommit[commit].Work.Base
		if commit == tip {
			return true
		}
	}
	return false
}
