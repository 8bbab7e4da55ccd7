package review

import (
	"strings"
	"testing"

	"agentflow/internal/task"
)

func TestAReviewerIsToldWhenItsCommitIsNotProvedAndCurrent(t *testing.T) {
	proved := task.Series{Work: task.Work{Commit: "proved"}}
	byHand := proved
	byHand.ByHand = []task.Task{{}}
	for name, c := range map[string]struct {
		s             task.Series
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
