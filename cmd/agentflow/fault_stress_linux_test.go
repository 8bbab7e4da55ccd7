//go:build stress

package main

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"agentflow/internal/run"
	"agentflow/internal/testkit/testenv"
)

const (
	faultSeed = 20260105
	// randomKills is for each of the two kinds of project.
	randomKills = 50
)

func TestKillAtRandom(t *testing.T) {
	t.Parallel()
	inBothPlaces(t, func(t *testing.T, inGit bool) {
		var faults []*fault
		seen := strikeAll(t, inGit, func(steps []run.Event) []*fault {
			faults = testenv.Slice(t, randomFaults(steps, inGit))
			return faults
		})
		if len(faults) == randomKills { // A slice can miss a status.
			want(t, "statuses that the faults led to", len(seen), 3)
		}
	})
}

// randomFaults spreads the random kills evenly over the steps. Spread over time,
// nearly all would fall in a call of bd.
func randomFaults(steps []run.Event, inGit bool) (faults []*fault) {
	random := rand.New(rand.NewPCG(faultSeed, map[bool]uint64{true: 1}[inGit]))
	for n := range randomKills {
		f := &fault{task: fmt.Sprintf("t-random%02d", n), step: random.IntN(len(steps) - 1)}
		f.delay = 1 + time.Duration(random.Float64()*float64(steps[f.step+1].Time.Sub(steps[f.step].Time)))
		if n%4 == 0 {
			f.task += "-plant"
		}
		if n%5 == 0 {
			f.killRecovery = time.Duration(1 + random.Float64()*random.Float64()*float64(2*time.Second))
		}
		faults = append(faults, f)
	}
	return faults
}
