package task

import (
	"strings"
	"testing"

	"agentflow/internal/run/report"
)

func TestCheckpointsEndWithTheClose(t *testing.T) {
	done := "agentflow run r1, attempt 1 of 1: done"
	for closing, want := range map[Comment]int{{Author: "writer/r1", Text: done}: 0, {Author: "lead", Text: Exception{By: "lead"}.Format()}: 0, {Author: "somebody", Text: done}: 1} {
		if got := (Task{Comments: []Comment{{Author: "writer/r1", Text: report.Heading}, closing}}).Checkpoints(); len(got) != want {
			t.Errorf("after %v: %q", closing, got)
		}
	}
}

func FuzzExceptionIsReadBack(f *testing.F) {
	f.Add("lead", "urgent", "all")
	f.Add("a. Why: b", "c; Waived: d", "\n")
	f.Fuzz(func(t *testing.T, by, why, waived string) {
		text := Exception{by, why, waived}.Format()
		e, ok := ParseException(text)
		plain := strings.Trim(by+why+waived, "abcdefghijklmnopqrstuvwxyz") == ""
		if !ok || plain && e != (Exception{by, why, waived}) {
			t.Errorf("%q was read as %+v, %v", text, e, ok)
		}
	})
}

func FuzzOffersAreRemoved(f *testing.F) {
	f.Add("add the file")
	f.Add("ask; to be sure, twice")
	f.Fuzz(func(t *testing.T, request string) {
		if got := withoutOffers(request + Offer(TryAgain, "bd update t-1 --status open")); got != withoutOffers(request) {
			t.Errorf("%q became %q", request, got)
		}
	})
}
