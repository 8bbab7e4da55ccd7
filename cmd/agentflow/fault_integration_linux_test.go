//go:build integration

package main

import (
	"fmt"
	"testing"

	"agentflow/internal/run"
)

func TestKillAtEveryStep(t *testing.T) {
	t.Parallel()
	inBothPlaces(t, func(t *testing.T, inGit bool) {
		seen := strikeAll(t, inGit, func(steps []run.Event) (faults []*fault) {
			for step := range steps {
				faults = append(faults, &fault{task: fmt.Sprintf("t-step%02d", step), step: step})
			}
			return faults
		})
		want(t, "statuses that the faults led to", len(seen), 3)
	})
}
