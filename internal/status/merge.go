package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"agentflow/internal/explain"
	"agentflow/internal/flow"
	"agentflow/internal/lines"
	"agentflow/internal/ui"
)

const (
	// recent is how long work that cannot be seen to be merged stays of interest.
	recent = 14 * 24 * time.Hour
	// closeLooks bounds the lines for which a squash is searched file by file.
	closeLooks = 25
)

// A workplace is where the lines' work is.
type workplace interface {
	present(ctx context.Context, subjects []flow.Subject) (map[string]lines.State, error)
	// holds finds a squash that present has missed, at the price of several git calls.
	holds(ctx context.Context, commit string) (bool, error)
	// reviewStages are those that the manifest gives to reviewers.
	reviewStages() ([]string, error)
}

// A line is one writer's work, with the tasks that look at it.
type line struct {
	flow.Subject
	now lines.State
	// reviews and ci may be open. busy says that some task on the line is.
	reviews, ci []flow.Item
	busy        bool
	// due is a finished epic that holds it, and has not been reviewed yet.
	due string
}

// A verdict is what finished work asks of a person. Its kind is empty if it asks nothing.
type verdict struct {
	kind   Kind
	reason string
	next   explain.Request
}

func (s *Status) addLines(ctx context.Context, v survey, place workplace) error {
	stages, err := place.reviewStages()
	s.addUnknown("The manifest", err)
	all := v.lines(stages)
	subjects := make([]flow.Subject, len(all))
	for at, l := range all {
		subjects[at] = l.Subject
	}
	states, err := place.present(ctx, subjects)
	if err != nil {
		return err
	}
	j := judge{survey: v, byCommit: map[string]*line{}, verdicts: map[string]verdict{}}
	looks := 0
	for _, l := range all {
		if l.now = states[l.Line]; v.scope[l.Line] && !l.busy && !l.now.Merged && l.now.Ref != "" && looks < closeLooks {
			looks++
			if l.now.Merged, err = place.holds(ctx, l.now.Work.Commit); err != nil {
				return err
			}
		}
		j.index(l)
	}
	for _, l := range all {
		if found := j.verdict(l); found.kind != "" && v.scope[l.Line] {
			s.need(v.entry(found.kind, l.Line, found.reason), found.next)
		}
	}
	return nil
}

