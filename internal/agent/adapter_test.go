package agent

import (
	"slices"
	"strings"
	"testing"

	"agentflow/internal/agent/catalog"
)

func TestAdaptersAndTheCatalogueAgree(t *testing.T) {
	if !slices.Equal(Names(), catalog.Runnable()) {
		t.Fatalf("there are adapters for %q, and the catalogue marks %q as runnable", Names(), catalog.Runnable())
	}
	for _, name := range Names() {
		a, _ := For(name)
		entry := catalog.Find(name)
		if a.name != name || entry.Home == "" || len(entry.Credentials) == 0 || entry.IsTranscript == nil {
			t.Errorf("%s: the adapter is called %q, and the entry may be incomplete: %+v", name, a.name, entry)
		}
		// The prefixes are what keeps a variable out of images.
		for _, variable := range slices.Concat(entry.Credentials, a.MockLogin("", ""), []string{entry.HomeVariable}) {
			if prefix, _, _ := strings.Cut(variable, "_"); !slices.Contains(entry.VariablePrefixes, prefix) {
				t.Errorf("%s: no prefix covers %s", name, variable)
			}
		}
	}
}
