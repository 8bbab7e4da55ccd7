package worktree

import (
	"strings"
	"testing"

	"agentflow/internal/task"
	"agentflow/internal/workspace/diff"
)

func (p *project) request(o Request) (*Task, error) {
	tree, err := p.store().Open(p.t.Context(), o)
	if err == nil {
		p.t.Cleanup(func() { _ = tree.Close(p.t.Context()) })
	}
	return tree, err
}

// finish runs a task that writes the pairs and closes. It returns the line as the
// graph then has it, and what the task changed.
func (p *project) finish(tk string, s task.Series, pairs ...string) (task.Series, []string) {
	p.t.Helper()
	tree, err := p.request(Request{Task: tk, Series: s})
	check(p.t, err)
	write(p.t, tree.Tree.Dir, pairs...)
	changed := commitAll(p.t, tree)
	check(p.t, tree.Accept())
	check(p.t, tree.Close(p.t.Context()))
	return task.Series{ID: s.ID, LastRun: tk, LastTask: tk, Last: task.Work{Series: s.ID, Commit: tree.slot.record.Tip, Base: tree.Tree.Base, Tree: tree.TreeID}}, changed
}

// withSeries returns a project in which t-1 is done, and a clone from before that.
func withSeries(t *testing.T) (p, far *project, s task.Series) {
	t.Parallel()
	p, far = newProject(t, "old", "0"), &project{t: t, top: t.TempDir(), state: t.TempDir()}
	far.workspace = far.top
	far.git("clone", "--no-local", p.top, ".")
	s, _ = p.finish("t-1", task.Series{ID: "t-1"}, "a", "1")
	return p, far, s
}

func (p *project) retireSeries(o RetireOptions) {
	_, err := p.store().Retire(p.t.Context(), "t-1", o)
	check(p.t, err)
}

func (p *project) squash(message string) {
	p.git("merge", "--squash", "agentflow/t-1")
	p.git("commit", "--message="+message)
}

func TestACorrectionFindsItsSeries(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(p, far *project) *project
		// anew says that the work is merged, and so the line begins again.
		anew bool
	}{
		"in its worktree":    {prepare: func(p, _ *project) *project { return p }},
		"without a worktree": {prepare: func(p, _ *project) *project { p.retireSeries(RetireOptions{KeepBranch: true}); return p }},
		"branch deleted": {prepare: func(p, _ *project) *project {
			p.retireSeries(RetireOptions{KeepBranch: true})
			p.git("branch", "-D", "agentflow/t-1")
			return p
		}},
		"merged":               {anew: true, prepare: func(p, _ *project) *project { p.git("merge", "agentflow/t-1"); return p }},
		"squashed and retired": {anew: true, prepare: func(p, _ *project) *project { p.squash("all"); p.retireSeries(RetireOptions{}); return p }},
		"remote-tracking":      {prepare: func(_, far *project) *project { far.git("fetch"); return far }},
		"fetched as a branch":  {prepare: func(_, far *project) *project { far.git("fetch", "origin", "agentflow/t-1:agentflow/t-1"); return far }},
		"pulled as a squash":   {anew: true, prepare: func(p, far *project) *project { p.squash("all"); far.git("pull", "origin", "main"); return far }},
	} {
		t.Run(name, func(t *testing.T) {
			p, far, s := withSeries(t)
			p = c.prepare(p, far)
			after, changed := p.finish("t-fix", s, "b", "2")
			same(t, changed, "b")
			equal(t, p.git("show", "agentflow/t-1:a", "agentflow/t-1:b"), "12")
			if !c.anew {
				equal(t, after.Last.Base, s.Last.Base)
				equal(t, p.git("rev-parse", "agentflow/t-1^"), s.Last.Commit)
			} else {
				equal(t, after.Last.Base, p.git("rev-parse", "HEAD"))
			}
			all, err := p.store().List(t.Context())
			check(t, err)
			equal(t, len(all), 1)
			equal(t, all[0].Task+" "+all[0].Merge, "t-1 unmerged")
			p.git("merge", "agentflow/t-1")
			p.retireSeries(RetireOptions{})
		})
	}
}

func TestACorrectionIsCreditedOnlyWithItsOwnAttempts(t *testing.T) {
	p, _, s := withSeries(t)
	attempt := func(task string, pairs ...string) []string {
		tree, err := p.request(Request{Task: task, Series: s})
		check(t, err)
		write(t, tree.Tree.Dir, pairs...)
		changed := commitAll(t, tree)
		same(t, tree.Written(), changed...)
		check(t, tree.Close(t.Context()))
		return changed
	}
	same(t, attempt("t-fix"))
	same(t, attempt("t-fix", "b", "2"), "b")
	p.retireSeries(RetireOptions{KeepBranch: true})
	same(t, attempt("t-fix"), "b")
	same(t, attempt("t-other"))
	same(t, attempt("t-other", "a", "2"), "a")
	same(t, attempt("t-other", "a", "1"))
}

