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
		for field, set := range map[string]bool{
			"Adapter.name": a.name == name, "Adapter.npm": a.npm != "", "Adapter.login": a.login != nil, "Adapter.settings": a.settings != nil,
			"Adapter.mockLogin": a.mockLogin != nil, "Adapter.prepare": a.prepare != nil, "Adapter.event": a.event != nil,
			"Agent.Home": entry.Home != "", "Agent.Credentials": len(entry.Credentials) > 0, "Agent.IsTranscript": entry.IsTranscript != nil,
		} {
			if !set {
				t.Fatalf("%s: a runnable agent needs its %s", name, field)
			}
		}
		// The prefixes are what keeps a variable out of images.
		for _, variable := range slices.Concat(entry.Credentials, a.mockLogin("", ""), []string{entry.HomeVariable}) {
			if prefix, _, _ := strings.Cut(variable, "_"); !slices.Contains(entry.VariablePrefixes, prefix) {
				t.Errorf("%s: no prefix covers %s", name, variable)
			}
		}
	}
}
