package selftest

import (
	"slices"

	"agentflow/internal/run"
)

// runs returns what the journal of each launch in the scene says.
func (s *Scene) runs() (states []run.State) {
	stateDir := s.Root + "/home/.local/state/agentflow"
	ids, _ := run.List(stateDir) // A launch that left no record has failed, and says why.
	for _, id := range ids {
		if r, err := run.Open(stateDir, id); err == nil {
			states = append(states, r.State())
		}
	}
	return states
}

// A refusal is an error that kept cases from running. codes are those of the
// findings for which launches were refused, if any were.
type refusal struct {
	error
	codes []string
}

func (r refusal) Unwrap() error { return r.error }

// refusalCodes returns each different code among the findings of the runs that were refused.
func refusalCodes(runs []run.State) (codes []string) {
	for _, state := range runs {
		if !state.Refused() {
			continue
		}
		for _, f := range state.Ended.Findings {
			if !slices.Contains(codes, f.Code) {
				codes = append(codes, f.Code)
			}
		}
	}
	return codes
}
