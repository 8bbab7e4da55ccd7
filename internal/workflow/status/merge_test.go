package status

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/base/ui"
	"agentflow/internal/git"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
	"agentflow/internal/workflow/status/explain"
	"agentflow/internal/workspace/worktree"
)

// A repository is a world whose work is in a real Git repository. Its methods end on the branch main.
type repository struct {
	*world
	t   *testing.T
	dir string
}

func newRepository(t *testing.T) *repository {
	r := &repository{newWorld(), t, t.TempDir()}
	r.git("init", "--initial-branch=main")
	r.save("first", "shared", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")
	return r
}

func (r *repository) git(args ...string) string {
	r.t.Helper()
	return testenv.Git(r.t, r.dir, args...)
}

// save appends text to a file and commits, on the branch that is checked out.
func (r *repository) save(message, file, text string) {
	old, _ := os.ReadFile(filepath.Join(r.dir, file))
	testenv.Check(r.t, os.WriteFile(filepath.Join(r.dir, file), append(old, text...), 0o644))
	r.git("add", "--all")
	r.git("commit", "--message", message)
}

// onT runs git commands on the branch of the task t.
func (r *repository) onT(commands ...string) {
	r.git("switch", "agentflow/t")
	for _, command := range commands {
		r.git(strings.Fields(command)...)
	}
	r.git("switch", "main")
}

// prove closes a writer's task on a commit that appends to file. A new branch starts at from.
func (r *repository) prove(i *task.Task, from, file string) {
	series, base := i.WritesTo(), r.get(i.WritesTo()).Evidence.Work.Base
	if base == "" {
		base = r.git("rev-parse", from)
		r.git("branch", "agentflow/"+series, from)
	}
	r.git("switch", "agentflow/"+series)
	r.save(i.ID+": "+i.Title+"\n\n"+worktree.RunTrailer+"run", file, i.ID+"\n")
	work := task.Work{Series: series, Branch: "agentflow/" + series, Commit: r.git("rev-parse", "HEAD"), Tree: r.git("rev-parse", "HEAD^{tree}"), Base: base}
	r.run(i, "writer", task.Evidence{Role: task.RoleWriter, Work: work})
	r.git("switch", "main")
}

// approve closes a review on the series' proved work, and adds the review commit.
func (r *repository) approve(review *task.Task, series string) {
	saw := task.NewGraph(r.tasks()).Series(series).Work
	r.run(review, "reader", task.Evidence{Role: task.RoleReviewer, Verdict: task.Approved, Saw: []task.Work{saw}})
	branch := "refs/heads/" + saw.Branch
	r.git("update-ref", branch, r.git("commit-tree", "-p", branch, "-m", "Review\n\n"+git.ReviewTrailer+saw.Commit, saw.Tree))
}

// finish adds the task id, which is written and approved. Its review is id+"r".
func (r *repository) finish(id, from, file string) {
	r.prove(r.add(id, "code"), from, file)
	r.approve(r.add(id+"r", "review", id), id)
}

// correct adds a correction of t, and has it approved.
func (r *repository) correct() {
	r.prove(r.linked("x", "code", task.Correction, "f"), "", "t")
	r.approve(r.get("tr"), "t")
}

func (r *repository) squash(series string) {
	r.git("merge", "--squash", "agentflow/"+series)
	r.git("commit", "--message", "squashed")
}

// clone moves to a clone of the repository.
func (r *repository) clone(flags ...string) {
	to := r.t.TempDir()
	r.git(append([]string{"clone", "--quiet", "file://" + r.dir, to}, flags...)...)
	r.dir = to
}

// wrapGit makes each later git of status run script first.
func (r *repository) wrapGit(script string) {
	bin := r.t.TempDir()
	text := fmt.Sprintf("#!/bin/sh\n%s\nexec %s \"$@\"\n", script, ui.Word(testenv.Tool(r.t, "git")))
	testenv.Check(r.t, os.WriteFile(bin+"/git", []byte(text), 0o755))
	r.t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
}

func (r *repository) place() workplace { return &checkout{workspace: r.dir, stateDir: r.t.TempDir()} }

func (r *repository) status(root string) *Status {
	s := newStatus(root)
	testenv.Check(r.t, s.addGraph(r.t.Context(), r.tasks(), r.place(), now))
	s.sortNeeds()
	return s
}

// onUsersCommit finishes t on top of a commit of the user's.
func onUsersCommit(r *repository) {
	r.save("oops", "dropped", "oops")
	r.finish("t", "main", "t")
}

// twoStacked finishes t, and u on top of it. main then moves on.
func twoStacked(r *repository) {
	r.finish("t", "main", "t")
	r.finish("u", "agentflow/t", "u")
	r.save("later", "mine", "later")
}

// upperRebased rebases u of twoStacked onto main, which copies the commit of t. u is then proved and
// approved again.
func upperRebased(r *repository) {
	r.git("rebase", "main", "agentflow/u")
	r.get("u").Evidence.Work.Base = r.git("rev-parse", "main")
	r.prove(r.get("u"), "", "u")
	r.approve(r.get("ur"), "u")
}

func twoOnOneLine(r *repository) {
	r.finish("t", "main", "shared")
	r.finish("u", "main", "shared")
}

// joined finishes t and u side by side, and v on top of their merge.
func joined(r *repository) {
	one(r)
	joinT(r, "\n\nAgentflow-Join: ")
}

func joinT(r *repository, trailer string) {
	r.finish("u", "main", "u")
	r.git("switch", "--detach", "agentflow/t")
	r.git("merge", "--message", "Merge"+trailer+r.git("rev-parse", "agentflow/u"), "agentflow/u")
	r.finish("v", r.git("rev-parse", "HEAD"), "v")
}

// resolved is twoOnOneLine, with v on top of their merge.
func resolved(r *repository) {
	twoOnOneLine(r)
	r.git("switch", "--detach", "agentflow/t")
	r.git("merge", "--strategy=ours", "--no-commit", "agentflow/u")
	r.save("Merge\n\nAgentflow-Join: "+r.git("rev-parse", "agentflow/u"), "shared", "=======\nu\n")
	r.finish("v", r.git("rev-parse", "HEAD"), "shared")
}

func one(r *repository) { r.finish("t", "main", "t") }

const dropped = `unreviewed-commits t: "oops", which main lacks and no review saw`

// Each case starts from work that is all ready, changes something, and wants entries as matches reads them.
var mergeCases = map[string]struct {
	start, change func(*repository)
	want          []string
}{
	"main moves on": {onUsersCommit, func(r *repository) { r.save("more", "shared", "10\n") }, []string{"merge t: it merges cleanly into main"}},
	"reset":         {onUsersCommit, func(r *repository) { r.git("reset", "--hard", "HEAD~") }, []string{dropped}},
	"amended":       {onUsersCommit, func(r *repository) { r.git("mv", "dropped", "kept"); r.git("commit", "--amend", "-m", "better") }, []string{dropped}},
	"reworded":      {onUsersCommit, func(r *repository) { r.git("commit", "--amend", "-m", "better") }, []string{dropped}},
	"reworded, and the branch rebased": {onUsersCommit, func(r *repository) {
		r.git("commit", "--amend", "-m", "better")
		r.onT("rebase --onto main main@{1}")
	}, []string{"merge t: "}},
	"dropped by a rebase": {onUsersCommit, func(r *repository) { r.save("more", "mine", "x"); r.git("rebase", "--onto", "HEAD~2", "HEAD~") }, []string{dropped}},
	"dropped, and squashed into the branch": {onUsersCommit, func(r *repository) {
		r.git("reset", "--hard", "HEAD~")
		r.onT("reset --soft main", "commit -m all")
	}, []string{"unreviewed-commits t: it has the changes of the commit"}},
	"dropped under an exception": {onUsersCommit, func(r *repository) {
		r.items = r.items[:1]
		except(r.get("t"))
		r.git("reset", "--hard", "HEAD~")
	}, []string{dropped}},
	"dropped under a stack": {
		func(r *repository) { onUsersCommit(r); r.finish("u", "agentflow/t", "u") }, func(r *repository) { r.git("reset", "--hard", "HEAD~") },
		[]string{dropped, `unreviewed-commits u: the work of t "T", which is not ready itself`},
	},
	"started from another branch": {onUsersCommit, func(r *repository) { r.git("switch", "-c", "release", "main~") }, []string{`unreviewed-commits t: "oops", which release lacks`}},

	"added and reverted by hand": {one, func(r *repository) {
		r.onT("rm shared", "commit -m mine", "revert --no-edit HEAD")
	}, []string{`unreviewed-commits t: "mine", which no review saw`}},
	"an empty commit by hand": {one, func(r *repository) { r.onT("commit --allow-empty -m mine") }, []string{`unreviewed-commits t: "mine", which no review saw`}},
	"a change that poses as a review commit": {one, func(r *repository) {
		r.git("switch", "agentflow/t")
		r.save("Review\n\n"+git.ReviewTrailer+"x", "t", "more")
		r.git("switch", "main")
	}, []string{"void-approval t: "}},
	"squashed by hand":                {one, func(r *repository) { r.correct(); r.onT("reset --soft main", "commit -m all") }, []string{"merge t: "}},
	"without receipts":                {one, func(r *repository) { r.onT("reset --hard HEAD~") }, []string{"merge t: "}},
	"merged before its review commit": {one, func(r *repository) { r.git("merge", "agentflow/t~") }, nil},
	"CI passed below the review commit": {one, func(r *repository) {
		r.add("c", "ci", "tr")
		r.watch(task.CIPassed, r.git("rev-parse", "agentflow/t~"))
	}, []string{"merge t: CI passed on o/n#7; it merges"}},
	"CI passed on the review commit": {one, func(r *repository) {
		r.add("c", "ci", "tr")
		r.watch(task.CIPassed, r.git("rev-parse", "agentflow/t"))
	}, []string{"merge t: CI passed on o/n#7; it merges"}},
	"CI passed on a review commit that is not here": {one, func(r *repository) {
		work := r.git("rev-parse", "agentflow/t~")
		r.add("c", "ci", "tr").Status = task.Closed
		store(r.get("c"), task.CIKey, task.CI{Version: 1, State: task.CIPassed, Series: "t", Work: work, Head: "absent", BelowHead: work, Repo: "o/n", PR: 7})
	}, []string{"merge t: CI passed on o/n#7; it merges"}},

	"a join":                         {joined, func(*repository) {}, []string{"merge t: ", "merge u: ", "merge v: it includes the unmerged work of"}},
	"a join that is merged":          {joined, func(r *repository) { r.git("merge", "agentflow/v") }, nil},
	"a join that is squashed":        {joined, func(r *repository) { r.squash("v") }, nil},
	"a join whose side is corrected": {joined, (*repository).correct, []string{"outdated v: from before that work was corrected", "merge t: ", "merge u: "}},
	"a person's merge is no join":    {one, func(r *repository) { joinT(r, " ") }, []string{"unreviewed-commits v: no review saw", "merge t: ", "merge u: "}},
	"rivals that a join resolves":    {resolved, func(*repository) {}, []string{"merge t: merge only agentflow/v", "merge u: merge only agentflow/v", "merge v: "}},
	"a join of a merged rival":       {resolved, func(r *repository) { r.git("merge", "agentflow/t") }, []string{`conflict u: v "V" holds this work, and merges cleanly`, "merge v: "}},
	"CI passed on a join": {joined, func(r *repository) {
		r.add("c", "ci", "tr", "vr").Status = task.Closed
		work := r.git("rev-parse", "agentflow/v~")
		store(r.get("c"), task.CIKey, task.CI{Version: 1, State: task.CIPassed, Series: "v", Work: work, Head: work, Repo: "o/n", PR: 7})
	}, []string{"merge t: which holds it as part of v", "merge u: ", "merge v: CI passed on o/n#7"}},

	"rivals":              {twoOnOneLine, func(*repository) {}, []string{"merge t: conflict once you have merged agentflow/u", "merge u: conflict once you have merged agentflow/t"}},
	"one rival is merged": {twoOnOneLine, func(r *repository) { r.git("merge", "agentflow/t") }, []string{"conflict u: merging it into main would conflict in shared"}},
	"a void approval that also conflicts": {twoOnOneLine, func(r *repository) {
		r.git("merge", "agentflow/t")
		r.get("ur").Assignee = ""
	}, []string{"void-approval u: would conflict in shared"}},
	"squashed, and then changed again": {func(r *repository) { r.finish("t", "main", "shared") }, func(r *repository) {
		r.git("mv", "shared", "old")
		r.save("first line", "shared", "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n")
		r.squash("t")
		r.save("again", "shared", "later\n")
	}, nil},

	"stacked":                  {twoStacked, func(*repository) {}, []string{"merge t: ", `merge u: includes the unmerged work of t "T"`}},
	"the lower is merged":      {twoStacked, func(r *repository) { r.git("merge", "--no-edit", "agentflow/t") }, []string{"merge u: "}},
	"the lower is squashed":    {twoStacked, func(r *repository) { r.squash("t") }, []string{"merge u: "}},
	"the lower is rebased in":  {twoStacked, func(r *repository) { r.git("cherry-pick", "agentflow/t~") }, []string{"merge u: "}},
	"the lower is not fetched": {twoStacked, func(r *repository) { r.git("branch", "-D", "agentflow/t"); r.clone() }, []string{"merge u: includes the unmerged work"}},
	"the lower is squashed and reverted": {
		twoStacked, func(r *repository) { r.squash("t"); r.git("revert", "--no-edit", "HEAD") }, []string{"unreviewed-commits u: main has another version of it"},
	},
	"both are squashed at once": {
		func(r *repository) { r.finish("t", "main", "t"); r.finish("u", "agentflow/t", "t") }, func(r *repository) { r.squash("u") }, nil,
	},
	"the lower is corrected": {twoStacked, (*repository).correct, []string{`outdated u: t "T" from before that work was corrected`, "merge t: "}},
	"the lower is corrected, and waits for its recheck": {
		twoStacked, func(r *repository) { r.correct(); r.get("tr").Status = task.Open }, []string{`outdated u: which waits for tr "TR"`},
	},
	"the lower is corrected and squashed": {twoStacked, func(r *repository) { r.correct(); r.squash("t") }, []string{"outdated u: git rebase --onto main"}},
	"the lower is corrected, and squashed into a file that has moved on": {
		func(r *repository) {
			r.prove(r.add("t", "code"), "main", "debug")
			r.approve(r.add("tr", "review", "t"), "t")
			r.finish("u", "agentflow/t", "u")
		},
		func(r *repository) {
			r.onT("rm debug", "commit -m tidy")
			r.prove(r.linked("x", "code", task.Correction, "f"), "", "shared")
			r.approve(r.get("tr"), "t")
			r.git("mv", "shared", "old")
			r.save("first line", "shared", "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n")
			r.squash("t")
		},
		[]string{"outdated u: git rebase --onto main"},
	},
	"the upper undoes the lower, and is squashed": {
		func(r *repository) { twoStacked(r); r.finish("v", "agentflow/t", "v") },
		func(r *repository) {
			r.git("switch", "agentflow/u")
			r.git("rm", "t")
			r.prove(r.get("u"), "", "u")
			r.approve(r.get("ur"), "u")
			r.squash("u")
		},
		[]string{"unreviewed-commits v: main has another version of it"},
	},
	"the lower is squashed, and the upper changes its lines": {
		func(r *repository) { r.finish("t", "main", "t"); r.finish("u", "agentflow/t", "t") }, func(r *repository) { r.squash("t") },
		[]string{"conflict u: git rebase --onto main"},
	},
	"reworded under a stack, and the lower rebased": {
		func(r *repository) { onUsersCommit(r); r.finish("u", "agentflow/t", "u") },
		func(r *repository) { r.git("commit", "--amend", "-m", "better"); r.onT("rebase --onto main main@{1}") },
		[]string{"unreviewed-commits u: git rebase --onto agentflow/t", "merge t: "},
	},
	"the lower is corrected and merged": {
		twoStacked, func(r *repository) { r.correct(); r.git("merge", "--no-edit", "agentflow/t") }, []string{"merge u: "},
	},
	"the upper is rebased": {twoStacked, upperRebased, []string{"merge t: ", "merge u: "}},
	"the upper is rebased, and then the lower is corrected": {
		twoStacked, func(r *repository) { upperRebased(r); r.correct() }, []string{"outdated u: git rebase --onto agentflow/t", "merge t: "},
	},
	"the upper is rebased, and the lower waits for its review": {
		twoStacked, func(r *repository) { upperRebased(r); r.get("tr").Status = task.Open }, []string{`outdated u: which waits for tr "TR"`},
	},
	"the upper is rebased with the lower's correction": {
		twoStacked, func(r *repository) { r.correct(); r.git("rebase", "agentflow/t", "agentflow/u"); upperRebased(r) }, []string{"merge t: ", "merge u: "},
	},
	"the lower is written again": {
		twoStacked, func(r *repository) { r.prove(r.get("t"), "", "t"); r.approve(r.get("tr"), "t") }, []string{"outdated u: git merge --no-edit agentflow/t", "merge t: "},
	},
	"the lowest of three is corrected": {
		func(r *repository) { twoStacked(r); r.finish("v", "agentflow/u", "v") }, (*repository).correct,
		[]string{"outdated u: ", `unreviewed-commits v: the work of u "U", which is not ready itself`, "merge t: "},
	},
	"the lower was closed by hand": {
		twoStacked, func(r *repository) { r.get("t").Assignee = "" }, []string{"unproved t: ", "unreviewed-commits u: which is not ready itself"},
	},
	"the lower was given up": {
		twoStacked, func(r *repository) { r.git("branch", "-D", "agentflow/t") }, []string{"unreviewed-commits u: whose branch was deleted"},
	},
	"only the upper was reviewed": {
		twoStacked, func(r *repository) { r.items = slices.Delete(r.items, 1, 2) }, []string{"unreviewed-commits u: which nobody has reviewed", "merge t: nobody has reviewed it"},
	},
	"neither was reviewed": {twoStacked, func(r *repository) { r.items = []*task.Task{r.get("t"), r.get("u")} }, []string{"merge t: ", "merge u: "}},
	"the lower's task is deleted": {
		twoStacked, func(r *repository) { r.items = r.items[2:] }, []string{"unproved : no task in this store has the id t", "unreviewed-commits u: if you accept it, first run"},
	},

	"detached":             {twoStacked, func(r *repository) { r.git("switch", "--detach") }, []string{"unknown : git switch main"}},
	"detached at the work": {one, func(r *repository) { r.git("switch", "--detach", "agentflow/t") }, []string{"unknown : git switch main"}},
	"on the task's branch": {one, func(r *repository) { r.git("switch", "agentflow/t") }, []string{"unknown : git switch main"}},
	"on an unborn branch":  {one, func(r *repository) { r.git("switch", "--orphan", "pages") }, []string{"unknown : git switch main"}},
	"a clone":              {twoStacked, func(r *repository) { r.clone() }, []string{"merge t: git merge origin/agentflow/t", "merge u: "}},
	"a clone that conflicts": {
		twoOnOneLine, func(r *repository) { r.git("merge", "agentflow/t"); r.clone() }, []string{"conflict u: git log HEAD..origin/agentflow/u"},
	},
	"a shallow clone": {
		one, func(r *repository) {
			r.save("later", "mine", "x")
			r.clone("--depth=1")
			r.git("fetch", "origin", "agentflow/t:agentflow/t")
		},
		[]string{"unknown t: git fetch --unshallow"},
	},
	"a shallow clone that is deep enough": {
		onUsersCommit, func(r *repository) { r.clone("--depth=1"); r.git("fetch", "origin", "agentflow/t:agentflow/t") }, []string{"merge t: "},
	},
	"the reviewed base is missing": {
		one, func(r *repository) { r.get("tr").Evidence.Saw[0].Base = strings.Repeat("a", 40) }, []string{"unknown t: aaaaaaaaaaaa, is not in this repository"},
	},
	"git is too old": {
		twoOnOneLine, func(r *repository) { r.save("later", "mine", "x"); r.wrapGit(`[ "$1" != merge-tree ] || exit 129`) },
		[]string{"unknown t: install Git 2.39 or newer", "unknown u: too old to try a merge"},
	},
	"git is too old, and the merge is a fast-forward": {one, func(r *repository) { r.wrapGit(`[ "$1" != merge-tree ] || exit 129`) }, []string{"merge t: "}},
	"git prints nothing": {
		one, func(r *repository) { r.save("later", "mine", "x"); r.wrapGit(`[ "$1" != merge-tree ] || exit 0`) }, []string{"unknown t: not known whether the merge would conflict"},
	},
	"git fails": {one, func(r *repository) { r.wrapGit(`[ "$1" != rev-list ] || exit 128`) }, []string{"unknown : `git rev-list` failed"}},
}

func TestWhatIsReadyToMerge(t *testing.T) {
	for name, c := range mergeCases {
		t.Run(name, func(t *testing.T) {
			if !strings.HasPrefix(name, "git ") { // Those cases change PATH.
				t.Parallel()
			}
			r := newRepository(t)
			c.start(r)
			if needs := r.status("").Needs; len(needs) != len(r.items)/2 || needs[0].Kind != merge {
				t.Fatalf("not all is ready at first: %+v", needs)
			}
			c.change(r)
			s := r.status("")
			if !slices.EqualFunc(s.Needs, c.want, matches) {
				t.Fatalf("got %+v; want %q", s.Needs, c.want)
			}
			r.allFormsAgree(s)
			if len(s.Needs) > 0 {
				r.follow(s.Needs[0])
			}
		})
	}
}

// follow runs the entry's command if that needs only git. It must succeed, and lead on: a merge
// leaves the list, and any other work becomes ready. cmd/agentflow tests the advice that launches tasks.
func (r *repository) follow(e Entry) {
	if !strings.HasPrefix(e.Command, "git ") || strings.Contains(e.Command, "agentflow launch") || e.Kind == conflict || e.Command == "git fetch --all" {
		return
	}
	r.git("-c", "alias.follow=!"+e.Command, "follow")
	needs := r.status("").Needs
	if merged := strings.HasPrefix(e.Command, "git merge"); merged && slices.ContainsFunc(needs, func(n Entry) bool { return n.Title == e.Title }) ||
		!merged && (len(needs) == 0 || needs[0].Kind != merge) {
		r.t.Errorf("after %q: %+v", e.Command, needs)
	}
}

// allFormsAgree checks that the text, the note and the explanations say what the entries say.
func (r *repository) allFormsAgree(s *Status) {
	var text strings.Builder
	s.Print(&text)
	ready := slices.ContainsFunc(s.Needs, func(e Entry) bool { return e.Kind == merge })
	for _, form := range []string{text.String(), s.Markdown()} {
		if strings.Contains(form, "Ready to merge") != ready || slices.ContainsFunc(s.Needs, func(e Entry) bool { return !strings.Contains(form, e.Command) }) {
			r.t.Errorf("%+v is shown as:\n%s", s.Needs, form)
		}
	}
	if len(s.Needs) == 0 || s.Needs[0].Kind == unproved && s.Needs[0].ID == "" {
		return
	}
	entry := s.Needs[0] // Without an id, it is about every branch.
	e, err := withBranch(r.t.Context(), explain.Explanation{ID: cmp.Or(entry.ID, "t")}, newSurvey(r.tasks(), now), r.place())
	if err != nil || e.Branch != entry.Kind || !strings.HasSuffix(e.Reason, entry.Reason) || !strings.HasSuffix(e.Next, entry.Command) {
		r.t.Errorf("%+v is explained as %+v, %v", entry, e, err)
	}
}

func TestACorrectionIsNotMergedBeforeItsRecheck(t *testing.T) {
	r := newRepository(t)
	one(r)
	r.prove(r.linked("x", "code", task.Correction, "f"), "", "t")
	recheck := r.linked("k", "review", task.Recheck, "tr")
	explained := func() explain.Explanation {
		e, err := withBranch(t.Context(), explain.Explanation{ID: "x"}, newSurvey(r.tasks(), now), r.place())
		testenv.Check(t, err)
		return e
	}
	if e, s := explained(), r.status(""); !strings.HasSuffix(e.Next, "explain k") || !slices.EqualFunc(s.Needs, []string{"no-parent k: "}, matches) {
		t.Errorf("got %+v and %+v", e, s.Needs)
	}
	r.approve(recheck, "t")
	if e := explained(); !strings.HasSuffix(e.Next, "git merge agentflow/t") {
		t.Errorf("after the recheck: %+v", e)
	}
}

func TestARootCountsWhatItLeavesOut(t *testing.T) {
	r := newRepository(t)
	one(r)
	r.add("stuck", "code").Status = task.Blocked
	r.add("quiet", "code")
	s := r.status("quiet")
	var text strings.Builder
	s.Print(&text)
	for _, form := range []string{text.String(), s.Markdown()} {
		if !strings.Contains(form, "Nothing under quiet") || !strings.Contains(form, "entries that need you: 2.") {
			t.Errorf("got:\n%s", form)
		}
	}
}

func TestMoreBranchesCostNoMoreGitCalls(t *testing.T) {
	r, log := newRepository(t), t.TempDir()+"/calls"
	first := r.git("rev-parse", "HEAD")
	r.save("later", "mine", "x")
	r.wrapGit("echo >>" + ui.Word(log))
	calls := func(branches int) int {
		for n := len(r.items) / 2; n < branches; n++ {
			r.finish(fmt.Sprint("t", n), first, "shared")
		}
		_ = os.Remove(log)
		if needs := r.status("").Needs; len(needs) != branches || needs[0].Kind != merge {
			t.Fatalf("got %+v", needs)
		}
		made, _ := os.ReadFile(log)
		return len(made)
	}
	if few, many := calls(2), calls(8); few == 0 || many != few {
		t.Errorf("%d calls for 2 branches, and %d for 8", few, many)
	}
}
