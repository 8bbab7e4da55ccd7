package task

import (
	"regexp"
	"strconv"
	"testing"
)

func TestDerivedIDsAreShortAndDistinct(t *testing.T) {
	short, seen := regexp.MustCompile(`^my-app-[fpcrldx][0-9a-z]{7}$`), map[string]bool{}
	for _, kind := range []Kind{Finding, Proposal, Correction, Recheck, Later, Diagnosis, Fix} {
		for n := range 2000 {
			id := DerivedID("my-app-a1.2", kind, strconv.Itoa(n))
			if !short.MatchString(id) || seen[id] {
				t.Fatalf("%s %d has the id %s", kind, n, id)
			}
			seen[id] = true
		}
	}
}

// Stores hold both ids, so neither may change.
func TestDerivedIDsAreAStoredFormat(t *testing.T) {
	const origin, short, long = "t-findingca4b6955bb", "t-cfvuw5m3", "t-correction02cecb6029"
	for want, g := range map[string]*Graph{short: NewGraph(nil), long: NewGraph([]Task{{ID: long}})} {
		if got := g.DerivedID(origin, Correction); got != want || !IsDerivedID(want, origin, Correction) || IsDerivedID(want, origin, Fix) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
