package launcher

import "testing"

func TestAReopenedTaskBelongsToWhoeverClosedIt(t *testing.T) {
	const run = "/20260102t150405abcdefgh"
	for _, c := range []struct {
		status, assignee string
		free             bool
	}{
		{StatusOpen, "writer" + run, true},
		{StatusInProgress, "writer" + run, false},
		{StatusOpen, "reviewer" + run, false},
		{StatusOpen, "writer/assistant", false},
	} {
		if found := unavailable(Task{ID: "t-1", Status: c.status, Assignee: c.assignee}, "writer", false); (len(found) == 0) != c.free {
			t.Errorf("%s and assigned to %s: %v", c.status, c.assignee, found)
		}
	}
}
