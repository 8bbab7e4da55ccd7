package runid

import (
	"testing"
	"time"
)

// A correction that starts in the same second as its task must still count as the later work.
func TestIDsSortByTheMillisecond(t *testing.T) {
	start := time.Date(2026, 12, 31, 23, 59, 59, 0, time.UTC)
	previous := "20261231t235958zzzzzzzz"
	for ms := range 1100 {
		now := start.Add(time.Duration(ms) * time.Millisecond)
		id := at(now)
		if id <= previous || !Valid(id) || !Time(id).Equal(now.Truncate(time.Second)) {
			t.Fatalf("%s follows %s", id, previous)
		}
		previous = id
	}
	if one, other := at(start), at(start); one == other {
		t.Errorf("two runs of one millisecond are both %s", one)
	}
}
