package proxy

import (
	"slices"
	"testing"
)

func TestEachDistinctDenialIsAnnouncedOnce(t *testing.T) {
	var got []Denial
	j := journal{onDenied: func(d Denial) { got = append(got, d) }}
	j.record(Decision{Host: "a.test", Port: 22, Reason: "not-listed"})
	j.record(Decision{Host: "a.test", Port: 22, Reason: "not-listed"})
	j.record(Decision{Host: "b.test", Port: 22, Allowed: true, Reason: "listed"})
	j.close()
	j.record(Decision{Host: "c.test", Port: 22, Reason: "not-listed"})
	if want := []Denial{{"a.test", 22, "not-listed", "a.test:22", 1}}; !slices.Equal(got, want) {
		t.Errorf("announced %+v", got)
	}
}
