package status

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"agentflow/internal/base/finding"
	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workflow/holder"
	"agentflow/internal/workspace/worktree"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var now = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

// A world is a graph, and the branches of its lines.
type world struct {
	items    []*task.Task
	states   map[string]worktree.SeriesState
	commits  map[string]git.IncomingCommit
	squashed string
	stages   []string
	runs     int
	// holders holds the run that has claimed each task.
	holders map[string]holder.Run
}

func newWorld() *world {
	return &world{states: map[string]worktree.SeriesState{}, commits: map[string]git.IncomingCommit{}}
}

func (w *world) present(context.Context, []task.Series) (map[string]worktree.SeriesState, error) {
	return w.states, nil
}

func (*world) sizes(context.Context, []git.Range) (map[git.Range]git.Size, error) {
	return map[git.Range]git.Size{}, nil
}

func (w *world) branches(context.Context) ([]git.Branch, error) {
	all := []git.Branch{{Name: "main", Tip: "base", Local: true, Current: true}}
	for _, s := range w.states {
		if s.Ref != "" {
			all = append(all, git.Branch{Name: s.Ref, Tip: s.Work.Commit, Local: true})
		}
	}
	return all, nil
}

func (w *world) incoming(context.Context, []string) (git.Incoming, error) {
	return git.Incoming{Head: "base", Trees: map[string]string{"base": "tree-base"}, Commits: w.commits}, nil
}

func (w *world) tryMerges(_ context.Context, pairs [][2]string) (trials []git.MergeTrial) {
	for _, pair := range pairs {
		if pair[1] == w.squashed {
			trials = append(trials, git.MergeTrial{Conflicts: []string{"a"}})
		} else {
			trials = append(trials, git.MergeTrial{Tree: "merged"})
		}
	}
	return trials
}

func (w *world) changes(context.Context, []git.Range) ([][]git.Change, error) { return nil, nil }

func (w *world) holds(_ context.Context, _, commit string) (bool, error) {
	return commit == w.squashed, nil
}
func (w *world) holder(i task.Task) (holder.Run, error) { return w.holders[i.ID], nil }
func (w *world) reviewStages() ([]string, error)        { return w.stages, nil }

func (w *world) add(id, stage string, after ...string) *task.Task {
	i := &task.Task{ID: id, Title: strings.ToUpper(id), Status: task.Open, Labels: []string{task.StagePrefix + stage}, After: after, Updated: now, Metadata: map[string]json.RawMessage{}}
	w.items = append(w.items, i)
	return i
}

func (w *world) get(id string) *task.Task {
	return w.items[slices.IndexFunc(w.items, func(i *task.Task) bool { return i.ID == id })]
}

func (w *world) run(i *task.Task, actor string, e task.Evidence) *task.Task {
	w.runs++
	e.Run, e.Actor = fmt.Sprintf("20300101t%06dabcdefgh", w.runs), actor
	i.Status, i.Assignee, i.Evidence = task.Closed, actor+"/"+e.Run, e
	return i
}

func (w *world) commit(line, commit string) task.Work {
	work := task.Work{Series: line, Branch: "agentflow/" + line, Commit: commit, Tree: "tree-" + commit, Base: "base"}
	w.commits[commit] = git.IncomingCommit{ID: commit, Tree: work.Tree, Parents: []string{cmp.Or(w.states[line].Work.Commit, "base")}, Height: len(w.commits)}
	w.states[line] = worktree.SeriesState{Work: work, Ref: work.Branch}
	return work
}

func (w *world) write(i *task.Task, commit string) *task.Task {
	return w.run(i, "writer", task.Evidence{Role: task.RoleWriter, Work: w.commit(i.WritesTo(), commit)})
}

func (w *world) review(i *task.Task, actor, verdict string) *task.Task {
	return w.run(i, actor, task.Evidence{Role: task.RoleReviewer, Verdict: verdict, Saw: []task.Work{w.states["t"].Work}})
}

