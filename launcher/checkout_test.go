package launcher_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"agentflow/internal/task"
)

// withCheck returns a project in Git that ignores *.gen, and has this check.
func withCheck(t *testing.T, command string, files ...string) *project {
	files = append([]string{".gitignore", "*.gen\nout/\n", "src/a", "a\n"}, files...)
	return newProject(t, "write: src/\nchecks: "+strconv.Quote(command)+"\n", files...).inGit().with(first(), reviewOf("t-r", "t-1"))
}

func (p *project) read(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	check(p.t, err)
	return string(data)
}

func inPlace(script string) launch { return launch{Script: script, InPlace: true, Retry: true} }

const editA = "; echo more >>src/a"

func TestChecksInPlaceSeeIgnoredFilesAsTheUserHadThem(t *testing.T) {
	p := withCheck(t, `test "$(cat src/changed.gen src/deleted.gen src/out/kept src/link.gen)" = abca; test -x src/tool.gen; test ! -e src/new.gen; test ! -e src/out/new`)
	p.write("src/changed.gen", "a")
	p.write("src/deleted.gen", "b")
	p.write("src/out/kept", "c")
	check(t, os.WriteFile(p.dir+"/src/tool.gen", []byte("#!/bin/sh\n"), 0o755))
	check(t, os.Symlink("changed.gen", p.dir+"/src/link.gen"))
	p.start(inPlace("echo first >src/changed.gen; rm -r src/deleted.gen src/out; chmod -x src/tool.gen; exit 1")).ends(failed, "")
	result := p.start(inPlace("echo second >src/changed.gen; mkdir src/out; touch src/new.gen src/out/new; ln -sf a src/link.gen"+editA)).ends(done, "")
	want(t, "findings", codes(result.Findings), "ignored-changed")
	want(t, "the user's folder", p.read("src/changed.gen")+p.read("src/out/new"), "second\n")
	want(t, "the checks' files are left", len(must(filepath.Glob(p.state+"/runs/*/checks-files"))), 0)
	p.start(review("t-r", approve)).ends(done, "")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnEarlierAttemptsIgnoredFileCountsOnceTheUserHasMadeItTheirs(t *testing.T) {
	p := withCheck(t, "test -s src/api.gen")
	p.start(inPlace("echo worker >src/api.gen"+editA)).ends(failed, "check")
	p.start(inPlace("true"+editA)).prints("these ignored files: src/api.gen").ends(failed, "check")
	p.write("src/api.gen", "user\n")
	p.start(inPlace("true"+editA)).ends(done, "")
}

func TestACorrectionInPlaceDoesNotSeeTheWritersIgnoredFiles(t *testing.T) {
	p := withCheck(t, "test ! -e src/api.gen")
	p.start(inPlace("echo x >src/api.gen"+editA)).ends(done, "")
	found := p.start(review("t-r", findFlaw)).ends(blocked, "")
	correction := p.decide(task.Accept, found.Reported[0].ID)[0].Tasks[0].ID
	// Without --in-place, the correction runs in a private copy.
	p.start(launch{Task: correction, Script: "echo y >src/other.gen; test -e src/api.gen" + editA}).ends(done, "")
}

func TestChecksInAPlainFolderSeeNewFoldersAndNoBytecode(t *testing.T) {
	p := newProject(t, "write: src/\nchecks: test -d src/empty; test ! -e src/__pycache__\n", "src/a", "a\n").with(first())
	p.start(launch{Script: "mkdir src/empty src/__pycache__; echo x >src/__pycache__/a.pyc" + editA}).ends(done, "")
}

func TestAWorkerInPlaceCannotMakeAnOldBuildLookNew(t *testing.T) {
	for name, scripts := range map[string][]string{
		"backdated work":     {"echo more >>src/a; touch -t 200101010000 src/a"},
		"touched build":      {"echo more >>src/a; touch -t 203701010000 src/a.gen"},
		"an earlier attempt": {"echo more >>src/a; touch -t 203701010000 src/a.gen; exit 1", "true"},
	} {
		t.Run(name, func(t *testing.T) {
			p := withCheck(t, "test src/a -nt src/a.gen")
			p.write("src/a.gen", "built\n")
			check(t, os.Chtimes(p.dir+"/src/a.gen", time.Time{}, time.Now().Add(-time.Hour)))
			if len(scripts) > 1 {
				p.start(inPlace(scripts[0])).ends(failed, "")
			}
			p.start(inPlace(scripts[len(scripts)-1])).ends(done, "")
		})
	}
}

func TestChecksSeeTheCommitsVersionOfAFileFromTheCheckout(t *testing.T) {
	p := newProject(t, "", "src/a", "a\n", "spec", "committed\n", ".gitignore", "/agentflow.yaml\ndeps/\n").inGit().with(first())
	p.write("agentflow.yaml", "write: src/\ninputs: [spec, data]\nread: [., deps]\n"+
		"checks: grep -q committed spec; test -s data; test -s deps/lib; test ! -e agentflow.yaml\n")
	p.write("spec", "uncommitted\n")
	p.write("data", "lent\n")
	p.write("deps/lib", "lent\n")
	p.start(launch{Script: "grep -q uncommitted spec && test -e agentflow.yaml && echo more >>src/a"}).ends(done, "")
}

func TestChecksDoNotSeeWhatAPersonLeftInTheWorktree(t *testing.T) {
	p := withCheck(t, "test ! -e out; test ! -e notes.gen; grep -q committed readme", "readme", "committed\n")
	dir := p.start(launch{Script: "true" + editA + "; exit 1"}).ends(failed, "").Commit.Worktree
	for _, name := range []string{"out/a", "out/.env", "notes.gen", "readme"} {
		writeFile(t, filepath.Join(dir, name), "person\n")
	}
	p.git("-C", dir, "update-index", "--assume-unchanged", "readme")
	p.start(launch{Script: "true" + editA, Retry: true}).prints("in the way of the checks").ends(done, "")
	want(t, "the person's ignored file", string(must(os.ReadFile(dir+"/out/a"))), "person\n")
	want(t, "the person's edit", string(must(os.ReadFile(must(filepath.Glob(dir + "~*/readme"))[0]))), "person\n")
}

func TestHonestWorkDoesNotDependOnTheUsersGitSettings(t *testing.T) {
	p := withCheck(t, `test -x src/run.sh; test -L src/link; test "$(wc -c <src/dos)" -eq 2; git diff-index --quiet HEAD`)
	for key, value := range map[string]string{"core.filemode": "false", "core.symlinks": "false", "core.autocrlf": "true"} {
		p.git("config", key, value)
	}
	p.start(launch{Script: `test "$(wc -c <src/a)" -eq 2 && echo true >src/run.sh; chmod +x src/run.sh; ln -s a src/link; printf 'a\r\n' >src/dos`}).ends(done, "")
	wantText(t, "the commit", p.git("ls-tree", "agentflow/t-1", "src/run.sh"), "100755")
}
