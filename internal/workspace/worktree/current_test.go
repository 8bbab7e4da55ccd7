package worktree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"

	"agentflow/internal/base/ui"
	"agentflow/internal/task"
	"agentflow/internal/testkit/testenv"
)

func TestDigestsStayInTheWorkspace(t *testing.T) {
	outer := t.TempDir()
	dir := outer + "/p"
	err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(outer+"/secret", nil, 0o644), os.WriteFile(dir+"/a", []byte("1"), 0o644),
		os.Symlink("..", dir+"/up"), syscall.Mkfifo(dir+"/pipe", 0o644))
	if err != nil {
		t.Fatal(err)
	}
	sum := func(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }
	want := map[string]string{"a": sum("1"), "up": sum(".."), "gone": "", "a/below": "", "pipe": Unreadable, "up/secret": Unreadable, "../secret": Unreadable}
	states, err := Current(t.Context(), dir, []task.Series{{ID: "t-1", Work: task.Work{Files: want}}, {ID: "t-2", Work: task.Work{Commit: "abc"}}})
	if err != nil || !maps.Equal(states["t-1"].Work.Files, want) || !states["t-2"].Missing {
		t.Errorf("got %+v, %v", states, err)
	}
}

func TestMoreSeriesCostNoMoreCalls(t *testing.T) {
	dir, bin := t.TempDir(), t.TempDir()
	git := func(args ...string) string { return testenv.Git(t, dir, args...) }
	git("init")
	git("commit", "--allow-empty", "-m", "first")
	git("commit", "--allow-empty", "-m", "base")
	base := git("rev-parse", "HEAD")
	var subjects []task.Series
	for n := range 10 {
		line := fmt.Sprint("t-", n)
		commit := git("commit-tree", "-p", base, "-m", line, "HEAD^{tree}")
		git("branch", "agentflow/"+line, commit)
		subjects = append(subjects, task.Series{ID: line, Work: task.Work{Commit: commit, Base: base}})
	}
	script := fmt.Sprintf("#!/bin/sh\necho >>\"$0.calls\"\nPATH=%s exec git \"$@\"\n", ui.Word(os.Getenv("PATH")))
	if err := os.WriteFile(bin+"/git", []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	calls := func(subjects []task.Series) int {
		_ = os.Remove(bin + "/git.calls")
		states, err := Current(t.Context(), dir, subjects)
		if last := subjects[len(subjects)-1]; err != nil || states[last.ID].Work.Commit != last.Work.Commit {
			t.Fatalf("got %+v, %v", states, err)
		}
		log, _ := os.ReadFile(bin + "/git.calls")
		return strings.Count(string(log), "\n")
	}
	if one, all := calls(subjects[:1]), calls(subjects); one == 0 || all != one {
		t.Errorf("%d calls for one line, and %d for ten", one, all)
	}
}