func (w *world) linked(id, stage string, kind task.Kind, origin string) *task.Task {
	i := w.add(id, stage)
	i.Link = task.Link{Kind: kind, Origin: origin, Series: "t", By: "reader"}
	return i
}

// finding ends the review r with one finding, and decides that unless choice is empty.
func (w *world) finding(choice task.Choice) {
	r, f := w.review(w.get("r"), "reader", task.Findings), w.linked("f", "code", task.Finding, "r")
	f.Parents, f.Link.Run, f.Status, f.Description = []string{"r"}, r.Evidence.Run, task.Closed, "Location: a.go:3\nTo reproduce: run it"
	r.Assignee = ""
	if choice == "" {
		r.Status, f.Status = task.Blocked, task.Deferred
		return
	}
	store(f, task.DecisionKey, task.Decision{Version: 1, Choice: choice, By: "lead"})
}

func (w *world) watch(state, commit string) *task.Task {
	c := w.get("c")
	c.Status = task.Open
	if state == task.CIPassed {
		c.Status = task.Closed
	}
	store(c, task.CIKey, task.CI{Version: 1, State: state, Reason: "as seen", Repo: "o/n", PR: 7, Series: "t", Head: commit, Work: commit, Diagnosis: "d"})
	return c
}

func passed(w *world, line, work, head string) {
	store(w.get("c"), task.CIKey, task.CI{Version: 1, State: task.CIPassed, Series: line, Work: work, Head: head, URL: "https://example.com/7"})
}

func store(i *task.Task, key string, value any) { i.Metadata[key], _ = json.Marshal(value) }

func except(i *task.Task) {
	i.Status, i.Assignee, i.Evidence, i.CloseReason = task.Closed, "", task.Evidence{}, "Exception (agentflow 1) by lead. Why: urgent; Waived: all"
}

func (w *world) status(t *testing.T, root string) (*Status, error) {
	s := newStatus(root)
	err := s.addGraph(t.Context(), w.tasks(), w, now)
	s.sortNeeds()
	return s, err
}

func (w *world) tasks() (all []task.Task) {
	for _, i := range w.items {
		all = append(all, *i)
	}
	return all
}

// matches reports whether e is as want says, in the form "kind id: part of the text".
func matches(e Entry, want string) bool {
	head, part, _ := strings.Cut(want, ": ")
	return head == string(e.Kind)+" "+e.ID && strings.Contains(strings.Join([]string{e.Next, e.Reason, e.Owner, e.Command}, " | "), part)
}

// finished is a task that was written, approved and passed by CI.
func finished() *world {
	w := newWorld()
	w.write(w.add("t", "code"), "one")
	w.review(w.add("r", "review", "t"), "reader", task.Approved)
	w.add("c", "ci", "r")
	w.watch(task.CIPassed, "one")
	return w
}

// corrected adds an accepted finding and its correction.
func corrected(w *world) {
	w.finding(task.Accept)
	w.write(w.linked("x", "code", task.Correction, "f"), "two")
	w.watch(task.CIPassed, "two")
}

func rechecked(w *world) {
	corrected(w)
	w.review(w.linked("k", "review", task.Recheck, "r"), "reader", task.Approved)
}

func fixed(w *world) {
	w.run(w.linked("d", "diagnosis", task.Diagnosis, "c"), "doctor", task.Evidence{Role: task.RoleDiagnosis})
	w.write(w.linked("y", "code", task.Fix, "d"), "three")
}

func stacked(w *world) {
	w.states["u"] = w.states["t"]
	w.write(w.add("u", "code", "t"), "upper").Evidence.Work.Base = "one"
}

