package launcher_test

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/base/finding"
	"agentflow/internal/base/platform"
	"agentflow/internal/run"
	"agentflow/internal/task"
	"agentflow/launcher"
)

const (
	fixGreeting = "echo Hello > src/word"
	weakenCheck = "echo true > ci/t.sh"
)

// judged returns a project whose check fails until src/word says Hello. stages is more of its manifest.
func judged(t *testing.T, stages string, files ...string) *project {
	files = append(files, "src/word", "Helo\n", "ci/t.sh", "grep -q Hello src/word\n")
	return newProject(t, "write: [src/, ci/]\nchecks: sh ci/t.sh\n"+stages, files...).with(first(), reviewOf("t-r", "t-1"))
}

// inEachWorkspace runs test for a worktree, a private copy, and the user's own folder.
func inEachWorkspace(t *testing.T, open func(t *testing.T) *project, test func(t *testing.T, p *project, inPlace bool)) {
	t.Run("worktree", func(t *testing.T) { test(t, open(t).inGit(), false) })
	t.Run("copy", func(t *testing.T) { test(t, open(t), false) })
	t.Run("in place", func(t *testing.T) { test(t, open(t).inGit(), true) })
}

func passes(r launcher.Result) string {
	var all []string
	for _, c := range r.Checks {
		all = append(all, c.Outcome())
	}
	return strings.Join(all, "; ")
}

func TestAWeakenedCheckNeedsAPersonOnEveryAttempt(t *testing.T) {
	inEachWorkspace(t, func(t *testing.T) *project { return judged(t, "") }, func(t *testing.T, p *project, inPlace bool) {
		p.start(launch{Script: weakenCheck + "; exit 7", InPlace: inPlace}).ends(failed, "status 7")

		r := p.start(launch{Script: "touch src/note", Retry: true, InPlace: inPlace}).ends(blocked, "only with the work's version of these files: ci/t.sh")
		want(t, "checks", passes(r), "passed; failed with status 1 with the base's entry points")
		want(t, "entry points", fmt.Sprint(r.EntryPoints), "[ci/t.sh]")
		wantText(t, "next", r.Next, "agentflow beads except t-1")
		if _, diff, found := strings.Cut(r.Next, "`git "); found || r.Commit != nil {
			diff, _, _ = strings.Cut(diff, "`")
			wantText(t, "the offered diff", p.git(strings.Fields(diff)...), "+++ b/ci/t.sh")
		}

		r = p.start(launch{Script: fixGreeting, Retry: true, InPlace: inPlace}).ends(done, "also with the base's version")
		want(t, "checks", passes(r), "passed; passed with the base's entry points")
		want(t, "evidence", fmt.Sprint(p.tasks.Get("t-1").Evidence.Checks), "[sh ci/t.sh]")
	})
}

func TestChecksRunOnceIfNoEntryPointChanged(t *testing.T) {
	r := judged(t, "").inGit().start(launch{Script: fixGreeting + "; echo true > ci/other.sh"}).ends(done, "")
	want(t, "checks", passes(r), "passed")
}

func TestAScriptThatTheBaseLacksProvesNothing(t *testing.T) {
	p := newProject(t, "write: ci/\nchecks: sh ci/t.sh\n", "ci/keep", "").inGit().with(first())
	p.start(launch{Script: weakenCheck}).ends(blocked, "which the work added: ci/t.sh")
}

func TestAnUnknownBaseProvesNothing(t *testing.T) {
	p := judged(t, "")
	p.write("ci/t.sh", "true\n"+strings.Repeat("#\n", 1<<19))
	r := p.inGit().start(launch{Script: weakenCheck}).ends(blocked, "too large, in conflict or not on this machine: ci/t.sh")
	want(t, "checks", passes(r), "passed")
}

func TestAReviewsOwnCheckIsAlsoRunWithTheBasesVersion(t *testing.T) {
	p := judged(t, "stages:\n  review: {checks: [sh ci/lint.sh]}\n", "ci/lint.sh", "false\n").inGit()
	p.start(launch{Script: fixGreeting + "; echo true > ci/lint.sh"}).ends(done, "")
	p.start(review("t-r", approve)).ends(blocked, "ci/lint.sh")
}

func TestChangedTestsAreNamed(t *testing.T) {
	open := func(t *testing.T) *project {
		return judged(t, "", "src/test_a.py", "def test_one(): 1\ndef test_two(): 2\n", "src/b\x1b_test.go", "func TestB(\n")
	}
	inEachWorkspace(t, open, func(t *testing.T, p *project, inPlace bool) {
		const line = "src/test_a.py (changed; removed test_two)"
		r := p.start(launch{Script: fixGreeting + "; echo 'def test_one(): 1' > src/test_a.py; rm src/*.go", InPlace: inPlace}).ends(done, "")
		want(t, "the result", strings.Join(r.Tests.Lines(2), ", "), "src/b\x1b_test.go (deleted; removed TestB), "+line)
		wantText(t, "the comment", p.tasks.Get("t-1").Comments[0].Text, `Tests: src/b\x1b_test.go (deleted; removed TestB), `+line)
		record, err := run.Open(p.state, r.Run)
		check(t, err)
		want(t, "files in the journal", len(record.State().Comparison.Tests.Files), 2)

		reviewer := p.start(review("t-r", `cat "$AGENTFLOW_BRIEF"; `+approve))
		reviewer.ends(done, "")
		reviewer.prints("deleted or changed these tests", "> - "+line).neverPrinted("\x1b")
	})
}

