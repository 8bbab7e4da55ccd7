package launcher

import (
	"slices"
	"testing"

	"agentflow/internal/job"
	"agentflow/internal/testkit/treetest"
	"agentflow/internal/workspace"
	"agentflow/sandbox"
)

func TestScratchIsSweptWhereItReachesTheDisk(t *testing.T) {
	place := &job.Place{Boundary: workspace.Boundary{
		Survey: &workspace.Survey{Root: treetest.New(t, treetest.Tree{"src/old/file": ""})},
		Write:  []string{"src"}, Scratch: []string{"new", "src/new", "src/old"},
	}}
	for backend, want := range map[sandbox.Backend][]string{sandbox.Linux: {"src/new"}, sandbox.OCI: {"src/new"}, sandbox.Seatbelt: place.Scratch} {
		l := &launch{job: &job.Job{Backend: backend}, place: place}
		if got := l.exposedScratch().Write; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", backend, got, want)
		}
	}
}