// Each case changes one thing in finished work, and wants entries as "kind id: part of the text".
func TestWhatNeedsAPerson(t *testing.T) {
	state := func(w *world, change func(*worktree.SeriesState)) {
		s := w.states["t"]
		change(&s)
		w.states["t"] = s
	}
	absent := func(w *world) { w.states["t"] = worktree.SeriesState{Missing: true} }
	inPlace := func(w *world, digest string) {
		work := task.Work{Series: "t", Files: map[string]string{"a": "1"}}
		w.get("t").Evidence.Work, w.get("r").Evidence.Saw = work, []task.Work{work}
		w.states["t"] = worktree.SeriesState{Work: task.Work{Series: "t", Files: map[string]string{"a": digest}}}
	}
	for name, c := range map[string]struct {
		change func(*world)
		want   []string
	}{
		"finished":       {func(*world) {}, []string{"merge t: reader approved it; its checks passed on one; CI passed on o/n#7; it merges cleanly into main | writer | git merge agentflow/t"}},
		"unreviewed":     {func(w *world) { w.items = w.items[:1] }, []string{"merge t: nobody has reviewed it"}},
		"merged":         {func(w *world) { state(w, func(s *worktree.SeriesState) { s.Merged = true }) }, nil},
		"squashed":       {func(w *world) { w.squashed = "one" }, nil},
		"branch deleted": {func(w *world) { state(w, func(s *worktree.SeriesState) { s.Ref = "" }) }, nil},
		"merged on GitHub": {func(w *world) {
			store(w.get("c"), task.CIKey, task.CI{Version: 1, State: task.CIPassed, Series: "t", Work: "one", Merged: true})
		}, nil},
		"not fetched":   {absent, []string{"not-fetched t: git fetch"}},
		"long gone":     {func(w *world) { absent(w); w.get("t").Updated = now.Add(-recent) }, nil},
		"reopened":      {func(w *world) { w.get("t").Status = task.Open }, nil},
		"second review": {func(w *world) { w.add("r2", "review", "t") }, nil},
		"audit":         {func(w *world) { w.add("a", "audit", "t"); w.stages = []string{"audit"} }, nil},
		"later work":    {func(w *world) { w.add("a", "audit", "t") }, []string{"merge t: "}},
		"epic":          {func(w *world) { w.add("g", "code").Type, w.get("t").Parents = "epic", []string{"g"} }, []string{`merge t: its epic g "G" is due a review`}},
		"epic whose review is stuck": {func(w *world) {
			g := w.add("g", "code")
			g.Type, g.Status, w.get("t").Parents = "epic", task.Blocked, []string{"g"}
		}, []string{"blocked g: "}},
		"edited": {func(w *world) { w.commit("t", "mine") }, []string{
			`void-approval t: changed since reader approved it in r "R"; agentflow/t has changed since its checks passed on one; CI passed on one, and the branch is now at mine`,
		}},
		"edited, so proved first": {func(w *world) { w.commit("t", "mine") }, []string{"void-approval t: launch t --actor writer --retry && bd update r"}},
		"edited and unreviewed":   {func(w *world) { w.items = w.items[:1]; w.commit("t", "mine") }, []string{"unproved t: has changed since its checks"}},
		"closed by hand":          {func(w *world) { w.get("t").Assignee = "" }, []string{"unproved t: without a run's evidence"}},
		"excepted":                {func(w *world) { w.items = w.items[:1]; except(w.get("t")) }, []string{`merge t: t "T" was closed by an exception (lead. Why: urgent)`}},
		"review excepted":         {func(w *world) { except(w.get("r")) }, []string{"merge t: nobody approved it as it is"}},
		"review closed by hand":   {func(w *world) { w.get("r").Assignee = "" }, []string{"void-approval t: no approval of this work"}},

		"undecided": {func(w *world) { w.finding("") }, []string{`decision f: reader found this in t "T", and nobody has decided it (at a.go:3) | reader | agentflow review decide f accept`}},
		"half decided": {
			func(w *world) { w.finding(task.Reject); w.get("r").Status = task.Blocked }, []string{"decision f: agentflow review decide f reject --reason again"},
		},
		"rejected":        {func(w *world) { w.finding(task.Reject) }, []string{"merge t: no finding was accepted"}},
		"never rechecked": {corrected, []string{"void-approval t: bd update r --status open --assignee '' && agentflow launch r --actor reader"}},
		"recheck is open": {func(w *world) {
			corrected(w)
			w.add("g", "code")
			w.linked("k", "review", task.Recheck, "r").Parents = []string{"g"}
		}, nil},
		"recheck has no parent": {func(w *world) { corrected(w); w.linked("k", "review", task.Recheck, "r") }, []string{"no-parent k: agentflow launch k --actor"}},
		"correction has no parent": {func(w *world) {
			w.finding(task.Accept)
			w.linked("x", "code", task.Correction, "f")
			w.linked("k", "review", task.Recheck, "r").After = []string{"x"}
		}, []string{"no-parent x: this correction can start, but no pull finds"}},
		"closed, with evidence that cannot be read": {
			func(w *world) {
				w.items, w.states = nil, nil
				i := w.add("t", "code")
				i.Status, i.Invalid = task.Closed, errors.New("too new")
			},
			[]string{"blocked t: too new"},
		},
		"rechecked":        {rechecked, []string{"merge t: reader approved it; its checks passed on two"}},
		"recheck excepted": {func(w *world) { rechecked(w); except(w.get("k")) }, []string{`merge t: nobody approved it as it is: k "K"`}},
		"another's approval is void": {
			func(w *world) { w.review(w.add("r2", "review", "t"), "other", task.Approved); rechecked(w) }, []string{"void-approval t: since other approved it"},
		},
		"fixed and rechecked": {func(w *world) {
			rechecked(w)
			fixed(w)
			w.review(w.linked("k2", "review", task.Recheck, "d"), "reader", task.Approved)
			w.watch(task.CIPassed, "three")
		}, []string{"merge t: reader approved it; its checks passed on three"}},

		"CI unwatched":      {func(w *world) { c := w.get("c"); c.Status, c.Metadata = task.Open, nil }, []string{"ci c: no watcher has looked"}},
		"CI not yet due":    {func(w *world) { c := w.get("c"); c.Status, c.Metadata, w.get("r").Status = task.Open, nil, task.Open }, nil},
		"CI pending":        {func(w *world) { w.watch(task.CIPending, "one") }, nil},
		"CI blocked":        {func(w *world) { w.watch(task.CIBlocked, "one") }, []string{"ci c: agentflow ci watch --bead c --pr 7 --repo o/n --writer t"}},
		"CI failed":         {func(w *world) { w.watch(task.CIFailed, "one"); w.linked("d", "diagnosis", task.Diagnosis, "c") }, []string{"ci c: agentflow launch d"}},
		"CI failed, fixed":  {func(w *world) { w.watch(task.CIFailed, "one"); fixed(w) }, []string{"ci c: push agentflow/t, which has a fix"}},
		"CI closed by hand": {func(w *world) { w.watch(task.CIFailed, "one").Status = task.Closed }, []string{"ci t: closed without a pass"}},
		"CI is out of date": {func(w *world) { w.watch(task.CIPassed, "older") }, []string{"ci t: CI passed on older"}},
		"CI lacks a required check": {func(w *world) {
			store(w.watch(task.CIBlocked, "one"), task.CIKey, task.CI{Version: 1, State: task.CIBlocked, Series: "t", Require: []string{"unit tests", "lint"}})
		}, []string{"ci c: --writer t --require 'unit tests' --require lint"}},
		"CI passed on this pull request": {func(w *world) { passed(w, "t", "one", "one") }, []string{"merge t: merge https://example.com/7, or run"}},
		"the pull request holds more":    {func(w *world) { passed(w, "t", "one", "more") }, []string{"merge t: if you accept the work, run"}},
		"CI watched other work": {
			func(w *world) { w.write(w.add("u", "code"), "upper"); passed(w, "u", "upper", "upper") }, []string{"ci t: CI has not run on it", "merge u: CI passed"},
		},
		"CI watched what builds on it": {func(w *world) { stacked(w); passed(w, "u", "upper", "upper") }, []string{`merge t: holds it as part of u "U"`, "merge u: CI passed"}},
		"CI excepted":                  {func(w *world) { except(w.watch(task.CIFailed, "one")) }, []string{`merge t: c "C" was closed by an exception`}},

		"stacked":                   {stacked, []string{"merge t: ", `merge u: includes the unmerged work of t "T"`}},
		"stacked on what is open":   {func(w *world) { stacked(w); w.get("r").Status = task.Open }, []string{`unreviewed-commits u: the work of t "T", which waits for r "R"`}},
		"in place":                  {func(w *world) { inPlace(w, "1") }, nil},
		"in place, and then edited": {func(w *world) { inPlace(w, "2") }, []string{"void-approval t: changed since"}},
		"in place, and then built on": {func(w *world) {
			inPlace(w, "2")
			w.run(w.add("u", "code"), "writer", task.Evidence{Role: task.RoleWriter, Work: task.Work{Series: "u", Files: map[string]string{"a": "2"}}})
		}, nil},
		"circle": {func(w *world) { w.items, w.states = nil, nil; w.add("a", "code", "b"); w.add("b", "code", "a") }, []string{"blocked a: bd dep remove b a"}},
	} {
		w := finished()
		c.change(w)
		s, err := w.status(t, "")
		if err != nil || !slices.EqualFunc(s.Needs, c.want, matches) {
			t.Errorf("%s: got %+v, %v; want %q", name, s.Needs, err, c.want)
		}
	}
}