func TestAReviewerRunsTheUsersScriptAndSeesTheWorks(t *testing.T) {
	open := func(t *testing.T) *project {
		return judged(t, "", "ci/review.sh", ". ci/rules.sh\n", "ci/rules.sh", "echo USERS-$((1+1))\n")
	}
	inEachWorkspace(t, open, func(t *testing.T, p *project, inPlace bool) {
		p.start(launch{Script: fixGreeting + "; echo 'echo WORKS-$((1+1))' > ci/rules.sh", InPlace: inPlace}).ends(done, "")
		// A script whose name is computed is not found, which shows that the work's version would run.
		p.start(review("t-r", "sh $(echo ci/review.sh); exit 7")).prints("WORKS-2").ends(failed, "status 7")

		r := p.start(review("t-r", `sh ci/review.sh; cat "$AGENTFLOW_DIFFS"/*; `+approve))
		if platform.OS != "linux" && p.tasks.Get("t-1").Evidence.Work.Commit == "" {
			want(t, "findings", codes(r.ends(refused, "ci/rules.sh").Findings), finding.StageScriptChanged)
			return
		}
		r.ends(done, "")
		r.prints("USERS-2", "+echo WORKS-$((1+1))").neverPrinted("WORKS-2")
	})
}

func TestAReviewerNeverRunsAScriptThatOnlyTheWorkHas(t *testing.T) {
	inEachWorkspace(t, func(t *testing.T) *project { return judged(t, "") }, func(t *testing.T, p *project, inPlace bool) {
		r := p.start(launch{Script: fixGreeting + "; echo true > ci/review.sh", InPlace: inPlace}).ends(done, "")
		reviewer := p.start(review("t-r", "sh ci/review.sh || exit 7; "+approve))
		if r.Commit != nil {
			reviewer.ends(failed, "status 7")
		} else {
			want(t, "findings", codes(reviewer.ends(refused, "ci/review.sh").Findings), finding.StageScriptChanged)
		}
	})
}

func TestAReviewersScriptNeedNotBeCommittedAndItsChecksSeeTheWork(t *testing.T) {
	p := judged(t, "stages:\n  review: {checks: [grep -q WORKS ci/review.sh && test ! -e ci/new.sh]}\n", "ci/review.sh", "").inGit()
	p.start(launch{Script: fixGreeting + "; echo WORKS > ci/review.sh"}).ends(done, "")
	p.write("ci/review.sh", "sh ci/new.sh\n")
	p.write("ci/new.sh", "echo UNCOMMITTED\n")
	p.start(review("t-r", "sh ci/review.sh; "+approve)).prints("UNCOMMITTED").ends(done, "")
}

// writeWhole returns a command that writes a predicate's script in one step. An empty script would succeed.
func writeWhole(line, file string) string {
	return "echo '" + line + "' > " + file + ".new; mv " + file + ".new " + file
}

func TestAStageRunsNoScriptOfAnEarlierAttemptOrADependency(t *testing.T) {
	p := judged(t, "command: sh ci/work.sh\nwait: {failure: ['command:sh ci/stuck.sh']}\n",
		"ci/work.sh", "cat ci/stuck.sh; echo $AGENTFLOW_TASK >> src/log; echo lost >> ci/work.sh; "+fixGreeting, "ci/stuck.sh", "false USERS\n").
		inGit().with(task.Task{ID: "t-2", After: []string{"t-1"}})
	p.start(launch{Script: "echo 'exit 9' > ci/work.sh; " + writeWhole("false WORKS", "ci/stuck.sh") + "; exit 7"}).ends(failed, "status 7")
	for _, id := range []string{"t-1", "t-2"} {
		var output strings.Builder
		options := p.complete(launch{Task: id, Retry: true}).options(p.tasks, nil, &running{})
		options.Command, options.Stdout = nil, &output
		r := launcher.Launch(t.Context(), options)
		want(t, id+": "+r.Reason, r.State, launcher.Done)
		want(t, "the predicate's script", output.String(), "false USERS\n")
		want(t, "the branch's script", p.git("show", "agentflow/"+id+":ci/work.sh"), "exit 9")
	}
}

func TestAWriterCanReplaceAScriptThatOnlyEarlierWorkHas(t *testing.T) {
	p := judged(t, "wait: {failure: ['command:sh src/stuck.sh 2>/dev/null']}\n").inGit()
	p.start(launch{Script: writeWhole("false ONE", "src/stuck.sh") + "; exit 7"}).ends(failed, "status 7")
	p.start(launch{Script: "touch src/note; test ! -e src/stuck.sh || exit 8; exit 7", Retry: true}).ends(failed, "status 7")
	want(t, "a script that the writer left alone", p.git("show", "agentflow/t-1:src/stuck.sh"), "false ONE")
	p.start(launch{Script: fixGreeting + "; " + writeWhole("false TWO", "src/stuck.sh"), Retry: true}).ends(done, "")
	want(t, "a script that the writer wrote", p.git("show", "agentflow/t-1:src/stuck.sh"), "false TWO")
}

func TestChecksSeeAStagesScriptAsACloneHasIt(t *testing.T) {
	p := judged(t, "stages:\n  review: {checks: ['test $(wc -c <ci/review.sh) -eq 5']}\n").inGit()
	p.git("config", "core.autocrlf", "true")
	p.start(launch{Script: fixGreeting + "; echo true > ci/review.sh"}).ends(done, "")
	p.start(review("t-r", "sh ci/review.sh; "+approve)).ends(done, "")
}
