package sandbox

import (
	"bufio"
	"context"
	"testing"
	"time"

	"agentflow/internal/base/finding"
)

func TestAGuardKillsWithoutWaitingOutTheGracePeriod(t *testing.T) {
	box := openBox(t, emptySpec(t))
	p, out := start(t, box, Command{Argv: []string{"sh", "-c", "trap 'echo term' TERM; echo ready; while :; do sleep 0.05; done 2>/dev/null"}, Grace: time.Hour})
	lines := bufio.NewScanner(out)
	lines.Scan()
	stop := box.startGuards(func(context.Context) *breach {
		lines.Scan() // The grace period has begun.
		return &breach{LimitDisk, finding.Finding{Code: finding.DiskLow}}
	})
	want(t, "the status", must(p.Stop()).Status, 137)
	want(t, "the limit", stop(), LimitDisk)
	want(t, "the finding", finding.Has(box.Findings().Err(), finding.DiskLow), true)
}
