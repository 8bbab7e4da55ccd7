package beads

import (
	"testing"

	"agentflow/internal/run/report"
)

func TestCheckpointsEndWithTheClose(t *testing.T) {
	done := "agentflow run r1, attempt 1 of 1: done"
	for closing, want := range map[remark]int{{"writer/r1", done}: 0, {"lead", exceptionLead + "lead"}: 0, {"somebody", done}: 1} {
		if got := (issue{Comments: []remark{{"writer/r1", report.Heading}, closing}}).checkpoints(); len(got) != want {
			t.Errorf("after %v: %q", closing, got)
		}
	}
}
