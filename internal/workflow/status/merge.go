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

// A judge works out, once for each line, whether its work is ready to merge.
type judge struct {
	survey
	byCommit map[string]*line
	known    map[string]readiness
}

func (j judge) index(l *line) {
	for _, i := range l.Tasks {
		if w := i.Evidence.Work; w.Commit != w.Base {
			j.byCommit[w.Commit] = l
		}
	}
	if tip := l.now.Work.Commit; tip != "" && j.byCommit[tip] == nil {
		j.byCommit[tip] = l
	}
}

func (j judge) named(id string) string { return j.get(id).String() }

func (j judge) readinessOf(l *line) readiness {
	if found, ok := j.known[l.ID]; ok {
		return found
	}
	j.known[l.ID] = readiness{}
	switch {
	case l.busy, l.merged():
	case len(l.now.Work.Files) > 0:
		j.known[l.ID] = j.inPlace(l)
	case l.now.Missing && l.now.Ref == "" && j.current(l), l.now.Missing && l.now.Ref != "":
		branch := ui.Word(l.Work.Branch)
		j.known[l.ID] = readiness{
			elsewhere, fmt.Sprintf("its proved commit, %.12s, is not in this repository, so nothing can be said of it here", l.Work.Commit),
			explain.Request{Advice: "unless it is merged, push " + branch + " from the writer's machine; then run", Command: "git fetch --all"},
		}
	case l.now.Ref != "": // Work whose branch a person has deleted was merged, or given up.
		j.known[l.ID] = j.onBranch(l)
	}
	return j.known[l.ID]
}

// merged believes GitHub too, since the checkout may not have been pulled.
func (l *line) merged() bool {
	return l.now.Merged && !l.now.Missing || slices.ContainsFunc(l.ci, func(i task.Task) bool {
		ci, _ := i.CI()
		return ci.Merged && ci.State == task.CIPassed && ci.Series == l.ID && ci.Work == l.Work.Commit &&
			(l.now.Ref == "" || l.now.Work.Commit == ci.Work || l.now.Work.Commit == ci.Head)
	})
}

// current reports whether a line ended lately, or is part of something unfinished.
func (j judge) current(l *line) bool {
	return j.now.Sub(l.Latest.Updated) < recent || slices.ContainsFunc(l.Tasks[0].Parents, func(id string) bool { return unfinished(j.get(id)) })
}

// inPlace has nothing to merge. It passes over changes that later tasks have proved.
func (j judge) inPlace(l *line) readiness {
	if len(l.reviews) == 0 || !j.current(l) {
		return readiness{}
	}
	_, doubt := j.reviews(l)
	if doubt.kind == "" {
		return doubt
	}
	since := j.graph.Context(l.reviews[0], nil).LastDigests
	maps.DeleteFunc(since, func(path, _ string) bool { _, own := l.Work.Files[path]; return !own })
	if !l.now.Work.Same(l.Work) && maps.Equal(since, l.now.Work.Files) {
		return readiness{}
	}
	return doubt
}

func (j judge) onBranch(l *line) readiness {
	mergeIt := "git merge " + ui.Word(l.now.Ref)
	var said []string
	var doubts []readiness
	for _, part := range []func(*line) ([]string, readiness){j.reviews, j.proof, j.checks} {
		good, doubt := part(l)
		said = append(said, good...)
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
			first.next = explain.Request{Advice: "look at the branch and, to merge it knowingly, run", Command: mergeIt}
		} else {
			first.next.Advice = "merge it knowingly with `" + mergeIt + "`, or " + first.next.Advice
		}
		return first
	}
	// Merging a line merges the one that it was begun on.
	if base := j.byCommit[l.Work.Base]; l.Work.Base != "" && base != nil && base != l && !base.merged() {
		if j.readinessOf(base).kind != merge && (base.busy || base.now.Ref != "") {
			return readiness{}
		}
		said = append(said, "it includes the unmerged work of "+j.named(base.ID))
	}
	advice := "if you accept the work, run"
	for _, i := range l.ci {
		if ci, _ := i.CI(); ci.Series == l.ID && ci.URL != "" && ci.State == task.CIPassed && ci.Head == l.now.Work.Commit {
			advice = "if you accept the work, merge " + ci.URL + ", or run"
		}
	}
	return readiness{merge, strings.Join(said, "; "), explain.Request{Advice: advice, Command: mergeIt}}
}

// proof asks whether a run's checks, or an exception, cover the branch as it is.
func (j judge) proof(l *line) (said []string, doubt readiness) {
	covered := l.now.Work.Same(l.Work)
	if covered {
		said = append(said, fmt.Sprintf("its checks passed on %.12s", l.Work.Commit))
	}
	for _, i := range l.ByHand {
		if !i.Excepted() {
			return said, readiness{kind: unproved, reason: j.named(i.ID) + " was closed without a run's evidence or an exception"}
		}
		covered = covered || !i.Updated.Before(l.Latest.Updated)
		said = append(said, j.excepted(i))
	}
	if !covered {
		doubt = readiness{kind: unproved, reason: fmt.Sprintf("%s has changed since its checks passed on %.12s", l.now.Ref, l.Work.Commit)}
	}
	return said, doubt
}

func (j judge) excepted(i task.Task) string {
	e, _ := task.ParseException(i.CloseReason)
	return fmt.Sprintf("%s was closed by an exception (%s. Why: %s)", i, e.By, e.Why)
}

// checks asks whether each CI task passed on the branch's tip.
func (j judge) checks(l *line) (said []string, doubt readiness) {
	unwatched := ""
	for _, i := range l.ci {
		ci, _ := i.CI()
		tip := l.now.Work.Commit
		switch {
		case i.Excepted():
			said = append(said, j.excepted(i))
		case ci.State != task.CIPassed:
			return said, readiness{explain.CI, j.named(i.ID) + " was closed without a pass of CI", explain.Request{Advice: "have it watched again with", Command: "bd reopen " + ui.Word(i.ID)}}
		case ci.Series != l.ID && j.builtOn(ci.Work, tip):
			said = append(said, fmt.Sprintf("CI passed on %s#%d, which holds it as part of %s", ci.Repo, ci.PR, j.named(ci.Series)))
		case ci.Series != l.ID:
			unwatched = fmt.Sprintf("CI has not run on it, since %s watched the work of %s", j.named(i.ID), j.named(ci.Series))
		case ci.Head == tip:
			said = append(said, fmt.Sprintf("CI passed on %s#%d", ci.Repo, ci.PR))
		case ci.Work == tip:
			said = append(said, fmt.Sprintf("CI passed on %s#%d, whose head %.12s has later commits that nobody here has checked", ci.Repo, ci.PR, ci.Head))
		default:
			return said, readiness{
				explain.CI, fmt.Sprintf("CI passed on %.12s, and the branch is now at %.12s", ci.Head, tip),
				explain.Request{Advice: "push it, and run", Command: explain.Watch(i.ID, ci)},
			}
		}
	}
	if unwatched != "" && len(said) == 0 {
		doubt = readiness{explain.CI, unwatched, explain.Request{
			Advice: "give its pull request a CI task of its own with", Command: "bd create 'CI passes' --labels stage:ci --deps " + ui.Word(l.ID),
		}}
	}
	return said, doubt
}

// builtOn reports whether commit's line was begun on tip, or on a line that was.
func (j judge) builtOn(commit, tip string) bool {
	for seen := map[string]bool{}; j.byCommit[commit] != nil && !seen[commit]; {
		seen[commit], commit = true, j.byCommit[commit].Work.Base
		if commit == tip {
			return true
		}
	}
	return false
}
