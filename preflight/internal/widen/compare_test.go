package widen

import (
	"math/rand/v2"
	"slices"
	"testing"

	"agentflow/manifest"
	"agentflow/policies"
	"agentflow/preflight/internal/facts"
)

// The matcher is the reference: what passes must hide all that the base hides.
func TestHideComparisonIsSound(t *testing.T) {
	random, passed := rand.New(rand.NewPCG(1, 2)), 0
	patterns := func() (list []string) {
		for range random.IntN(5) {
			list = append(list, []string{"", "!"}[random.IntN(2)]+[]string{"*", "a*", "*b", "ab"}[random.IntN(4)])
		}
		return list
	}
	for range 20_000 {
		c := comparison{
			now: facts.Settings{Manifest: &manifest.Manifest{Hide: patterns()}, Policy: &policies.Policy{}},
			was: &manifest.Manifest{Hide: patterns()}, wasPolicy: &policies.Policy{},
		}
		c.compareHide(nil, nil)
		if len(c.found) > 0 {
			if slices.Equal(c.was.Hide, c.now.Manifest.Hide) {
				t.Fatalf("%q is wider than itself", c.was.Hide)
			}
			continue
		}
		passed++
		was, _ := policies.NewHider(c.was.Hide)
		now, _ := policies.NewHider(c.now.Manifest.Hide)
		for _, name := range []string{"a", "b", "ab", "axb", "x"} {
			if was.Hides(name, false) && !now.Hides(name, false) {
				t.Fatalf("%q exposes %s, which %q hides", c.now.Manifest.Hide, name, c.was.Hide)
			}
		}
	}
	if passed < 1000 {
		t.Errorf("only %d pairs passed", passed)
	}
}