func TestRootKeepsWhatHoldsItUp(t *testing.T) {
	w := finished()
	w.add("g", "code")
	w.add("gate", "code").Type = "gate"
	w.add("held", "code", "gate").Parents = []string{"g"}
	for _, id := range []string{"here", "there", "dead"} {
		i := w.add(id, "code")
		i.Parents, i.Status, i.Assignee = []string{"g"}, task.InProgress, "writer/20300101t000000abcdefgh"
	}
	w.holders = map[string]holder.Run{}
	for _, i := range w.items {
		w.holders[i.ID] = holder.Run{ID: "R", Live: i.ID == "here"}
	}
	const deadRun = "20300101t000000abcdefgh"
	dead := w.get("dead")
	dead.Updated = now.Add(-time.Hour)
	store(dead, task.StateKey, task.State{Version: 1, Run: deadRun})
	s, err := w.status(t, "g")
	var text strings.Builder
	s.Print(&text)
	const want = `Needs you (2)
Elsewhere in the project, entries that need you: 1. See ` + "`agentflow status`" + `.

Decisions
  GATE (gate)
    owner:     unassigned
    reason:    it is a gate that nobody has resolved; it holds up held "HELD"
    next:      once its condition holds, run:
               bd gate resolve gate

Dead claims
  DEAD (dead)
    owner:     writer
    reason:    writer/20300101t000000abcdefgh holds it, and is not renewing the claim
    next:      ask writer, and if the work has stopped, run:
               bd unclaim dead --if-assignee writer/20300101t000000abcdefgh

Running (2)
  HERE (here): writer, running here
  THERE (there): writer, running on another machine

Work (0 of 5 closed)
  G (g): underway, 0 of 4 closed
    DEAD (dead): needs you, writer
    HELD (held): waiting, after "GATE"
    HERE (here): running, writer
    THERE (there): running, writer
`
	if err != nil || text.String() != want {
		t.Errorf("got %v and\n%s", err, &text)
	}
	if _, err := w.status(t, "he"); !finding.Has(err, "task-not-found") {
		t.Errorf("part of an id gave %v", err)
	}
}

func TestOnlyEphemeralTasksThatBlockAreShown(t *testing.T) {
	var got []string
	for _, i := range withoutStrayEphemerals([]task.Task{
		{ID: "t", After: []string{"blocker", "over"}}, {ID: "blocker", Ephemeral: true}, {ID: "over", Ephemeral: true, Status: task.Closed},
		{ID: "child", Ephemeral: true, Parents: []string{"t"}}, {ID: "apart", Ephemeral: true},
	}) {
		got = append(got, i.ID)
	}
	if !slices.Equal(got, []string{"t", "blocker", "child"}) {
		t.Errorf("got %q", got)
	}
}
