package launcher

import (
	"fmt"
	"strings"
	"testing"

	"agentflow/internal/task"
)

func TestAReviewerIsToldWhenItsCommitIsNotProvedAndCurrent(t *testing.T) {
	proved := task.Subject{Work: task.Work{Commit: "proved"}}
	byHand := proved
	byHand.ByHand = []task.Task{{}}
	for name, c := range map[string]struct {
		s             task.Subject
		tip           string
		behind, again bool
		want, caveat  string
	}{
		"current":         {s: proved, tip: "proved", behind: true, want: "proved"},
		"moved on":        {s: proved, tip: "tip", want: "proved", caveat: "has moved on"},
		"behind":          {s: byHand, tip: "tip", behind: true, again: true, want: "proved", caveat: "is behind"},
		"reopened":        {s: proved, tip: "tip", again: true, want: "tip", caveat: "no check has proved"},
		"amended by hand": {s: byHand, tip: "tip", want: "tip", caveat: "no check has proved"},
		"never proved":    {tip: "tip", want: "tip", caveat: "without a run's evidence"},
	} {
		commit, caveat := pickCommit(c.s, c.tip, c.behind, c.again)
		if commit != c.want || !strings.Contains(caveat, c.caveat) || (caveat == "") != (c.caveat == "") {
			t.Errorf("%s: got %q, %q", name, commit, caveat)
		}
	}
}

func TestEvidenceWithholdsAFileNamedAfterASecret(t *testing.T) {
	const secret = "made-up-key-0123456789"
	l := &launch{task: &Task{}, result: Result{Files: []File{{Path: "out/" + secret, Digest: "sha256:1"}}}}
	for _, stored := range []bool{true, false} {
		if files := l.workLeft().Files; len(files) != 1 || strings.Contains(fmt.Sprint(files), secret) != stored {
			t.Errorf("got %v", files)
		}
		l.screen = l.screen.With("a key", secret)
	}
}
