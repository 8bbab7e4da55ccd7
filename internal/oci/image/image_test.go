package image

import (
	"slices"
	"testing"

	"agentflow/internal/agent/catalog"
)

func TestAnImageSetsNoAgentsVariable(t *testing.T) {
	config := []string{"OTHER_KEY=1", "PATH=/bin"}
	for _, agent := range catalog.All() {
		for _, prefix := range agent.VariablePrefixes {
			config = append(config, prefix+"_KEY=1")
		}
	}
	if got := environment(config); len(config) == 2 || !slices.Equal(got, config[:2]) {
		t.Errorf("of %q, it keeps %q", config, got)
	}
}