func TestASeriesTravelsThereAndBack(t *testing.T) {
	p, far, s := withSeries(t)
	_, err := far.request(Request{Task: "t-fix", Series: s})
	wantCode(t, err, "commit-missing")
	same(t, far.traces())
	far.git("fetch")
	s, _ = far.finish("t-fix", s, "b", "2")

	// The local branch is stale, and must not pass for the line.
	dependent := Request{Task: "t-2", Series: task.Series{ID: "t-2"}, DependsOn: []string{"t-fix"}, BuildsOn: []task.Series{s}}
	for _, o := range []Request{dependent, {Task: "t-again", Series: s}} {
		_, err = p.request(o)
		wantCode(t, err, "commit-missing")
	}
	p.git("fetch", far.top, "agentflow/t-1")
	tree, err := p.request(dependent)
	check(t, err)
	equal(t, tree.Tree.Base, s.Last.Commit)
	s, changed := p.finish("t-again", s, "c", "3")
	same(t, changed, "c")
	equal(t, p.git("show", "agentflow/t-1:b"), "2")

	far.finish("t-stray", task.Series{ID: "t-1"}, "d", "4")
	far.git("fetch")
	_, err = far.request(Request{Task: "t-last", Series: s})
	wantCode(t, err, "line-diverged")
}

func TestAMissingDependencyMayHaveBeenSquashed(t *testing.T) {
	p, far, s := withSeries(t)
	dependent := Request{Task: "t-2", Series: task.Series{ID: "t-2"}, BuildsOn: []task.Series{s}}
	p.commit("other", "1")
	far.git("pull", "origin", "main")
	_, err := far.request(dependent)
	wantCode(t, err, "commit-missing")
	p.squash("all\n\n    " + RunTrailer + s.LastRun)
	far.git("pull", "origin", "main")
	tree, err := far.request(dependent)
	check(t, err)
	equal(t, read(tree.Tree.Dir, "a"), "1")
}

func TestAViewLeavesNothing(t *testing.T) {
	p, _, one := withSeries(t)
	two, _ := p.finish("t-2", task.Series{ID: "t-2"}, "b", "2")
	more, _ := p.finish("t-fix", one, "a", "3")
	p.git("merge", "agentflow/t-1")
	before := p.traces()
	for _, end := range []func(*View){
		func(tree *View) { check(t, tree.Close(t.Context())) },
		func(tree *View) {
			check(t, p.store().DropView(t.Context(), "t-r"))
			equal(t, read(tree.Tree.Dir, "a"), "3")
			crash(t, tree.slot)
			check(t, p.store().DropView(t.Context(), "t-r"))
		},
	} {
		tree, err := p.store().OpenView(t.Context(), "t-r", []task.Work{one.Last, more.Last, two.Last})
		check(t, err)
		equal(t, tree.Tree.Base, more.Last.Commit)
		same(t, tree.ExtraCommits, two.Last.Commit)
		equal(t, tree.Tree.Changed("a") && !tree.Tree.Changed("old"), true)
		end(tree)
		equal(t, strings.Join(p.traces(), " "), strings.Join(before, " "))
	}
}

func TestADiffShowsWhatAttributesWouldHide(t *testing.T) {
	t.Parallel()
	p := newProject(t, "ws/secret", "OLD-KEY\n", "ws/a", "1\n", "outer", "1\n", ".gitattributes", "* -diff\n")
	p.workspace += "/ws"
	from := p.git("rev-parse", "HEAD")
	p.git("rm", "ws/secret")
	to := p.commit("ws/a", "2\n", "outer", "OUTER\n", "ws/big", strings.Repeat("x", diff.MaxFile+1), "ws/link", "-> a")
	tree, err := p.store().OpenView(t.Context(), "t-r", nil)
	check(t, err)
	defer tree.Close(t.Context())
	for hide, omitted := range map[string][]string{"": {"../outer", "big"}, "secret": {"../outer", "big", "secret"}} {
		files, known, err := tree.Compare(t.Context(), from, to, func(rel string) bool { return rel == hide })
		check(t, err)
		diff := diff.Write(files)
		same(t, diff.Omitted, omitted...)
		equal(t, known && strings.Contains(string(diff.Text), "-1\n+2\n") && !strings.Contains(string(diff.Text), "OUTER"), true)
		equal(t, strings.Contains(string(diff.Text), "OLD-KEY"), hide == "")
	}
	for _, from := range []string{strings.Repeat("1", 40), "HEAD", "--output=x"} {
		_, known, err := tree.Compare(t.Context(), from, to, everywhere)
		equal(t, known || err != nil, false)
	}
}

func TestSeriesFollowTheBranchAndItsMerge(t *testing.T) {
	p, far, s := withSeries(t)
	two, _ := p.finish("t-2", task.Series{ID: "t-2"}, "b", "2")
	look := func(p *project) map[string]SeriesState {
		lines, err := Current(t.Context(), p.workspace, []task.Series{{ID: "t-1", Work: s.Last}, {ID: "t-2", Work: two.Last}, {ID: "t-none"}})
		check(t, err)
		equal(t, lines["t-none"].Work.Empty() && !lines["t-none"].Merged && !lines["t-none"].Missing, true)
		return lines
	}
	equal(t, look(far)["t-1"].Missing && look(far)["t-1"].Work.Empty(), true)
	far.git("fetch")
	now := look(far)["t-1"]
	equal(t, now.Ref, "origin/agentflow/t-1")
	equal(t, now.Work.Same(s.Last) && !now.Missing && !now.Merged, true)

	p.commit("other", "1")
	p.squash("all")
	p.commit("a", "edited since")
	equal(t, look(p)["t-1"].Merged && !look(p)["t-2"].Merged, true)
	p.git("merge", "agentflow/t-2")
	equal(t, look(p)["t-2"].Merged, true)
	p.finish("t-fix", two, "b", "3")
	now = look(p)["t-2"]
	equal(t, now.Merged || now.Work.Same(two.Last), false)
}
