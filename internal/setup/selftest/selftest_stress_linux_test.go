//go:build stress

package selftest

import (
	"slices"
	"testing"
)

func named(t *testing.T, all []Case, names ...string) (cases []Case) {
	t.Helper()
	for _, name := range names {
		i := slices.IndexFunc(all, func(c Case) bool { return c.Name == name })
		if i < 0 {
			t.Fatalf("there is no case %q", name)
		}
		cases = append(cases, all[i])
	}
	return cases
}