// lines gathers every task that has written, or may have.
func (v survey) lines(reviewStages []string) (all []*line) {
	g, byID := v.Graph, map[string]*line{}
	for i := range g.All() {
		byHand := i.Evidence.Role == "" && i.Status == flow.Closed && g.Role(i) == ""
		if !i.Amends() && (i.Evidence.Role == flow.RoleWriter || byHand) {
			l := &line{Subject: g.Subject(i.ID)}
			l.busy = slices.ContainsFunc(l.Tasks, unfinished)
			all, byID[i.ID] = append(all, l), l
		}
	}
	for i := range g.All() {
		reviews := g.Role(i) == flow.RoleReviewer || i.Evidence.Role == flow.RoleReviewer ||
			slices.ContainsFunc(reviewStages, func(stage string) bool { return strings.EqualFold(stage, strings.TrimSpace(i.Stage())) })
		if !reviews && !i.IsCI() && g.Role(i) == "" && i.Link.Kind != flow.Finding {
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

func unfinished(i flow.Item) bool { return i.Status != flow.Closed }

// about names the lines that i looks at, or has looked at.
func about(g *flow.Graph, i flow.Item) (ids []string) {
	for _, s := range g.Subjects(i) {
		ids = append(ids, s.Line)
	}
	for _, saw := range i.Evidence.Saw {
		ids = append(ids, saw.Line)
	}
	if ci, _ := i.CI(); ci.Line != "" {
		ids = append(ids, ci.Line)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (l *line) attach(i flow.Item, reviews bool) {
	// Nobody need ever review an epic, so it counts only once someone has begun.
	if i.Type == flow.Epic && i.Stage() != flow.StageReview && len(i.Evidence.Saw) == 0 && i.Status != flow.InProgress && i.Status != flow.Blocked {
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

// A judge gives each line's verdict once.
type judge struct {
	survey
	byCommit map[string]*line
	verdicts map[string]verdict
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

func (j judge) named(id string) string { return j.Detail(id).String() }

func (j judge) verdict(l *line) verdict {
	if found, ok := j.verdicts[l.Line]; ok {
		return found
	}
	j.verdicts[l.Line] = verdict{}
	switch {
	case l.busy, l.merged():
	case len(l.now.Work.Files) > 0:
		j.verdicts[l.Line] = j.inPlace(l)
	case l.now.Missing && l.now.Ref == "" && j.current(l), l.now.Missing && l.now.Ref != "":
		branch := ui.Word(l.Work.Branch)
		j.verdicts[l.Line] = verdict{
			elsewhere, fmt.Sprintf("its proved commit, %.12s, is not in this repository, so nothing can be said of it here", l.Work.Commit),
			explain.Request{Advice: "unless it is merged, push " + branch + " from the writer's machine; then run", Command: "git fetch --all"},
		}
	case l.now.Ref != "": // Work whose branch a person has deleted was merged, or given up.
		j.verdicts[l.Line] = j.onBranch(l)
	}
	return j.verdicts[l.Line]
}

// merged believes GitHub too, since the checkout may not have been pulled.
func (l *line) merged() bool {
	return l.now.Merged && !l.now.Missing || slices.ContainsFunc(l.ci, func(i flow.Item) bool {
		ci, _ := i.CI()
		return ci.Merged && ci.State == flow.CIPassed && ci.Line == l.Line && ci.Work == l.Work.Commit &&
			(l.now.Ref == "" || l.now.Work.Commit == ci.Work || l.now.Work.Commit == ci.Head)
	})
}

// current reports whether a line ended lately, or is part of something unfinished.
func (j judge) current(l *line) bool {
	return j.now.Sub(l.Latest.Updated) < recent || slices.ContainsFunc(l.Tasks[0].Parents, func(id string) bool { return unfinished(j.Detail(id).Item) })
}

// inPlace has nothing to merge. It passes over changes that later tasks have proved.
func (j judge) inPlace(l *line) verdict {
	if len(l.reviews) == 0 || !j.current(l) {
		return verdict{}
	}
	_, doubt := j.reviews(l)
	if doubt.kind == "" {
		return doubt
	}
	since := j.Graph.Setting(l.reviews[0], nil).Since
	maps.DeleteFunc(since, func(path, _ string) bool { _, own := l.Work.Files[path]; return !own })
	if !l.now.Work.Same(l.Work) && maps.Equal(since, l.now.Work.Files) {
		return verdict{}
	}
	return doubt
}

func (j judge) onBranch(l *line) verdict {
	mergeIt := "git merge " + ui.Word(l.now.Ref)
	var said []string
	var doubts []verdict
	for _, part := range []func(*line) ([]string, verdict){j.reviews, j.proof, j.checks} {
		good, doubt := part(l)
		if said = append(said, good...); doubt.kind != "" {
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
		if j.verdict(base).kind != merge && (base.busy || base.now.Ref != "") {
			return verdict{}
		}
		said = append(said, "it includes the unmerged work of "+j.named(base.Line))
	}
	advice := "if you accept the work, run"
	for _, i := range l.ci {
		if ci, _ := i.CI(); ci.Line == l.Line && ci.URL != "" && ci.State == flow.CIPassed && ci.Head == l.now.Work.Commit {
			advice = "if you accept the work, merge " + ci.URL + ", or run"
		}
	}
	return verdict{merge, strings.Join(said, "; "), explain.Request{Advice: advice, Command: mergeIt}}
}

// proof asks whether a run's checks, or an exception, cover the branch as it is.
func (j judge) proof(l *line) (said []string, doubt verdict) {
	covered := l.now.Work.Same(l.Work)
	if covered {
		said = append(said, fmt.Sprintf("its checks passed on %.12s", l.Work.Commit))
	}
	for _, i := range l.ByHand {
		if !j.Detail(i.ID).Excepted {
			return said, verdict{kind: unproved, reason: j.named(i.ID) + " was closed without a run's evidence or an exception"}
		}
		covered = covered || !i.Updated.Before(l.Latest.Updated)
		said = append(said, j.excepted(i))
	}
	if !covered {
		doubt = verdict{kind: unproved, reason: fmt.Sprintf("%s has changed since its checks passed on %.12s", l.now.Ref, l.Work.Commit)}
	}
	return said, doubt
}

func (j judge) excepted(i flow.Item) string {
	_, why, _ := strings.Cut(i.CloseReason, " by ")
	why, _, _ = strings.Cut(why, "; Waived: ")
	return fmt.Sprintf("%s was closed by an exception (%s)", j.named(i.ID), why)
}

// checks asks whether each CI task passed on the branch's tip.
func (j judge) checks(l *line) (said []string, doubt verdict) {
	unwatched := ""
	for _, i := range l.ci {
		ci, _ := i.CI()
		tip := l.now.Work.Commit
		switch {
		case j.Detail(i.ID).Excepted:
			said = append(said, j.excepted(i))
		case ci.State != flow.CIPassed:
			return said, verdict{explain.CI, j.named(i.ID) + " was closed without a pass of CI", explain.Request{Advice: "have it watched again with", Command: "bd reopen " + ui.Word(i.ID)}}
		case ci.Line != l.Line && j.builtOn(ci.Work, tip):
			said = append(said, fmt.Sprintf("CI passed on %s#%d, which holds it as part of %s", ci.Repo, ci.PR, j.named(ci.Line)))
		case ci.Line != l.Line:
			unwatched = fmt.Sprintf("CI has not run on it, since %s watched the work of %s", j.named(i.ID), j.named(ci.Line))
		case ci.Head == tip:
			said = append(said, fmt.Sprintf("CI passed on %s#%d", ci.Repo, ci.PR))
		case ci.Work == tip:
			said = append(said, fmt.Sprintf("CI passed on %s#%d, whose head %.12s has later commits that nobody here has checked", ci.Repo, ci.PR, ci.Head))
		default:
			return said, verdict{
				explain.CI, fmt.Sprintf("CI passed on %.12s, and the branch is now at %.12s", ci.Head, tip),
				explain.Request{Advice: "push it, and run", Command: explain.Watch(i.ID, ci)},
			}
		}
	}
	if unwatched != "" && len(said) == 0 {
		doubt = verdict{explain.CI, unwatched, explain.Request{
			Advice: "give its pull request a CI task of its own with", Command: "bd create 'CI passes' --labels stage:ci --deps " + ui.Word(l.Line),
		}}
	}
	return said, doubt
}

// builtOn reports whether commit's line was begun on tip, or on a line that was.
func (j judge) builtOn(commit, tip string) bool {
	for seen := map[string]bool{}; j.byCommit[commit] != nil && !seen[commit]; {
		if seen[commit], commit = true, j.byCommit[commit].Work.Base; commit == tip {
			return true
		}
	}
	return false
}

// reviews asks whether each review, by way of its last recheck, stands for the
// line as it is.
func (j judge) reviews(l *line) (said []string, doubt verdict) {
	for _, series := range j.series(l) {
		last := series[len(series)-1]
		_, saw := last.Evidence.Seen(l.Line)
		excepted := slices.IndexFunc(series, func(i flow.Item) bool { return j.Detail(i.ID).Excepted && !i.Updated.Before(last.Updated) })
		var why string
		switch approves := j.Graph.Approves(last, l.now.Work); {
		case approves && last.Evidence.Verdict == flow.Approved:
			said = append(said, last.Evidence.Actor+" approved it")
		case approves:
			said = append(said, last.Evidence.Actor+" reviewed it, and no finding was accepted")
		case excepted >= 0:
			said = append(said, "nobody approved it as it is: "+j.excepted(series[excepted]))
		case saw && j.Graph.Stands(last):
			why = fmt.Sprintf("it has changed since %s approved it in %s", last.Evidence.Actor, j.named(last.ID))
		default:
			why = j.named(last.ID) + " was closed, but no approval of this work came of it"
		}
		if why != "" {
			return said, verdict{void, why, j.recheck(l, last)}
		}
	}
	if len(said) == 0 {
		said = append(said, "nobody has reviewed it")
	}
	if l.due != "" {
		said = append(said, "its epic "+j.named(l.due)+" is due a review")
	}
	return said, doubt
}

// recheck has a branch that has moved proved first, since a reviewer is given the proved commit.
func (j judge) recheck(l *line, review flow.Item) explain.Request {
	again := func(id, actor string) string {
		return fmt.Sprintf("bd update %[1]s --status open --assignee '' && agentflow launch %[1]s --actor %s --retry", ui.Word(id), ui.Word(actor))
	}
	r := explain.Request{Advice: "have it reviewed again with", Command: again(review.ID, explain.Reviewer(j.Graph, review))}
	if l.now.Ref != "" && len(l.ByHand) == 0 && !l.now.Work.Same(l.Work) {
		r = explain.Request{Advice: "have it proved and reviewed again with", Command: again(l.Latest.ID, l.Latest.Evidence.Actor) + " && " + r.Command}
	}
	return r
}

// series groups each review with its rechecks, in the order of their runs. A
// recheck after a fix in CI continues the review that ran last.
func (j judge) series(l *line) (all [][]flow.Item) {
	slices.SortStableFunc(l.reviews, func(a, b flow.Item) int { return cmp.Compare(a.Evidence.Run, b.Evidence.Run) })
	place, latest := map[string]int{}, -1
	for _, i := range l.reviews {
		first := i
		for seen := map[string]bool{}; first.Link.Kind == flow.Recheck && !seen[first.ID]; {
			origin, _ := j.Graph.Get(first.Link.Origin)
			if seen[first.ID] = true; origin.ID == "" || origin.Link.Kind == flow.Diagnosis {
				break
			}
			first = origin
		}
		at, known := place[first.ID]
		switch {
		case known:
		case first.Link.Kind == flow.Recheck && latest >= 0:
			at = latest
		default:
			at, all = len(all), append(all, nil)
		}
		place[first.ID], latest, all[at] = at, at, append(all[at], i)
	}
	return all
}
