//go:build stress

package launcher_test

import (
	"testing"

	"agentflow/internal/testkit/testenv"
)

func TestChecksAgreeWithManyFreshClones(t *testing.T) {
	seeds := make([]uint64, 300)
	for i := range seeds {
		seeds[i] = uint64(1000 + i)
	}
	playRounds(t, testenv.Slice(t, seeds))
}
